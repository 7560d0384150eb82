// One rule at work: its name, its phase, its present value and its plot.

import { el, say, set } from "./dom.js";
import { amount, words } from "./format.js";
import { Plot } from "./plot.js";

const PHASES = { quiet: "Quiet", holding: "Holding", firing: "Event" };

/**
 * What each built-in check measures, and on which side of its threshold it fires.
 * @type {Record<string, [what: string, limit: Rule["limit"]]>}
 */
const CHECKS = {
  scene_change: ["picture changed", "above"],
  covered: ["detail left", "below"],
  blurred: ["sharpness", "below"],
  moved: ["shift", "above"],
  dark: ["detail left", "below"],
  bright: ["detail left", "below"],
  frozen: ["picture changing", "below"],
};

/** @typedef {Partial<Rule> & {name: string, kind: string, threshold: number}} Subject */

/** @param {Subject} rule */
function description({ name, kind, statistic, zone }) {
  const what = statistic ?? CHECKS[kind]?.[0] ?? words(kind);
  return zone === undefined ? (words(name) === what ? "" : what) : `${what} in ${zone}`;
}

export class Gauge {
  #name = el("h3");
  #description = el("span", { class: "muted" });
  #phase = el("span");
  #value = el("span", { class: "value" });
  plot = new Plot();
  element = el(
    "article",
    { class: "gauge" },
    el("header", {}, el("div", {}, this.#name, this.#description), this.#phase, this.#value),
    this.plot.element,
  );

  /**
   * @param {Subject} rule
   * @param {Reading | undefined} reading absent while the camera delivers nothing
   * @param {Point[]} points
   * @param {number} second
   */
  update(rule, reading, points, second) {
    say(this.#name, rule.name === rule.kind ? words(rule.name) : rule.name);
    say(this.#description, description(rule));
    say(this.#value, amount(reading?.value, rule));
    say(this.#phase, reading ? PHASES[reading.phase] : "");
    set(this.#phase, { class: `chip ${reading?.phase}`, hidden: !reading });
    set(this.element, { "data-rule": rule.name, "data-phase": reading?.phase });
    this.plot.draw(points, second, { limit: CHECKS[rule.kind]?.[1], ...rule });
  }
}
