// One past event: its row in a list, and the dialog with its snapshot, its clip and its numbers.

import { fileUrl, search } from "./api.js";
import { dialog, el, fill, icon, place, say } from "./dom.js";
import { amount, clock, day, duration, moment, sentence, words } from "./format.js";

const RETRY_MS = 2000;

/** @param {PastEvent} event */
function length({ start, end }) {
  if (!end) return undefined;
  const timed = start.time && end.time;
  return duration(
    Math.max(
      0,
      timed
        ? (Date.parse(end.time ?? "") - Date.parse(start.time ?? "")) / 1000
        : end.pts - start.pts,
    ),
  );
}

/** @param {EventRecord} start */
const title = ({ rule, kind }) => (rule === kind ? words(rule) : rule);

/** What was seen, or the most that was measured. @param {PastEvent} event */
function finding({ start, end }) {
  const { label, track, line, direction } = start;
  const peak = `peak ${amount((end ?? start).peak, start)}`;
  if (!label) return peak;
  if (track === undefined) return `${label}, ${peak}`;
  return line ? `${label} ${track} went ${direction} at ${line}` : `${label} ${track}`;
}

/**
 * Where an event without a snapshot took place.
 * @param {EventRecord} start
 */
function boxes(start) {
  return el("div", { class: "boxes" }, ...start.boxes.map((box) => place(el("span"), box)));
}

/**
 * The snapshot, or the boxes if there is none or retention has taken it.
 * @param {EventRecord} start
 * @param {string} alt
 * @returns {HTMLElement}
 */
function snapshot(start, alt, tries = 3) {
  if (!start.snapshot) return boxes(start);
  const image = el("img", { loading: "lazy", alt, src: fileUrl(start.snapshot) });
  image.addEventListener("error", () => {
    const standIn = boxes(start);
    image.replaceWith(standIn);
    // The record can come before its file.
    if (tries > 1) setTimeout(() => standIn.replaceWith(snapshot(start, alt, tries - 1)), RETRY_MS);
  });
  return image;
}

/**
 * @param {PastEvent} event
 * @param {boolean} amongOthers whether it stands under its date, beside other cameras' events
 */
export function eventRow(event, amongOthers) {
  const { start, end } = event;
  const where = [amongOthers && start.camera, start.zone].filter(Boolean).join(" · ");
  const found = finding(event);
  const when = start.time
    ? (amongOthers ? clock : moment)(start.time)
    : `at ${duration(start.pts)}`;
  const button = el(
    "button",
    { type: "button", onclick: () => showEvent(event) },
    el(
      "span",
      { class: "thumbnail" },
      snapshot(end?.snapshot ? end : start, ""),
      (start.clip ?? end?.clip) && icon("play"),
    ),
    el(
      "span",
      { class: "what" },
      el("strong", {}, title(start)),
      el("span", { class: "muted" }, where ? `${where} · ${found}` : sentence(found)),
    ),
    el(
      "span",
      { class: "when" },
      when,
      el(
        "span",
        { class: end ? "muted" : "chip firing" },
        start.line ? "" : (length(event) ?? "Open"),
      ),
    ),
  );
  return el("li", {}, button);
}

const LEAD_IN_SECONDS = 5;

/** @param {PastEvent} event */
export function showEvent(event) {
  const { start, end } = event;
  const first = () => snapshot(start, "The picture at the start of the event");
  const best = end?.snapshot && end.snapshot !== start.snapshot && snapshot(end, "The best view");
  const media = el("div", { class: "media" }, best || first());
  const swap = el("button", { type: "button" }, "First view");
  swap.addEventListener("click", () => {
    const isBest = best && best.isConnected;
    fill(media, isBest ? first() : best);
    say(swap, isBest ? "Best view" : "First view");
  });
  const clip = start.clip ?? end?.clip;
  const later = (end?.clips ?? []).filter((name) => name !== clip);
  const play = () => {
    // Events that overlap share a clip, which may begin long before this one.
    const from = Math.max(0, (start.clip_offset ?? 0) - LEAD_IN_SECONDS);
    const video = el("video", {
      controls: true,
      autoplay: true,
      playsinline: true,
      src: `${fileUrl(clip ?? "")}#t=${from}`,
    });
    const left = [...later];
    video.addEventListener("ended", () => {
      const name = left.shift();
      if (name) video.src = fileUrl(name);
    });
    const failure =
      "The clip is not written yet, is gone, or has a codec that this browser cannot play.";
    video.addEventListener("error", () => fill(media, el("p", { class: "muted" }, failure)));
    fill(media, video);
  };
  const facts = {
    Started: start.time
      ? `${day(start.time)}, ${clock(start.time)}`
      : `${duration(start.pts)} into the file`,
    Lasted: !start.line && (length(event) ?? "Still open"),
    Zone: start.zone ?? "Whole picture",
    ...(start.label
      ? { Seen: sentence(finding(event)), Score: (end ?? start).score?.toFixed(2) }
      : {
          "At the start": amount(start.value, start),
          Peak: amount((end ?? start).peak, start),
          Threshold: amount(start.threshold, start),
        }),
    Shift: start.shift && `${start.shift[0]} right, ${start.shift[1]} down`,
    "Ended by": end?.reason !== "released" && end?.reason && sentence(words(end.reason)),
  };
  const pairs = Object.entries(facts).map(
    ([name, text]) => text && el("div", {}, el("dt", {}, name), el("dd", {}, text)),
  );
  const actions = el(
    "footer",
    {},
    el("a", { href: `#/camera?${search({ name: start.camera })}` }, "Go to the camera"),
    best && swap,
    clip && el("a", { href: fileUrl(clip), download: "" }, "Download clip"),
    ...later.map((name, at) => el("a", { href: fileUrl(name), download: "" }, `Part ${at + 2}`)),
    clip &&
      el("button", { type: "button", class: "primary", onclick: play }, icon("play"), "Play clip"),
  );
  dialog(`${title(start)} · ${start.camera}`, media, el("dl", {}, ...pairs), actions);
}
