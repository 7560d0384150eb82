// One rule in the editor: its gauge, fed by the preview, above the fields of its kind.

import { el, field, fill, icon, select, set } from "./dom.js";
import { isCount, isShare, sentence } from "./format.js";
import { Gauge } from "./gauge.js";

/**
 * @typedef {object} Context
 * @property {string[]} zones
 * @property {string[]} lines
 * @property {Editable["keys"]} keys the schema of each kind's own keys
 * @property {boolean} counts whether the video has 16 bits
 * @property {() => void} changed
 * @property {(rule: Rule) => void} remove
 */

const POINTS_KEPT = 300;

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
  /** The preview's last reading of this rule. @type {Reading | undefined} */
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
    if (isCount(rule.kind)) return;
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
    const times = /** @type {const} */ (["hold", "release"]).map((key) => {
      const input = numberInput(rule[key], (value) => this.#set({ [key]: value }), { min: 0 });
      return field(`${sentence(key)} (seconds)`, input);
    });
    fill(
      this.#fields,
      field("Name", name),
      field(
        "Zone",
        select(zones, rule.zone ?? "", (zone) => this.#set({ zone: zone || undefined })),
      ),
      ...this.#ownFields(context),
      !isCount(rule.kind) && field("Fires when", limit),
      !isCount(rule.kind) && field(`Threshold (${unit})`, this.#threshold),
      ...(rule.kind === "crossing" ? [] : times),
      field(
        "Report every (seconds, or 0)",
        numberInput(rule.report ?? 0, (it) => this.#set({ report: it || undefined }), { min: 0 }),
      ),
      el("button", remove, icon("remove"), "Remove rule"),
    );
  }

  /** @param {Partial<Rule>} change */
  #set(change) {
    Object.assign(this.rule, change);
    this.#changed();
  }

  /** The fields of the rule's kind, made from their schema. @param {Context} context */
  #ownFields(context) {
    const keys = Object.entries(context.keys[this.rule.kind]);
    const colour = keys.filter(([, schema]) => schema["x-colour"]);
    const hasColour = colour.some(([key]) => this.rule[key] !== undefined);
    const box = el("input", { type: "checkbox", checked: hasColour });
    box.addEventListener("change", () => {
      for (const [key, schema] of colour) {
        this.#set({ [key]: box.checked ? structuredClone(schema["x-colour"]) : undefined });
      }
      this.render(context);
      /** @type {HTMLElement} */ (this.#fields.querySelector("[type=checkbox]")).focus();
    });
    return keys.flatMap(([key, schema]) => [
      key === colour[0]?.[0] &&
        !context.counts &&
        el("label", { class: "inline wide" }, box, "Only pixels of a colour"),
      (hasColour || !schema["x-colour"]) && this.#field(key, schema, context),
    ]);
  }

  /**
   * @param {string} key
   * @param {KeySchema} schema
   * @param {Context} context
   */
  #field(key, { title = sentence(key), examples = [], "x-control": control }, context) {
    const { unit, [key]: value } = this.rule;
    const take = (/** @type {unknown} */ chosen) => this.#set({ [key]: chosen });
    switch (control) {
      case "choice": {
        /** @type {[string, string][]} */
        const options = examples.map((word) => [word, sentence(word)]);
        return set(field(title, select(options, String(value), take)), { class: "field wide" });
      }
      case "line":
        return field(title, select(context.lines.map(pair), String(value), take));
      case "words": {
        const placeholder =
          this.rule.kind === "crossing" ? "Whatever moves" : "person, vehicle, animal";
        const text = Array.isArray(value) ? value.join(", ") : "";
        const input = el("input", { value: text, placeholder, spellcheck: "false" });
        input.addEventListener("input", () => {
          const words = input.value.split(",").flatMap((word) => word.trim() || []);
          take(words.length > 0 ? words : undefined);
        });
        return set(field(title, input), { class: "field wide" });
      }
      case "count": {
        const attributes = { type: "number", min: 1, placeholder: "One for each" };
        const input = el("input", { ...attributes, value: String(value ?? "") });
        input.addEventListener("input", () => take(input.value ? input.valueAsNumber : undefined));
        return set(field(title, input), { class: "field wide" });
      }
      case "levels": {
        const plain = context.counts ? "Counts" : "Brightness (0 to 255)";
        return this.#span(unit ? `Temperature (${unit})` : plain, key, 1);
      }
      case "span":
      case "shares":
        return this.#span(title, key, control === "shares" ? 100 : 1);
      case "share": {
        const input = numberInput(0, take, { type: "range", min: 0, max: 1, step: 0.05 });
        input.valueAsNumber = Number(value);
        return field(title, input);
      }
      default: {
        const label = control === "seconds" ? `${title} (seconds)` : title;
        return field(label, numberInput(Number(value), take, { min: 0 }));
      }
    }
  }

  /**
   * @param {string} label
   * @param {string} key
   * @param {number} factor
   */
  #span(label, key, factor) {
    const span = /** @type {number[]} */ (this.rule[key] ?? [0, 0]);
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
