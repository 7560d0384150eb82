// The large picture of one camera, with its heat map, its zones and what stands below it.

import { el, fill, place, redraw, select, set } from "./dom.js";
import { amount, number } from "./format.js";
import { drawHeat } from "./heat.js";
import { Picture } from "./picture.js";
import { degrees, probe } from "./probe.js";
import { REASONS, reasonAt } from "./reasons.js";
import { outlines } from "./shapes.js";
import { showTracks } from "./tracks.js";

/** Choices of the heat map that no rule's name can be. */
const ALL = "*all";
const NONE = "*none";

export class Stage {
  #picture = new Picture();
  #heat = el("canvas");
  #shapes = el("div", { class: "layer" });
  #tracks = el("div", { class: "layer tracks" });
  #spots = el("div", { class: "layer spots" });
  #choice = el("div");
  #scale = el("div", { class: "scale" });
  #ignored = el("div", { class: "ignored" });
  #chosen = ALL;
  /** @type {Reading[]} */
  #shown = [];
  /** @type {string | undefined} */
  #unit;
  /** @type {Rule[]} */
  #rules = [];
  /** The last frame. @type {Frame | undefined} */
  frame;
  surface = el(
    "div",
    {
      class: "surface",
      tabindex: 0,
      role: "group",
      "aria-label": "Picture. Arrow keys read its values.",
    },
    this.#picture.element,
    this.#heat,
    this.#shapes,
    this.#tracks,
    this.#spots,
  );
  element = el(
    "div",
    { class: "stage card" },
    el("div", { class: "backdrop" }, this.surface),
    el("div", { class: "legend" }, this.#choice, this.#ignored, this.#scale),
  );

  /**
   * @param {AbortSignal} signal
   * @param {string} camera
   */
  constructor(signal, camera) {
    const reason = (/** @type {Corner} */ at) => reasonAt(this.frame, this.#shown, at);
    this.surface.append(probe(signal, camera, this.surface, () => this.#unit, reason));
  }

  /** Whether `frame` is recent enough to be shown. */
  get isLive() {
    return this.#picture.isLive;
  }

  /** @param {CameraStatus} camera */
  update(camera) {
    this.#picture.update(camera);
    this.#rules = camera.rules;
    this.#unit = camera.rules.find((rule) => rule.unit?.startsWith("°"))?.unit;
    if (!this.frame && camera.size) this.#shape(...camera.size);
  }

  showGone() {
    this.#picture.update(undefined);
  }

  /** @param {Frame} frame */
  async show(frame) {
    await this.#picture.show(frame);
    this.frame = frame;
    this.#shape(frame.aspect, 1);
    const { zones = [], masks = [], lines = [], objects = [] } = frame.analysis ?? {};
    redraw(this.#shapes, [zones, masks, lines], () => outlines({ zones, masks, lines }).elements);
    showTracks(this.#tracks, objects);
    this.#showHeat();
    this.#showSpots(frame.analysis?.readings ?? []);
    this.#showScale(frame);
  }

  /** Marks where each rule's maximum or minimum lies. @param {Reading[]} readings */
  #showSpots(readings) {
    const spots = readings.map(({ rule, value, phase, position }) => {
      if (!position) return undefined;
      // A draft's rule may have another unit than the saved one of its name.
      const isDraft = this.element.closest("[data-editing]");
      const saved = !isDraft && this.#rules.find(({ name }) => name === rule);
      const label = el("span", {}, saved ? `${rule} ${amount(value, saved)}` : rule);
      const sides = { "data-right": position[0] > 0.6, "data-low": position[1] > 0.85 };
      return place(el("div", { class: "spot", "data-phase": phase, ...sides }, label), position);
    });
    fill(this.#spots, ...spots);
  }

  /**
   * @param {number} width
   * @param {number} height
   */
  #shape(width, height) {
    this.surface.style.setProperty("--shape", String(width / height));
  }

  #showHeat() {
    if (!this.frame?.analysis) return;
    const counting = this.frame.analysis.readings.filter((reading) => reading.counts.length > 0);
    /** @type {[string, string][]} */
    const rules = counting.map(({ rule }) => [`=${rule}`, rule]);
    if (this.#chosen !== NONE && !rules.some(([value]) => value === this.#chosen))
      this.#chosen = ALL;
    redraw(this.#choice, rules, () => {
      const menu = select([[ALL, "All rules"], ...rules, [NONE, "Off"]], this.#chosen, (value) => {
        this.#chosen = value;
        this.#showHeat();
      });
      return [rules.length > 0 && el("label", { class: "inline" }, "Heat map", menu)];
    });
    this.#shown = counting.filter(({ rule }) => [ALL, `=${rule}`].includes(this.#chosen));
    drawHeat(this.#heat, this.frame, this.#shown);
    const explains = this.#shown.some(({ reasons }) => reasons);
    redraw(this.#ignored, explains, () => {
      const keys = Object.entries(REASONS).flatMap(([name, { text, colour }]) => {
        const key = el("span", { title: text }, name);
        key.style.setProperty("--key", colour ?? "");
        return colour ? [key] : [];
      });
      return explains ? ["Ignored:", ...keys] : [];
    });
  }

  /** @param {Frame} frame */
  #showScale({ scale, analysis }) {
    const counted = analysis?.readings.some((reading) => reading.counts.length > 0);
    const label = (/** @type {number} */ value) =>
      scale?.unit ? degrees(value, this.#unit) : number(value);
    const [low, high] = scale
      ? [label(scale.low), label(scale.high)]
      : ["Few pixels", "Whole tile"];
    set(this.#scale, { hidden: !scale && !counted });
    redraw(this.#scale, [low, high], () => {
      const ramp = el("span", { class: "ramp" });
      const colours = scale?.colours.map((rgb) => `rgb(${rgb.join(" ")})`);
      if (colours) ramp.style.background = `linear-gradient(to right, ${colours.join()})`;
      return [el("span", {}, low), ramp, el("span", {}, high)];
    });
  }
}
