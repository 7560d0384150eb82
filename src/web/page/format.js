// Numbers, times and fixed words, as people read them.

const digits = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const tenths = new Intl.NumberFormat(undefined, { maximumFractionDigits: 1 });
const clockFormat = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const dayFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });
const shortFormat = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

/** @param {string} kind */
export function isCount(kind) {
  return kind === "object" || kind === "crossing";
}

/** @param {string} kind */
export function isShare(kind) {
  return kind !== "level" && !isCount(kind);
}

/** @param {number} value */
export function number(value) {
  return (Math.abs(value) < 10 ? digits : tenths).format(value);
}

/**
 * A rule's value or threshold.
 * @param {number | null | undefined} value
 * @param {{kind: string, unit?: string | null}} rule
 */
export function amount(value, { kind, unit }) {
  if (value === null || value === undefined) return "–";
  if (isShare(kind)) return `${number(Math.round(value * 1e5) / 1e3)}\u202f%`;
  return unit ? `${number(value)}\u202f${unit}` : number(value);
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 10) return `${tenths.format(seconds)} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800
    ? `${tenths.format(seconds / 3600)} h`
    : `${Math.round(seconds / 86_400)} days`;
}

/** @param {string | number} time */
export function clock(time) {
  return clockFormat.format(new Date(time));
}

/** @param {string | number} time */
export function day(time) {
  const text = dayFormat.format(new Date(time));
  return text === dayFormat.format(new Date()) ? "Today" : text;
}

/**
 * The time of day, with the date unless that is today's.
 * @param {string | number} time
 */
export function moment(time) {
  return day(time) === "Today" ? clock(time) : minute(time);
}

/** @param {string | number} time */
export function minute(time) {
  return shortFormat.format(new Date(time));
}

/** @param {string} word such as `wrong_password` */
export function words(word) {
  return word.replaceAll("_", " ");
}

/** @param {string} text */
export function sentence(text) {
  // What stands before a colon is a name, of a file, an element or a destination.
  if (/^\S+:/.test(text)) return text;
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.min(high, Math.max(low, value));
}
