// A field for a date, with a time of day or without. A browser's own takes no bare date.

import { el, iconButton, say, set } from "./dom.js";

const DATE = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)/;
const TIME = /^[T,\s]*(\d\d?)[:.](\d\d)(?::\d\d)?$/i;

/**
 * The day or the minute that `text` names, on the local clock. A time alone is today's.
 * @param {string} text
 * @returns {[start: Date, end: Date] | undefined} the end is no longer part of it
 */
export function readTime(text) {
  const [date, now] = [DATE.exec(text.trim()), new Date()];
  const rest = text.trim().slice(date?.[0].length);
  const time = TIME.exec(rest);
  if (!time && (rest || !date)) return undefined;
  const today = [now.getFullYear(), now.getMonth() + 1, now.getDate()];
  const [year, month, day] = date?.slice(1).map(Number) ?? today;
  const [hour, minute] = time?.slice(1).map(Number) ?? [0, 0];
  const start = new Date(year, month - 1, day, hour, minute);
  if (start.getMonth() !== month - 1 || start.getDate() !== day || minute > 59) return undefined;
  return [start, time ? new Date(start.getTime() + 60_000) : new Date(year, month - 1, day + 1)];
}

/**
 * @param {string} label
 * @param {string} text
 * @param {(text: string) => void} take
 */
export function timeField(label, text, take) {
  const attributes = { placeholder: "YYYY-MM-DD hh:mm", autocomplete: "off", "aria-label": label };
  const input = el("input", { ...attributes, value: text.replace(/(?<=\d)T/, " ") });
  const problem = el("p", { class: "error", role: "alert" });
  const check = () => {
    const isWrong = input.value.trim() !== "" && !readTime(input.value);
    set(input, { "aria-invalid": isWrong && "true" });
    say(problem, isWrong ? "This is not used. Write 2027-01-31, or 2027-01-31 18:30." : "");
  };
  const changed = () => {
    check();
    take(input.value.trim());
  };
  check();
  input.addEventListener("change", changed);
  const picker = el("input", {
    type: "date",
    class: "unseen",
    tabindex: -1,
    "aria-hidden": "true",
  });
  picker.addEventListener("change", () => {
    input.value = `${picker.value} ${input.value.trim().replace(DATE, "").trim()}`.trim();
    changed();
  });
  const pick = iconButton("calendar", `Choose the day for ${label}`, () => picker.showPicker());
  const controls = el("div", { class: "with-button" }, input, pick, picker);
  return el("div", { class: "field time" }, el("span", {}, label), controls, problem);
}
