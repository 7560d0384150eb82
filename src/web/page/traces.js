// The recent values of a camera's rules, fetched once and then extended every second.

import { call, repeat } from "./api.js";

const REFRESH_MS = 1000;
/** Now and then all is fetched again, since the node forgets the past of a rule that changes. */
const ROUNDS_BETWEEN_RELOADS = 30;

export class RecentValues {
  /** The node's present second. */
  second = 0;
  /** @type {Map<string, Point[]>} */
  #points = new Map();
  #round = 0;

  /**
   * @param {AbortSignal} signal
   * @param {string} camera
   * @param {() => void} changed
   */
  constructor(signal, camera, changed) {
    repeat(signal, REFRESH_MS, async (round) => {
      const since = this.#round++ % ROUNDS_BETWEEN_RELOADS === 0 ? 0 : this.second;
      /** @type {Traces} */
      const { second, seconds, rules } = await call(
        "history",
        { camera, since },
        { signal: round },
      );
      const kept = (/** @type {Point} */ [at]) =>
        at < since && at <= second && at > second - seconds;
      this.#points = new Map(
        rules.map(({ rule, points }) => [rule, [...this.of(rule).filter(kept), ...points]]),
      );
      this.second = second;
      changed();
    });
  }

  /** @param {string} rule */
  of(rule) {
    return this.#points.get(rule) ?? [];
  }

  reload() {
    this.#round = 0;
  }
}
