// An event's snapshot and clip. Where one cannot be shown, its place says why.

import { fileUrl } from "./api.js";
import { el, fill, place } from "./dom.js";
import { node, whileShown } from "./node.js";

const LEAD_IN_SECONDS = 0.5;
/** Less than this is a clip's header at most. */
const FIRST_BYTES = 1024;

/**
 * A browser tells nothing of why a picture or a video failed, so the node is asked.
 * @param {string} path
 * @returns {Promise<"gone" | "empty" | "present" | "unknown">}
 */
async function stateOf(path) {
  const options = { method: "HEAD", signal: AbortSignal.timeout(5000) };
  const response = await fetch(fileUrl(path), options).catch(() => undefined);
  if (!response?.ok) return response?.status === 404 ? "gone" : "unknown";
  return Number(response.headers.get("content-length") ?? Infinity) < FIRST_BYTES
    ? "empty"
    : "present";
}

/**
 * Where an event took place.
 * @param {EventRecord} record
 */
function boxes(record) {
  return el("div", { class: "boxes" }, ...record.boxes.map((box) => place(el("span"), box)));
}

/**
 * The snapshot, or the boxes if there is none. One that fails to load is tried again.
 * @param {EventRecord} record
 * @param {string} alt empty for a thumbnail
 * @returns {HTMLElement}
 */
export function snapshot(record, alt, tries = 0) {
  const path = record.snapshot;
  if (!path) return boxes(record);
  // A browser remembers that an address has failed.
  const src = fileUrl(path) + (tries > 0 ? `?try=${tries}` : "");
  const image = el("img", { loading: "lazy", alt, src });
  image.addEventListener("error", async () => {
    const standIn = boxes(record);
    image.replaceWith(standIn);
    const state = await stateOf(path);
    const gone = alt ? "The snapshot is gone. The journal deletes the oldest." : "Snapshot gone";
    if (state === "gone") return standIn.append(el("p", {}, gone));
    if (alt) standIn.append(el("p", {}, "The snapshot cannot be loaded just now."));
    // One that is there and still fails may be damaged, and is asked for ever more rarely.
    let turns = state === "unknown" ? 0 : 2 ** tries;
    whileShown(standIn, () => {
      if (node.reachable && turns-- <= 0) standIn.replaceWith(snapshot(record, alt, tries + 1));
    });
  });
  return image;
}

/**
 * The seconds from the start of its clip to an event. The first release stored none, but named a
 * clip after the time of its first event, which is less than the pre-roll too early.
 * @param {EventRecord} record
 */
function offsetOf({ clip, clip_offset: offset, time }) {
  const named = /(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z/
    .exec(clip ?? "")
    ?.slice(1)
    .map(Number);
  if (offset !== undefined || !named || !time) return offset ?? 0;
  const [year, month, ...rest] = named;
  return (Date.parse(time) - Date.UTC(year, month - 1, ...rest)) / 1000;
}

const FAILURES = {
  gone: "The clip is gone. The journal deletes the oldest.",
  empty: "The clip is not written yet. Try again in a moment.",
  present:
    "This browser cannot play the clip's codec. Download the clip for a video player, or set the camera to H.264.",
  unknown: "The clip cannot be loaded, since tilewatch does not answer.",
};

/**
 * Plays from the event on. Events that overlap share a clip, which may begin long before this one.
 * @param {HTMLElement} holder
 * @param {EventRecord} record names the first of `clips`
 * @param {string[]} clips
 */
export function play(holder, record, [first, ...later]) {
  const from = Math.max(0, offsetOf(record) - LEAD_IN_SECONDS);
  const src = `${fileUrl(first)}#t=${from.toFixed(3)}`;
  const video = el("video", { controls: true, autoplay: true, playsinline: true, src });
  let playing = first;
  const fail = async () => {
    const isCut = video.error?.code === MediaError.MEDIA_ERR_NETWORK;
    const state = await stateOf(playing);
    const text = FAILURES[isCut && state === "present" ? "unknown" : state];
    if (video.isConnected) fill(holder, el("p", { class: "muted", role: "alert" }, text));
  };
  video.addEventListener("error", fail);
  // Some browsers take the file, and leave out a track that they cannot decode.
  video.addEventListener("loadedmetadata", () => video.videoWidth === 0 && fail());
  video.addEventListener("ended", () => {
    const next = later.shift();
    if (next) video.src = fileUrl((playing = next));
  });
  fill(holder, video);
}
