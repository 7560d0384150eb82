// Zones and masks as labelled outlines over the picture.

import { el, place, say, set, svg } from "./dom.js";

/** The side of the drawing. Some browsers find what is clicked too coarsely in a side of 1. */
const SIDE = 1000;
const SMALL = 0.14;

/** @param {Corner[]} corners */
export function points(corners) {
  return corners.map(([x, y]) => `${x * SIDE},${y * SIDE}`).join(" ");
}

export class Outline {
  /**
   * @param {Shape} shape
   * @param {"zone" | "mask"} kind
   */
  constructor(shape, kind) {
    this.shape = shape;
    this.kind = kind;
    this.polygon = svg("polygon", { class: kind });
    this.label = el("span", { class: `shape-label ${kind}` });
    this.update();
  }

  update() {
    const { name, corners } = this.shape;
    set(this.polygon, { points: points(corners) });
    const [x, y] = corners.reduce((best, it) =>
      it[0] + 3 * it[1] < best[0] + 3 * best[1] ? it : best,
    );
    // Inside a small shape, the label would hide what it is about.
    const [across, down] = [0, 1].map((axis) => {
      const along = corners.map((corner) => corner[axis]);
      return Math.max(...along) - Math.min(...along);
    });
    const beside = across < SMALL && x + across < 0.8;
    const above = y > 0.9 || (!beside && Math.min(across, down) < SMALL && y > 0.1);
    place(this.label, [beside ? Math.max(...corners.map(([x]) => x)) + 0.01 : x, y]);
    say(set(this.label, { "data-right": x > 0.8, "data-low": above }), name);
  }
}

/** @param {{zones: Shape[], masks: Shape[]}} shapes */
export function outlines({ zones, masks }) {
  const all = [
    ...zones.map((zone) => new Outline(zone, "zone")),
    ...masks.map((mask) => new Outline(mask, "mask")),
  ];
  const canvas = { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none" };
  const drawing = svg("svg", canvas, ...all.map((outline) => outline.polygon));
  return { all, drawing, elements: [drawing, ...all.map((outline) => outline.label)] };
}
