// A rule's value over the last minutes, against its threshold, which an editor can drag.

import { drag, el, say, set, svg } from "./dom.js";
import { amount, clamp, duration, isShare } from "./format.js";

/** @typedef {{kind: string, threshold: number, limit?: string, unit?: string}} Scale */

const [WIDTH, HEIGHT] = [600, 100];
/** The plot shows the shortest of these that holds all that is known. */
const WINDOWS = [60, 120, 300];
/** Values that lie farther apart than this many seconds are not joined. */
const LONGEST_GAP = 4;
const KEY_STEPS = 50;
const FINE_STEP = 0.1;

/** @type {Record<string, number>} */
const KEYS = { ArrowUp: 1, ArrowRight: 1, ArrowDown: -1, ArrowLeft: -1, PageUp: 5, PageDown: -5 };

/**
 * The values that the plot spans: all points and the threshold, with some air.
 * @param {Point[]} points
 * @param {Scale} scale
 * @returns {Span}
 */
function extent(points, { kind, threshold }) {
  const high = Math.max(threshold, ...points.map((point) => point[2]));
  if (isShare(kind)) return [0, clamp(high * 1.25, 0.01, Math.max(1, high) * 1.04)];
  const low = Math.min(threshold, ...points.map((point) => point[1]));
  const air = Math.max((high - low) * 0.2, 2);
  return [low - air, high + air];
}

/**
 * Splits points where some are missing, as during an outage.
 * @param {Point[]} points
 */
function stretches(points) {
  /** @type {Point[][]} */
  const found = [];
  points.forEach((point, index) => {
    if (index === 0 || point[0] - points[index - 1][0] > LONGEST_GAP) found.push([]);
    found[found.length - 1].push(point);
  });
  return found;
}

export class Plot {
  #fired = svg("path", { class: "fired" });
  #band = svg("path", { class: "band" });
  #pastBand = svg("path", { class: "band past" });
  /** A window onto a second copy of the values, which colours those past the threshold. */
  #past = svg("svg", { width: WIDTH, preserveAspectRatio: "none" }, this.#pastBand);
  #limit = el("span");
  #threshold = el("div", { class: "threshold" }, this.#limit);
  #ago = el("span");
  #range = el("span");
  #drawing = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img" },
    this.#fired,
    this.#band,
    this.#past,
  );
  #area = el("div", { class: "area" }, this.#drawing, this.#threshold);
  /** @type {Span} */
  #extent = [0, 1];
  #held = false;
  /** @type {Scale} */
  #scale = { kind: "", threshold: 0 };
  element = el(
    "div",
    { class: "plot" },
    this.#area,
    el("div", { class: "axis" }, this.#ago, this.#range, el("span", {}, "now")),
  );

  /**
   * @param {Point[]} known
   * @param {number} now the present second
   * @param {Scale} scale
   */
  draw(known, now, scale) {
    const seconds =
      WINDOWS.find((it) => now - (known[0]?.[0] ?? now) <= it) ?? Math.max(...WINDOWS);
    const points = known.filter(([second]) => now - second <= seconds);
    this.#scale = scale;
    if (!this.#held) this.#extent = extent(points, scale);
    const [low, high] = this.#extent;
    const x = (/** @type {number} */ second) => (WIDTH * (1 - (now - second) / seconds)).toFixed(1);
    const y = (/** @type {number} */ value) => HEIGHT * (1 - (value - low) / (high - low));

    const bands = stretches(points).map((stretch) => {
      const upper = stretch.map((point) => `${x(point[0])},${y(point[2]).toFixed(1)}`);
      const lower = stretch.map((point) => `${x(point[0])},${y(point[1]).toFixed(1)}`);
      return `M${[...upper, ...lower.reverse()].join("L")}Z`;
    });
    set(this.#band, { d: bands.join("") });
    set(this.#pastBand, { d: bands.join("") });
    const fired = points.filter((point) => point[3]);
    set(this.#fired, {
      d: fired.map(([at]) => `M${x(at - 0.5)},0V${HEIGHT}H${x(at + 0.5)}V0Z`).join(""),
    });

    // A value that lies on the threshold is not past it, though its line has a width.
    const level = y(scale.threshold);
    const [top, bottom] = scale.limit === "below" ? [level + 2, HEIGHT + 4] : [-4, level - 2];
    const height = scale.limit ? Math.max(0, bottom - top) : 0;
    set(this.#past, { y: top, height, viewBox: `0 ${top} ${WIDTH} ${height}` });
    this.#threshold.style.top = `${(100 * level) / HEIGHT}%`;

    const limit = `${scale.limit ?? "limit"} ${amount(scale.threshold, scale)}`;
    const least = Math.min(...points.map((point) => point[1]));
    const most = Math.max(...points.map((point) => point[2]));
    const range =
      points.length > 0 ? `${amount(least, scale)} to ${amount(most, scale)}` : "no values yet";
    say(this.#limit, limit);
    say(this.#ago, `${duration(seconds)} ago`);
    say(this.#range, range);
    set(this.#drawing, { "aria-label": `Over the last ${duration(seconds)}: ${range}` });
    if (this.#limit.role === "slider") {
      const bounds = { "aria-valuemin": low, "aria-valuemax": high };
      set(this.#limit, { ...bounds, "aria-valuenow": scale.threshold, "aria-valuetext": limit });
    }
  }

  /**
   * Turns the threshold's label into a handle.
   * @param {(threshold: number) => void} moved
   */
  makeAdjustable(moved) {
    /** @param {number} value */
    const moveTo = (value) => {
      const [low, high] = this.#extent;
      const decimals = clamp(2 - Math.floor(Math.log10(high - low)), 0, 6);
      const top = isShare(this.#scale.kind) ? Math.min(high, 0.999) : high;
      // A share of 0 would fire on one pixel, or never.
      const bottom = isShare(this.#scale.kind) ? 10 ** -decimals : low;
      moved(Number(clamp(value, bottom, top).toFixed(decimals)));
    };
    set(this.#limit, {
      role: "slider",
      tabindex: 0,
      "aria-label": "Threshold",
      "aria-orientation": "vertical",
      onpointerdown: (/** @type {PointerEvent} */ press) => {
        // The scale stands still under the pointer, and makes room again afterwards.
        this.#held = true;
        const [from, [low, high]] = [this.#scale.threshold, this.#extent];
        const perPixel = (high - low) / this.#area.clientHeight;
        const move = (/** @type {PointerEvent} */ event) =>
          moveTo(from + (press.clientY - event.clientY) * perPixel);
        drag(press, move, () => (this.#held = false));
      },
      onkeydown: (/** @type {KeyboardEvent} */ event) => {
        if (!Object.hasOwn(KEYS, event.key)) return;
        event.preventDefault();
        const [low, high] = this.#extent;
        const [{ kind, threshold, unit }, step] = [this.#scale, (high - low) / KEY_STEPS];
        // A threshold far below the plot's values moves by a part of itself, and so never reaches 0.
        const isSmall = !unit?.startsWith("°") && threshold > 0 && threshold * FINE_STEP < step;
        if (!isSmall) return moveTo(threshold + KEYS[event.key] * step);
        const next = Number((threshold * (1 + FINE_STEP) ** KEYS[event.key]).toPrecision(3));
        moved(isShare(kind) ? clamp(next, 1e-6, 0.999) : next);
      },
    });
  }
}
