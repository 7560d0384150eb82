// Zones, masks and lines as labelled outlines over the picture.

import { el, place, say, set, svg } from "./dom.js";

/** The side of the drawing. Some browsers find what is clicked too coarsely in a side of 1. */
const SIDE = 1000;
const SMALL = 0.14;

/** @param {Corner[]} corners */
export function points(corners) {
  return corners.map(([x, y]) => `${x * SIDE},${y * SIDE}`).join(" ");
}

/** A drawing that covers the picture. @param {SVGElement[]} shapes */
export function canvas(...shapes) {
  return svg("svg", { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none" }, ...shapes);
}

export class Outline {
  /**
   * @param {Shape} shape
   * @param {ShapeKind} kind
   */
  constructor(shape, kind) {
    this.shape = shape;
    this.kind = kind;
    this.polygon = svg("polygon", { class: kind });
    this.label = el("span", { class: `shape-label ${kind}` });
    this.arrow = kind === "line" && el("span", { class: "arrow" }, el("b", {}, "in"));
    this.update();
  }

  update() {
    const { name, corners } = this.shape;
    set(this.polygon, { points: points(corners) });
    if (this.arrow) {
      const [[x0, y0], [x1, y1]] = corners;
      place(this.arrow, [(x0 + x1) / 2, (y0 + y1) / 2]);
      // To the right of someone who walks along it. The picture's shape is known only to the CSS.
      this.arrow.style.setProperty("--turn", `atan2(${x1 - x0} * var(--shape), ${y0 - y1})`);
    }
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

/** @param {{zones: Shape[], masks: Shape[], lines: Shape[]}} shapes */
export function outlines({ zones, masks, lines }) {
  const all = [
    ...zones.map((zone) => new Outline(zone, "zone")),
    ...masks.map((mask) => new Outline(mask, "mask")),
    ...lines.map((line) => new Outline(line, "line")),
  ];
  const drawing = canvas(...all.map((outline) => outline.polygon));
  const marks = all.flatMap(({ label, arrow }) => (arrow ? [label, arrow] : [label]));
  return { all, drawing, elements: [drawing, ...marks] };
}
