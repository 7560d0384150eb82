// One rule in the editor: its gauge, fed by the trial, above the fields of its kind.

import { el, field, fill, icon, select, set } from "./dom.js";
import { isShare, sentence } from "./format.js";
import { Gauge } from "./gauge.js";

/**
 * @typedef {object} Context
 * @property {string[]} zones
 * @property {boolean} counts whether the video has 16 bits
 * @property {() => void} changed
 * @property {(rule: Rule) => void} remove
 */

const POINTS_KEPT = 300;
const STATISTICS = ["mean", "deviation", "minimum", "maximum"];

/** Rounds away what multiplying by 100 and back adds. @param {number} value */
const neat = (value) => Number(value.toPrecision(12));

/**
 * @param {number} value
 * @param {(value: number) => void} take
 * @param {import("./dom.js").Attributes} attributes
 */
function numberInput(value, take, attributes = {}) {
  const input = el("input", { type: "number", step: "any", value: neat(value), ...attributes });
  let last = neat(value);
  return set(input, {
    oninput: () => Number.isFinite(input.valueAsNumber) && take((last = input.valueAsNumber)),
    onblur: () => input.value === "" && (input.valueAsNumber = last),
  });
}

export class RuleForm {
  /** The trial's last word on this rule. @type {Reading | undefined} */
  reading;
  #gauge = new Gauge();
  #fields = el("div", { class: "fields" });
  #details = el("details", {}, el("summary", {}, "Settings"), this.#fields);
  /** @type {HTMLInputElement | undefined} */
  #threshold;
  /** @type {Point[]} */
  #points = [];
  #measure = "";
  #changed = () => {};
  element = this.#gauge.element;

  /** @param {Rule} rule is changed in place */
  constructor(rule) {
    this.rule = rule;
    this.element.append(this.#details);
    this.#gauge.plot.makeAdjustable((threshold) => {
      rule.threshold = threshold;
      if (this.#threshold) this.#threshold.valueAsNumber = neat(threshold * this.#factor);
      this.#changed();
    });
  }

  /** Shares are typed as percentages. */
  get #factor() {
    return isShare(this.rule.kind) ? 100 : 1;
  }

  open() {
    this.#details.open = true;
    this.#details.querySelector("summary")?.focus({ preventScroll: true });
    this.element.scrollIntoView({ block: "nearest" });
  }

  /**
   * @param {Reading} reading
   * @param {number} second
   * @param {string} measure values of another measure are forgotten
   */
  take(reading, second, measure) {
    if (measure !== this.#measure) this.#points = [];
    this.#measure = measure;
    this.reading = reading;
    const { value, phase } = reading;
    if (value === null) return;
    const last = this.#points.at(-1)?.[0] === second ? this.#points.pop() : undefined;
    const [, low, high, fired] = last ?? [second, value, value, false];
    this.#points.push([
      second,
      Math.min(low, value),
      Math.max(high, value),
      fired || phase === "firing",
    ]);
    this.#points = this.#points.slice(-POINTS_KEPT);
  }

  /**
   * @param {boolean} live
   * @param {Point[] | undefined} saved the past of a saved rule that measures the same
   * @param {number} second
   */
  update(live, saved, second) {
    // When the saved rule fired says nothing of when this one would have.
    const past = saved?.map(([at, low, high]) => /** @type {Point} */ ([at, low, high, false]));
    this.#gauge.update(this.rule, live ? this.reading : undefined, past ?? this.#points, second);
  }

  /** @param {Context} context */
  render(context) {
    const { rule } = this;
    this.#changed = context.changed;
    const name = el("input", { value: rule.name, spellcheck: "false" });
    name.addEventListener("input", () => this.#set({ name: name.value.trim() }));
    /** @type {[string, string][]} */
    const zones = [["", "Whole picture"], ...context.zones.map(pair)];
    const limit = select(
      [
        ["above", "Above"],
        ["below", "Below"],
      ],
      rule.limit,
      (value) => {
        this.#set({ limit: value === "above" ? "above" : "below" });
      },
    );
    const unit = isShare(rule.kind)
      ? "% of the zone"
      : (rule.unit ?? (context.counts ? "counts" : "0 to 255"));
    this.#threshold = numberInput(rule.threshold * this.#factor, (value) => {
      this.#set({ threshold: neat(value / this.#factor) });
    });
    const remove = {
      type: "button",
      class: "quiet danger wide",
      onclick: () => context.remove(rule),
    };
    fill(
      this.#fields,
      field("Name", name),
      field(
        "Zone",
        select(zones, rule.zone ?? "", (zone) => this.#set({ zone: zone || undefined })),
      ),
      ...{ motion: this.#motion, range: this.#range, level: this.#level }[rule.kind].call(
        this,
        context,
      ),
      field("Fires when", limit),
      field(`Threshold (${unit})`, this.#threshold),
      field(
        "Hold (seconds)",
        numberInput(rule.hold, (hold) => this.#set({ hold }), { min: 0 }),
      ),
      field(
        "Release (seconds)",
        numberInput(rule.release, (release) => this.#set({ release }), { min: 0 }),
      ),
      el("button", remove, icon("remove"), "Remove rule"),
    );
  }

  /** @param {Partial<Rule>} change */
  #set(change) {
    Object.assign(this.rule, change);
    this.#changed();
  }

  #motion() {
    const { sensitivity = 0, absorb = 0 } = this.rule;
    const slider = { type: "range", min: 0, max: 1, step: 0.05 };
    const input = numberInput(sensitivity, (value) => this.#set({ sensitivity: value }), slider);
    input.valueAsNumber = sensitivity;
    return [
      field("Sensitivity", input),
      field(
        "Absorb after (seconds)",
        numberInput(absorb, (value) => this.#set({ absorb: value }), { min: 0 }),
      ),
    ];
  }

  /** @param {Context} context */
  #range(context) {
    const { unit, hue } = this.rule;
    const what = unit
      ? `Temperature (${unit})`
      : context.counts
        ? "Counts"
        : "Brightness (0 to 255)";
    const box = el("input", { type: "checkbox", checked: hue !== undefined });
    box.addEventListener("change", () => {
      this.#set(
        box.checked
          ? { hue: [340, 20], saturation: [0.3, 1] }
          : { hue: undefined, saturation: undefined },
      );
      this.render(context);
      /** @type {HTMLElement} */ (this.#fields.querySelector("[type=checkbox]")).focus();
    });
    return [
      this.#span(what, "range", 1),
      !context.counts && el("label", { class: "inline wide" }, box, "Only pixels of a colour"),
      hue && this.#span("Hue (0° red, 120° green, 240° blue)", "hue", 1),
      hue && this.#span("Saturation (%)", "saturation", 100),
    ];
  }

  #level() {
    /** @type {[string, string][]} */
    const options = STATISTICS.map((statistic) => [statistic, sentence(statistic)]);
    const menu = select(options, this.rule.statistic ?? "", (statistic) =>
      this.#set({ statistic }),
    );
    return [set(field("Measure", menu), { class: "field wide" })];
  }

  /**
   * @param {string} label
   * @param {"range" | "hue" | "saturation"} key
   * @param {number} factor
   */
  #span(label, key, factor) {
    const span = this.rule[key] ?? [0, 0];
    const [from, to] = ["from", "to"].map((end, index) => {
      const take = (/** @type {number} */ value) => {
        span[index] = neat(value / factor);
        this.#set({ [key]: span });
      };
      return numberInput(span[index] * factor, take, { "aria-label": `${label} ${end}` });
    });
    const inputs = el("div", { class: "span" }, from, "to", to);
    return el("div", { class: "field wide" }, el("span", {}, label), inputs);
  }
}

/**
 * @param {string} name
 * @returns {[string, string]}
 */
function pair(name) {
  return [name, name];
}
