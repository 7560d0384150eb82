// The fields of a setup form, each made from its key's schema. An empty one gives null.

import { el, field, select, set } from "./dom.js";
import { isCount, sentence, words } from "./format.js";
import { node } from "./node.js";
import { hasClips } from "./setup.js";

/** @typedef {(value: unknown) => void} Take */

const SECRETS = ["password", "token"];
const KINDS = [
  "motion",
  "object",
  "crossing",
  "range",
  "level",
  "scene_change",
  "health",
  "offline",
  "trouble",
];
const isOn = (/** @type {unknown} */ value) => /^(true|yes|on)$/i.test(String(value));

/** @param {string} key */
function knownWords(key) {
  const cameras = node.status?.cameras ?? [];
  const rules = cameras.flatMap((camera) => camera.rules);
  return {
    cameras: cameras.map(({ name }) => name),
    rules: rules.map(({ name }) => name),
    labels: rules.filter(({ kind }) => isCount(kind)).flatMap(({ labels }) => labels ?? []),
    kinds: KINDS,
    on: ["start", "end"],
  }[key];
}

/**
 * @param {string} label
 * @param {boolean} checked
 * @param {(checked: boolean) => void} take
 */
function checkbox(label, checked, take) {
  const box = el("input", { type: "checkbox", checked, "aria-label": label });
  box.addEventListener("change", () => take(box.checked));
  return el("label", { class: "inline" }, box, label);
}

/**
 * @param {string} label
 * @param {HTMLElement[]} controls
 */
function group(label, controls) {
  const attributes = { class: "field wide", role: "group", "aria-label": label };
  const none = controls.length === 0 && el("span", { class: "muted" }, "There are none yet.");
  return el(
    "div",
    attributes,
    el("span", {}, label),
    el("div", { class: "choices" }, ...controls, none),
  );
}

/**
 * @param {string} label
 * @param {string[]} known
 * @param {string[]} chosen
 * @param {(chosen: string[], word: string, checked: boolean) => void} take
 */
function wordsField(label, known, chosen, take) {
  const boxes = [...new Set([...known, ...chosen])].map((word) =>
    checkbox(word === "scene_change" ? words(word) : word, chosen.includes(word), (checked) => {
      chosen = checked ? [...chosen, word] : chosen.filter((it) => it !== word);
      take(chosen, word, checked);
    }),
  );
  return group(label, boxes);
}

/**
 * It stays a list or a table of switches, whichever the file has.
 * @param {string} label
 * @param {KeySchema} schema
 * @param {any} value
 * @param {Take} take
 */
function healthField(label, schema, value, take) {
  const all = schema.items?.examples ?? [];
  const isTable = value === undefined || (typeof value === "object" && !Array.isArray(value));
  const isUsual = (/** @type {string} */ check) => check !== "frozen" && (isTable || isOn(value));
  const isChecked = (/** @type {string} */ check) =>
    Array.isArray(value)
      ? value.some((it) => String(it).toLowerCase() === check)
      : isOn((isTable ? value?.[check] : undefined) ?? isUsual(check));
  let table = value;
  return wordsField(label, all, all.filter(isChecked), (chosen, check, checked) => {
    if (isTable) take((table = { ...table, [check]: checked }));
    else take(chosen.length > 0 ? chosen : false);
  });
}

/**
 * A number is written as one where the key takes that.
 * @param {string} text
 * @param {KeySchema} schema
 */
function typed(text, { type = [] }) {
  const takesNumbers = type.includes("number") || type.includes("integer");
  return takesNumbers && String(Number(text)) === text ? Number(text) : text || null;
}

/**
 * @param {unknown} value
 * @param {string | undefined} placeholder
 * @param {(text: string) => void} take
 * @param {"input" | "textarea"} tag
 */
function textInput(value, placeholder, take, tag = "input") {
  const attributes = {
    placeholder,
    spellcheck: "false",
    autocapitalize: "none",
    autocomplete: "off",
  };
  const input = el(tag, attributes);
  input.value = [value ?? []].flat().join("; ");
  input.addEventListener("input", () => take(input.value.trim()));
  return input;
}

/**
 * Never shows what is saved. Undefined leaves that as it is.
 * @param {string} label
 * @param {unknown} value
 * @param {boolean} isSaved
 * @param {Take} take
 */
function secretField(label, value, isSaved, take) {
  const placeholder = isSaved ? "Saved. Type to replace it." : undefined;
  const input = el("input", { type: "password", autocomplete: "new-password", placeholder });
  Object.assign(input, { value: value ?? "", disabled: value === null });
  input.addEventListener("input", () => take(input.value || undefined));
  const remove = checkbox(`Remove the saved ${label.toLowerCase()}`, value === null, (checked) => {
    Object.assign(input, { value: "", disabled: checked });
    take(checked ? null : undefined);
  });
  return el("div", { class: "field" }, field(label, input), isSaved && remove);
}

/**
 * @param {string} key
 * @param {KeySchema} schema
 * @param {{label: string, placeholder?: string}} wording
 * @param {Values} values
 * @param {boolean} hasSecret
 * @param {Take} take
 */
function control(key, schema, { label, placeholder }, values, hasSecret, take) {
  const [value, known, { type = [] }] = [values[key], knownWords(key), schema];
  if (SECRETS.includes(key)) return secretField(label, value, hasSecret, take);
  if (key === "health") return healthField(label, schema, value ?? undefined, take);
  if (key === "clips") return checkbox(label, hasClips(values), take);
  if (key === "snapshots") return checkbox(label, isOn(value ?? true), take);
  if (known) {
    const chosen = [value ?? []].flat().map(String);
    return wordsField(label, known, chosen, (all) => take(all.length > 0 ? all : null));
  }
  if (schema.properties) {
    let table = /** @type {Values} */ (value ?? {});
    const parts = Object.entries(schema.properties).map(([part, own]) => {
      const input = textInput(table[part], undefined, (text) => {
        const entries = Object.entries({ ...table, [part]: typed(text, own) });
        table = Object.fromEntries(entries.filter(([, it]) => it !== null));
        take(Object.keys(table).length > 0 ? table : null);
      });
      return field(sentence(part), input);
    });
    return group(label, parts);
  }
  const isSwitch = type.includes("boolean") && key !== "discovery";
  if (isSwitch || schema["x-control"] === "choice") {
    const chosen = String(value ?? "");
    const all = new Set(["", ...(isSwitch ? ["true", "false"] : (schema.examples ?? [])), chosen]);
    const name = (/** @type {string} */ word) =>
      ({ "": "Default", true: "On", false: "Off" })[word] ?? words(word);
    const menu = select(
      [...all].map((word) => [word, name(word)]),
      chosen,
      (word) => {
        take(word === "" ? null : isSwitch ? isOn(word) : word);
      },
    );
    return field(label, menu);
  }
  const takeText = (/** @type {string} */ text) => {
    const items = type.includes("array") ? text.split(";").flatMap((it) => it.trim() || []) : [];
    take(
      items.length > 1 ? items : key === "name" ? text || null : typed(items[0] ?? text, schema),
    );
  };
  return field(
    label,
    textInput(value, placeholder, takeText, key === "message" ? "textarea" : "input"),
  );
}

/**
 * @param {string} key
 * @param {KeySchema} schema
 * @param {import("./setup-layouts.js").Wording} wording
 * @param {Values} values
 * @param {boolean} hasSecret
 * @param {Take} take
 */
export function setupField(key, schema, wording, values, hasSecret, take) {
  const { label = sentence(words(key)), placeholder, hint = schema.description, wide } = wording;
  const element = control(key, schema, { label, placeholder }, values, hasSecret, take);
  const isBox = element.classList.contains("inline");
  const note =
    hint && !isBox && key !== "user" && el("small", { class: "muted" }, hint.replaceAll("`", ""));
  const isWide = wide || isBox || element.classList.contains("wide");
  const problem = el("p", { class: "error", role: "alert" });
  const holder = el("div", { "data-key": key, "data-label": label }, element, note, problem);
  return set(holder, { class: isWide && "wide" });
}
