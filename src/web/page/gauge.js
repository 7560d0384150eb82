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

/** @typedef {Partial<Rule> & {name: string, kind: string, threshold: number, totals?: Totals}} Subject */

/** @param {Subject} rule */
function description({ name, kind, statistic, zone, labels, line }) {
  const who = labels?.join(", ") ?? (line && "whatever moves");
  const what = (line ? `${who} at ${line}` : who) ?? statistic ?? CHECKS[kind]?.[0] ?? words(kind);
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
    const totals = Object.entries(rule.totals ?? {}).map(([way, total]) => `${total} ${way}`);
    say(this.#value, totals.join(" · ") || amount(reading?.value, rule));
    say(this.#phase, reading ? PHASES[reading.phase] : "");
    const isInactive = reading?.value === null && reading.phase === "quiet";
    if (isInactive) say(this.#phase, rule.kind in CHECKS ? "No value" : "Inactive");
    const phase = isInactive ? (rule.kind in CHECKS ? "unknown" : "inactive") : reading?.phase;
    const hasPhase = reading && (isInactive || rule.kind !== "crossing");
    set(this.#phase, { class: `chip ${phase}`, hidden: !hasPhase });
    // A count that only rises has nothing to plot.
    this.plot.element.hidden = rule.kind === "crossing";
    set(this.element, { "data-rule": rule.name, "data-phase": phase });
    this.plot.draw(points, second, { limit: CHECKS[rule.kind]?.[1], ...rule });
  }
}
