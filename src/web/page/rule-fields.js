// The fields of a rule's form, each made from its key's schema, and a refusal in their words.

import { el, field, select, set } from "./dom.js";
import { sentence } from "./format.js";

/** Rounds away what multiplying by 100 and back adds. @param {number} value */
export const neat = (value) => Number(value.toPrecision(12));

/**
 * With a placeholder it may be left empty, which gives null.
 * @param {unknown} value
 * @param {(value: number | null) => void} take
 * @param {{factor?: number, placeholder?: string, min?: number, max?: number, "aria-label"?: string}} options
 */
export function numberInput(value, take, { factor = 1, ...attributes } = {}) {
  let last = typeof value === "number" ? String(neat(value * factor)) : "";
  const input = el("input", { type: "number", step: "any", value: last, ...attributes });
  return set(input, {
    oninput: () => {
      if (input.validity.badInput || (input.value === "" && !attributes.placeholder)) return;
      last = input.value;
      take(last === "" ? null : neat(input.valueAsNumber / factor));
    },
    onblur: () => input.value === "" && (input.value = last),
  });
}

/**
 * @param {string[]} words
 * @returns {[string, string][]}
 */
export const choices = (words, label = (/** @type {string} */ word) => word) =>
  words.map((word) => [word, label(word)]);

/** @param {HTMLElement} element */
export const wide = (element) => set(element, { class: "field wide" });

/**
 * @param {string} label
 * @param {unknown} value
 * @param {(span: (number | null)[]) => void} take
 * @param {{factor?: number, placeholder?: string}} options
 */
function spanField(label, value, take, options) {
  const span = [.../** @type {(number | null)[]} */ (value ?? [0, 0])];
  const [from, to] = ["from", "to"].map((end, index) => {
    const takeEnd = (/** @type {number | null} */ number) => {
      span[index] = number;
      take([...span]);
    };
    return numberInput(span[index], takeEnd, { ...options, "aria-label": `${label} ${end}` });
  });
  const inputs = el("div", { class: "span" }, from, "to", to);
  return el("div", { class: "field wide" }, el("span", {}, label), inputs);
}

/**
 * @param {Rule} rule
 * @param {string} key
 * @param {KeySchema} schema
 * @param {{lines: string[], counts: boolean}} context
 * @param {(value: unknown) => void} take
 */
export function schemaField(rule, key, schema, { lines, counts }, take) {
  const {
    title = sentence(key.replaceAll("_", " ")),
    examples = [],
    "x-control": control,
  } = schema;
  const { unit, [key]: value } = rule;
  switch (control) {
    case "choice":
      return wide(field(title, select(choices(examples, sentence), String(value), take)));
    case "line":
      return field(title, select(choices(lines), String(value), take));
    case "words": {
      const placeholder = rule.kind === "crossing" ? "Whatever moves" : "person, vehicle, animal";
      const text = Array.isArray(value) ? value.join(", ") : "";
      const input = el("input", { value: text, placeholder, spellcheck: "false" });
      input.addEventListener("input", () => {
        const words = input.value.split(",").flatMap((word) => word.trim() || []);
        take(words.length > 0 ? words : undefined);
      });
      return wide(field(title, input));
    }
    case "count":
      return wide(field(title, numberInput(value, take, { min: 1, placeholder: "One for each" })));
    case "levels": {
      const plain = counts ? "Counts" : "Brightness (0 to 255)";
      const label = unit?.startsWith("°") ? `Temperature (${unit})` : plain;
      return spanField(label, value, take, { placeholder: "No limit" });
    }
    case "span":
    case "shares":
      return spanField(title, value, take, { factor: control === "shares" ? 100 : 1 });
    case "share":
      return field(
        `${title} (0 to 1)`,
        numberInput(value, take, { min: 0, max: 1, placeholder: "Default" }),
      );
    case "seconds":
      return field(
        `${title} (seconds)`,
        numberInput(value, take, { min: 0, placeholder: "Default" }),
      );
  }
  if (schema.type?.includes("boolean")) {
    const box = el("input", { type: "checkbox", checked: value === true });
    box.addEventListener("change", () => take(box.checked));
    return el("label", { class: "inline wide" }, box, title);
  }
  return field(title, numberInput(value, take, { placeholder: "Default" }));
}

/** @type {Record<string, number>} */
const SECONDS = { s: 1, m: 60, h: 3600, day: 86_400, days: 86_400 };

/**
 * The node words a cause for the config file, where shares run to 1 and times have units.
 * @param {string} cause
 * @param {string} label
 */
export function reword(cause, label) {
  const whole = label.includes("%") ? 100 : 1;
  return cause
    .replace(/^expected a share from 0 to 1.*/, `expected a number from 0 to ${whole}`)
    .replace(
      /^no share is (above|below) (\d)/,
      (_, side, end) => `nothing is ${side} ${end * 100} %`,
    )
    .replace(/^expected a time such as.*/, "expected 0 seconds or more")
    .replace(/^expected a time from .*/, (text) => {
      const ends = text.replace(/(\d+)([a-z]+)/g, (_, count, unit) => `${count * SECONDS[unit]}`);
      return `${ends} seconds`;
    })
    .replace(/^two rules are called .*/, "another rule has this name");
}
