// One event: its row in a list, and the dialog with its snapshot, its clip and its numbers. Both
// follow an event that is still open.

import { call, fileUrl, search } from "./api.js";
import { dialog } from "./dialogs.js";
import { el, fill, icon, redraw, say, set } from "./dom.js";
import { play, snapshot } from "./evidence.js";
import { amount, clock, day, duration, moment, sentence, words } from "./format.js";
import { node, whileShown } from "./node.js";

/**
 * Nothing if the node's status does not have the event as open.
 * @param {PastEvent} event
 */
function progressOf({ start }) {
  const camera = node.status?.cameras.find(({ name }) => name === start.camera);
  return camera?.events.find(({ id }) => id === start.id)?.now;
}

/** @param {PastEvent} event */
function length({ start, end, now }) {
  if (!end) return now && duration(now.seconds);
  const timed = start.time && end.time && (Date.parse(end.time) - Date.parse(start.time)) / 1000;
  const text = duration(Math.max(0, typeof timed === "number" ? timed : end.pts - start.pts));
  return end.reason === "crash" ? `at least ${text}` : text;
}

/** @param {EventRecord} start */
const title = ({ rule, kind }) => (rule === kind ? words(rule) : rule);

/** @param {PastEvent} event */
const peak = ({ start, end, now }) => amount((end ?? now ?? start).peak, start);

/** What was seen, or the most that was measured. @param {PastEvent} event */
function finding(event) {
  const { label, track, line, direction } = event.start;
  if (!label) return `peak ${peak(event)}`;
  if (track === undefined) return `${label}, peak ${peak(event)}`;
  return line ? `${label} ${track} went ${direction} at ${line}` : `${label} ${track}`;
}

/**
 * @param {PastEvent} event
 * @param {boolean} amongOthers whether it stands under its date, beside other cameras' events
 */
export function eventRow(event, amongOthers) {
  const { start, end } = event;
  const where = [amongOthers && start.camera, start.zone].filter(Boolean).join(" · ");
  const when = start.time
    ? (amongOthers ? clock : moment)(start.time)
    : `at ${duration(start.pts)}`;
  const [found, lasted] = [el("span", { class: "muted" }), el("span")];
  const show = () => {
    event.now = progressOf(event) ?? event.now;
    say(found, where ? `${where} · ${finding(event)}` : sentence(finding(event)));
    const open = node.reachable ? ["Open", length(event)].filter(Boolean).join(" · ") : "Unknown";
    say(lasted, start.line ? "" : end ? (length(event) ?? "") : open);
    set(lasted, { class: end ? "muted" : node.reachable ? "chip firing" : "chip" });
  };
  const button = el(
    "button",
    { type: "button", onclick: () => showEvent(event) },
    el(
      "span",
      { class: "thumbnail" },
      snapshot(end?.snapshot ? end : start, ""),
      (start.clip ?? end?.clip) && icon("play"),
    ),
    el("span", { class: "what" }, el("strong", {}, title(start)), found),
    el("span", { class: "when" }, when, lasted),
  );
  show();
  if (!end) whileShown(button, show);
  return el("li", {}, button);
}

/** @param {PastEvent} event */
function facts(event) {
  const { start, end, now } = event;
  const soFar = length(event) ? `Still open, ${length(event)} so far` : "Still open";
  return {
    Started: start.time
      ? `${day(start.time)}, ${clock(start.time)}`
      : `${duration(start.pts)} into the file`,
    Lasted: !start.line && (end ? length(event) : node.reachable ? soFar : "Unknown"),
    Zone: start.zone ?? "Whole picture",
    ...(start.label
      ? { Seen: sentence(finding(event)), Score: (end ?? start).score?.toFixed(2) }
      : {
          "At the start": amount(start.value, start),
          Peak: peak(event),
          Threshold: amount(start.threshold, start),
          Now: !end && now && node.reachable && amount(now.value, start),
        }),
    Shift: start.shift && `${start.shift[0]} right, ${start.shift[1]} down`,
    "Ended by": end?.reason !== "released" && end?.reason && sentence(words(end.reason)),
  };
}

/**
 * @param {PastEvent} event
 * @param {HTMLElement} media
 */
function actions({ start, end }, media) {
  const hasBest = end?.snapshot && end.snapshot !== start.snapshot;
  let isBest = Boolean(hasBest);
  const showView = () => {
    const alt = isBest ? "The best view" : "The picture at the start of the event";
    fill(media, snapshot(isBest && end ? end : start, alt));
    say(swap, isBest ? "First view" : "Best view");
  };
  const swap = el("button", { type: "button" }, "First view");
  swap.addEventListener("click", () => {
    isBest = !isBest;
    showView();
  });
  if (!media.querySelector("video")) showView();
  const record = start.clip || !end ? start : end;
  const clips = [...new Set([record.clip ?? [], end?.clips ?? []].flat())];
  const links = clips.map((name, at) =>
    el("a", { href: fileUrl(name), download: "" }, at === 0 ? "Download clip" : `Part ${at + 1}`),
  );
  const button = { type: "button", class: "primary", onclick: () => play(media, record, clips) };
  return [
    el("a", { href: `#/camera?${search({ name: start.camera })}` }, "Go to the camera"),
    hasBest && swap,
    ...links,
    clips.length > 0 && el("button", button, icon("play"), "Play clip"),
  ];
}

/** @param {PastEvent} event */
export function showEvent(event) {
  const [media, list, footer] = [el("div", { class: "media" }), el("dl"), el("footer")];
  event.now = progressOf(event) ?? event.now;
  const show = () => {
    const pairs = Object.entries(facts(event));
    redraw(list, pairs, () =>
      pairs.map(([name, text]) => text && el("div", {}, el("dt", {}, name), el("dd", {}, text))),
    );
    redraw(footer, Boolean(event.end), () => actions(event, media));
  };
  show();
  const element = dialog(`${title(event.start)} · ${event.start.camera}`, media, list, footer);
  // Or it would go on downloading over one of the browser's few connections.
  element.addEventListener("close", () => {
    media.querySelector("video")?.removeAttribute("src");
    media.querySelector("video")?.load();
  });
  whileShown(element, async () => {
    if (event.end) return;
    const now = progressOf(event);
    if (now) event = { ...event, now };
    else if (node.reachable) {
      const found = await call("events", { id: event.start.id, limit: 1 }).catch(() => undefined);
      if (found?.events[0]?.end) event = found.events[0];
    }
    show();
  });
}
