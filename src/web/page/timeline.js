// The listed events as marks along time, in a lane for each camera, or each rule of one camera.

import { el } from "./dom.js";
import { showEvent } from "./event.js";
import { clamp, moment } from "./format.js";

const SHORTEST_MS = 60_000;

/**
 * @param {PastEvent[]} all newest first
 * @param {Date | undefined} since
 * @param {Date | undefined} until
 */
export function timeline(all, since, until) {
  const events = all.filter(({ start }) => start.time);
  if (events.length === 0) return undefined;
  const startOf = (/** @type {PastEvent} */ { start }) => Date.parse(start.time ?? "");
  const last = Math.min(until?.getTime() ?? Infinity, Math.max(Date.now(), ...events.map(startOf)));
  const first = since?.getTime() ?? Math.min(last - SHORTEST_MS, ...events.map(startOf));
  const share = (/** @type {number} */ time) => clamp((time - first) / (last - first), 0, 1) * 100;

  /** The list below offers the same to the keyboard. @param {PastEvent} event */
  const mark = (event) => {
    const [from, to] = [startOf(event), event.end?.time ? Date.parse(event.end.time) : last];
    const title = `${event.start.rule}, ${moment(from)}`;
    const element = el("span", { title, "data-open": !event.end, onclick: () => showEvent(event) });
    Object.assign(element.style, { left: `${share(from)}%`, width: `${share(to) - share(from)}%` });
    return element;
  };
  const oneCamera = events.every(({ start }) => start.camera === events[0].start.camera);
  const laneOf = (/** @type {PastEvent} */ { start }) => (oneCamera ? start.rule : start.camera);
  const names = [...new Set(events.map(laneOf))].sort(
    new Intl.Collator(undefined, { numeric: true }).compare,
  );
  const lanes = names.flatMap((name) => [
    el("span", { class: "lane-name", title: name }, name),
    el("div", { class: "lane" }, ...events.filter((event) => laneOf(event) === name).map(mark)),
  ]);
  const ends = el(
    "div",
    { class: "axis" },
    el("span", {}, moment(first)),
    el("span", {}, moment(last)),
  );
  return el("div", { class: "timeline card", "aria-hidden": "true" }, ...lanes, ends);
}
