// A camera's reported values over a day, a week or a month. A gap stays empty.

import { call, explain, repeat } from "./api.js";
import { el, fill, redraw, say, select, svg } from "./dom.js";
import { amount, duration, minute } from "./format.js";
import { node, onStatus } from "./node.js";

const REFRESH_MS = 60_000;
const HOUR = 3600;
const DAY = 24 * HOUR;

/** Each period's days, and the seconds of a step for levels and for counts. */
const PERIODS = {
  Day: { days: 1, levels: 300, counts: HOUR },
  Week: { days: 7, levels: HOUR / 2, counts: 6 * HOUR },
  Month: { days: 30, levels: 2 * HOUR, counts: DAY },
};

/**
 * @typedef {{step: number, minimum: number | null, mean: number | null, maximum: number | null,
 *   in: number | null, out: number | null}} Step
 * @typedef {{since: number, step: number, steps: number}} Axis in seconds, and their number
 */

/**
 * Whole steps that start from a local midnight and end with the present one.
 * @param {Rule} rule
 * @param {keyof typeof PERIODS} period
 * @returns {Axis}
 */
function axisOf(rule, period) {
  const { days, levels, counts } = PERIODS[period];
  const interval = Math.ceil(rule.report ?? 1);
  const step = Math.ceil((rule.kind === "crossing" ? counts : levels) / interval) * interval;
  const midnight = new Date().setHours(0, 0, 0, 0) / 1000;
  const end = midnight + Math.ceil((Date.now() / 1000 - midnight) / step) * step;
  const steps = Math.ceil((days * DAY) / step);
  return { since: end - steps * step, step, steps };
}

/**
 * The band from minimum to maximum and the line of the mean, each broken at every gap.
 * @param {Step[]} points
 * @param {(value: number | null) => number} y
 */
function levelMarks(points, y) {
  const band = points.map((it) => `M${it.step} ${y(it.maximum)}h1V${y(it.minimum)}h-1z`);
  const mean = points.map(({ step, mean }, index) => {
    const isJoined = points[index - 1]?.step === step - 1;
    return `${isJoined ? "L" : "M"}${step} ${y(mean)}h1`;
  });
  return [
    svg("path", { class: "band", d: band.join("") }),
    svg("path", { class: "mean", d: mean.join("") }),
  ];
}

/**
 * A bar for each direction. The line under them shows where the rule was counting.
 * @param {Step[]} points
 * @param {(value: number | null) => number} y
 */
function countMarks(points, y) {
  const bars = /** @type {const} */ (["in", "out"]).map((way, side) => {
    const d = points.map((it) => `M${it.step + 0.1 + 0.4 * side} 100V${y(it[way])}h.4V100z`);
    return svg("path", { class: way, d: d.join("") });
  });
  const watched = points.map(({ step }) => `M${step} 100h1`).join("");
  return [...bars, svg("path", { class: "watched", d: watched })];
}

/**
 * @param {Rule} rule
 * @param {Step[]} points
 */
function describe(rule, points) {
  if (points.length === 0) return "No values";
  const of = (/** @type {keyof Step} */ key) => points.flatMap((it) => it[key] ?? []);
  const sum = (/** @type {keyof Step} */ key) => of(key).reduce((all, it) => all + it, 0);
  if (rule.kind === "crossing") {
    const ways = /** @type {const} */ (["in", "out"]).filter((way) => of(way).length > 0);
    return ways.map((way) => `${sum(way)} ${way}`).join(" · ");
  }
  const [least, most] = [Math.min(...of("minimum")), Math.max(...of("maximum"))];
  const mean = amount(sum("mean") / points.length, rule);
  return `${amount(least, rule)} to ${amount(most, rule)} · mean ${mean}`;
}

/**
 * @param {Rule} rule
 * @param {Axis} axis
 * @param {Step[]} all
 */
function chart(rule, { since, step, steps }, all) {
  const counts = rule.kind === "crossing";
  // A rule of this name may once have been of the other sort.
  const points = all.filter((it) => it.step < steps && counts === (it.mean === null));
  const values = points.flatMap((it) => [it.minimum, it.maximum, it.in, it.out]);
  const known = values.filter((value) => value !== null);
  const low = counts || known.length === 0 ? 0 : Math.min(...known);
  const high = Math.max(...known, counts ? 1 : low);
  const y = (/** @type {number | null} */ value) =>
    high === low ? 50 : 100 - (100 * ((value ?? low) - low)) / (high - low);
  const whole = describe(rule, points);
  const caption = el("span", { class: "muted" }, whole);
  const time = (/** @type {number} */ at) => minute((since + at * step) * 1000);
  const attributes = { viewBox: `0 0 ${steps} 100`, preserveAspectRatio: "none", role: "img" };
  const marks = counts ? countMarks(points, y) : levelMarks(points, y);
  const plot = svg("svg", { ...attributes, "aria-label": `${rule.name}: ${whole}` }, ...marks);
  plot.addEventListener("pointermove", ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    const at = Math.floor(((clientX - left) / width) * steps);
    const here = points.filter((it) => it.step === at);
    say(caption, `${time(at)}, ${duration(step)}: ${describe(rule, here)}`);
  });
  plot.addEventListener("pointerleave", () => say(caption, whole));
  const labels = (/** @type {string} */ name, /** @type {string[]} */ texts) =>
    el("div", { class: `${name} muted` }, ...texts.map((text) => el("span", {}, text)));
  const scale = [high, low].map((it) => (counts ? String(it) : amount(it, rule)));
  const keys = counts ? ["in", "out"].map((way) => el("span", { class: `key ${way}` }, way)) : [];
  return el(
    "figure",
    { class: "chart" },
    el("figcaption", {}, el("strong", {}, rule.name), ...keys, caption),
    labels("levels", points.length > 0 ? scale : []),
    plot,
    labels("times", [0, Math.round(steps / 2), steps].map(time)),
  );
}

/**
 * A card that is hidden unless one of the camera's rules has `report`.
 * @param {AbortSignal} signal
 * @param {string} camera
 */
export function valueCharts(signal, camera) {
  /** @type {Rule[]} */
  let rules = [];
  /** @type {keyof typeof PERIODS} */
  let period = "Day";
  let turn = 0;
  const charts = el("div");
  const problem = el("p", { class: "error padded", hidden: true });

  async function load() {
    const mine = ++turn;
    let [drawn, cause] = [/** @type {HTMLElement[]} */ ([]), ""];
    try {
      for (const rule of rules) {
        const axis = axisOf(rule, period);
        const since = new Date(axis.since * 1000).toISOString();
        const query = { camera, rule: rule.name, since, step: axis.step };
        drawn.push(chart(rule, axis, (await call("values", query, { signal })).points));
      }
    } catch (error) {
      [drawn, cause] = [[], `The values cannot be shown: ${explain(error)}.`];
    }
    if (mine !== turn) return;
    fill(charts, ...drawn);
    say(problem, cause);
    problem.hidden = !cause;
  }

  const periods = Object.keys(PERIODS).map((it) => /** @type {[string, string]} */ ([it, it]));
  const menu = select(periods, period, (chosen) => {
    period = /** @type {keyof typeof PERIODS} */ (chosen);
    void load();
  });
  menu.ariaLabel = "Period";
  const header = el("header", {}, el("h2", {}, "Values"), menu);
  const card = el("section", { class: "card values", hidden: true }, header, problem, charts);
  onStatus(signal, ({ cameras, journal }) => {
    rules = cameras.find(({ name }) => name === camera)?.rules.filter((it) => it.report) ?? [];
    card.hidden = rules.length === 0;
    redraw(charts, [rules, journal, node.reachable], () => {
      void load();
      return [];
    });
  });
  repeat(signal, REFRESH_MS, load);
  return card;
}
