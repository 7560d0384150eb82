// One rule in the editor: its gauge, fed by the preview, above the fields of its kind.

import { el, field, fill, icon, select, set } from "./dom.js";
import { isCount, isShare, sentence } from "./format.js";
import { Gauge } from "./gauge.js";
import { choices, neat, numberInput, reword, schemaField } from "./rule-fields.js";

/**
 * @typedef {object} Context
 * @property {string[]} zones
 * @property {string[]} lines
 * @property {Editable} editable has the schemas
 * @property {boolean} counts whether the video has 16 bits
 * @property {() => void} changed
 * @property {(rule: Rule, kind: RuleKind) => void} changeKind
 * @property {(rule: Rule) => void} remove
 */

const POINTS_KEPT = 300;
const UNITS = ["°C", "°F", "counts"];
const ANY_BRIGHTNESS = [0, 255];

/**
 * The keys that turn a range rule's colour on or off. A red lamp is dark in grey, so a range that
 * is still the usual one opens up with the colour.
 * @param {Rule} rule
 * @param {Editable} editable
 * @param {boolean} isOn
 * @returns {Partial<Rule>}
 */
export function withColour(rule, { keys, defaults }, isOn) {
  const colour = Object.entries(keys[rule.kind]).filter(([, schema]) => schema["x-colour"]);
  const usual = defaults[rule.kind].range;
  const [from, to] = isOn ? [usual, ANY_BRIGHTNESS] : [ANY_BRIGHTNESS, usual];
  return structuredClone({
    ...Object.fromEntries(colour.map(([key, it]) => [key, isOn ? it["x-colour"] : undefined])),
    range: String(rule.range) === String(from) ? to : rule.range,
  });
}

/**
 * The same temperatures in another unit.
 * @param {Rule} rule
 * @param {string} unit
 * @param {Thermal} thermal
 * @returns {Partial<Rule>}
 */
function inUnit(rule, unit, { scale, offset }) {
  /** @type {Record<string, [degreesPerStep: number, zero: number]>} */
  const scales = { "°C": [1, 0], "°F": [1 / 1.8, -32 / 1.8], counts: [scale, offset] };
  const [[from, fromZero], [to, toZero]] = [scales[rule.unit ?? "counts"], scales[unit]];
  const round = (/** @type {number} */ value) => Number(value.toFixed(unit === "counts" ? 0 : 2));
  const level = (/** @type {number} */ value) => round((value * from + fromZero - toZero) / to);
  const difference = (/** @type {number} */ value) => round((value * from) / to);
  if (Array.isArray(rule.range)) {
    return { unit, range: rule.range.map((end) => (end === null ? null : level(end))) };
  }
  const threshold = (rule.statistic === "deviation" ? difference : level)(rule.threshold);
  return { unit, threshold, hysteresis: rule.hysteresis && difference(rule.hysteresis) };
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

  /**
   * Marks the field that was refused, or none, and gives the cause in that field's words.
   * @param {import("./api.js").Refusal | undefined} refusal
   */
  mark(refusal) {
    let label = "";
    for (const element of this.#fields.querySelectorAll("[data-key]")) {
      const isRefused = element.getAttribute("data-key") === refusal?.field;
      set(element, { "data-refused": isRefused });
      if (isRefused) label = element.firstChild?.textContent ?? "";
    }
    if (!refusal) return "";
    const place = [this.rule.name && `Rule ${this.rule.name}`, label].filter(Boolean).join(", ");
    return `${place}: ${reword(refusal.why, label)}`;
  }

  /** @param {Context} context */
  render(context) {
    this.#changed = context.changed;
    const common = Object.entries(context.editable.common_keys).flatMap(([key, schema]) => {
      const fields = Object.entries(this.#commonFields(key, schema, context));
      return [
        ...fields.map(([own, it]) => it && set(it, { "data-key": own, title: schema.description })),
        ...(key === "zone" ? this.#ownFields(context) : []),
      ];
    });
    const remove = {
      type: "button",
      class: "quiet danger wide",
      onclick: () => context.remove(this.rule),
    };
    fill(this.#fields, ...common, el("button", remove, icon("remove"), "Remove rule"));
  }

  /** @param {Partial<Rule>} change */
  #set(change) {
    Object.assign(this.rule, change);
    this.#changed();
  }

  /**
   * For a change that alters the other fields. The focus returns to the field of `key`.
   * @param {Partial<Rule>} change
   * @param {string} key
   * @param {Context} context
   */
  #setAndRender(change, key, context) {
    this.#set(change);
    this.render(context);
    const control = this.#fields.querySelector(`[data-key=${key}] :is(input, select)`);
    /** @type {HTMLElement} */ (control).focus({ preventScroll: true });
  }

  /**
   * The fields for a key that rules of any kind have, by their names in a draft.
   * @param {string} key
   * @param {KeySchema} schema
   * @param {Context} context
   * @returns {Record<string, HTMLElement | false>}
   */
  #commonFields(key, schema, context) {
    const { rule } = this;
    const take = (/** @type {unknown} */ value) => this.#set({ [key]: value ?? undefined });
    const [hasLimit, factor] = [!isCount(rule.kind), this.#factor];
    const levels = rule.unit ?? (context.counts ? "counts" : "0 to 255");
    const unit = isShare(rule.kind) ? "% of the zone" : levels;
    switch (key) {
      case "name": {
        const name = el("input", { value: rule.name, spellcheck: "false" });
        name.addEventListener("input", () => take(name.value.trim()));
        return { name: set(field("Name", name), { class: "field wide" }) };
      }
      case "kind": {
        const kinds = choices(schema.examples ?? [], sentence);
        return {
          kind: field(
            "Kind",
            select(kinds, rule.kind, (it) => context.changeKind(rule, it)),
          ),
        };
      }
      case "zone": {
        const zones = choices(["", ...context.zones], (zone) => zone || "Whole picture");
        return {
          zone: field(
            "Zone",
            select(zones, rule.zone ?? "", (it) => take(it || undefined)),
          ),
        };
      }
      case "above": {
        const sides = choices(["above", "below"], sentence);
        const limit = select(sides, rule.limit, (it) =>
          this.#set({ limit: it === "above" ? it : "below" }),
        );
        this.#threshold = numberInput(rule.threshold, (it) => this.#set({ threshold: it ?? 0 }), {
          factor,
        });
        return {
          limit: hasLimit && field("Fires when", limit),
          threshold: hasLimit && field(`Threshold (${unit})`, this.#threshold),
        };
      }
      case "below":
        return {};
      case "hysteresis": {
        const input = numberInput(rule.hysteresis, take, {
          factor,
          min: 0,
          placeholder: "Automatic",
        });
        return { hysteresis: hasLimit && field(`Hysteresis (${unit})`, input) };
      }
      case "hold":
      case "release": {
        const placeholder = key === "hold" && rule.kind === "motion" ? "Automatic" : "Default";
        const input = numberInput(rule[key], take, { min: 0, placeholder });
        return { [key]: rule.kind !== "crossing" && field(`${sentence(key)} (seconds)`, input) };
      }
      case "report": {
        const input = numberInput(rule.report, (it) => take(it || undefined), {
          min: 0,
          placeholder: "Never",
        });
        return { report: field("Report every (seconds, or 0)", input) };
      }
      default:
        return { [key]: schemaField(rule, key, schema, context, take) };
    }
  }

  /** The fields of the rule's kind. @param {Context} context */
  #ownFields(context) {
    const [{ rule }, { editable }] = [this, context];
    const keys = Object.entries(editable.keys[rule.kind]);
    const colour = keys.filter(([, schema]) => schema["x-colour"]);
    const hasColour = colour.some(([key]) => rule[key] !== undefined);
    const box = el("input", { type: "checkbox", checked: hasColour });
    box.addEventListener("change", () => {
      this.#setAndRender(withColour(rule, editable, box.checked), "colour", context);
    });
    const { thermal } = editable;
    const unit =
      thermal &&
      rule.unit &&
      select(choices(UNITS), rule.unit, (it) =>
        this.#setAndRender(inUnit(rule, it, thermal), "unit", context),
      );
    const fields = keys.flatMap(([key, schema]) => {
      const take = (/** @type {unknown} */ value) => {
        // A number of objects has another default `hold` than each of them.
        if (key === "at_least" && rule.hold === Number(Number(rule.at_least) > 1)) {
          rule.hold = undefined;
          const hold = this.#fields.querySelector("[data-key=hold] input");
          /** @type {HTMLInputElement} */ (hold).value = "";
        }
        this.#set({ [key]: value ?? undefined });
      };
      return [
        key === colour[0]?.[0] &&
          (hasColour || !context.counts) &&
          el(
            "label",
            { class: "inline wide", "data-key": "colour" },
            box,
            "Only pixels of a colour",
          ),
        (hasColour || !schema["x-colour"]) &&
          set(schemaField(rule, key, schema, context, take), { "data-key": key }),
      ];
    });
    return [
      ...fields,
      unit && set(field("Unit", unit), { class: "field wide", "data-key": "unit" }),
    ];
  }
}
