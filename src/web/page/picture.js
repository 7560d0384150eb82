// A camera's picture. Whenever it is not live, it gives way to a notice that says why.

import { el, icon, redraw, set } from "./dom.js";
import { moment, number, sentence, words, minute } from "./format.js";
import { node } from "./node.js";

/** A picture is too old to show after this long, and three of the camera's frames. */
const STALE_MS = 6000;

/**
 * What stands in place of the picture, or nothing while the camera delivers frames.
 * @param {CameraStatus} camera
 * @returns {{title: string, detail?: string, since?: string, bad?: boolean} | undefined}
 */
function absence({ state, offline }) {
  if (!node.reachable) return { title: "No connection" };
  if (state === "connecting") return { title: "Connecting…" };
  if (state === "stalled") {
    return { title: "Not analysed", detail: "No frame has been analysed lately.", bad: true };
  }
  if (state === "ended") return { title: "Ended", detail: "The source has no more frames." };
  if (!offline) return undefined;
  const since = offline.time && `since ${moment(offline.time)}`;
  const title = `Offline: ${words(offline.reason)}`;
  return { title, detail: sentence(offline.detail), since, bad: true };
}

/**
 * A dot and a few words on the camera's state.
 * @param {HTMLElement} element
 * @param {CameraStatus} camera
 */
export function showState(element, { state, fps, loss }) {
  const known = node.reachable ? state : "unknown";
  const rate = `${number(Math.round(fps * (fps < 10 ? 10 : 1)) / (fps < 10 ? 10 : 1))} fps`;
  const text = known === "online" ? rate : sentence(known);
  const trouble =
    known === "online" && loss && (loss.lasting ? "lasting packet loss" : "packet loss");
  set(element, { class: "state", "data-state": trouble ? "troubled" : known });
  redraw(element, [text, trouble], () => [
    known === "online" && el("span", { class: "unseen" }, "Online, "),
    trouble ? `${text}, ${trouble}` : text,
  ]);
}

/**
 * The camera's open events, its inactive rules, and whether it is disarmed.
 * @param {HTMLElement} element
 * @param {CameraStatus} camera
 */
export function showChips(element, { events, inactive, armed, until }) {
  const names = node.reachable ? [...new Set(events.map((event) => event.rule))] : [];
  const state = until
    ? `${armed ? "Armed" : "Disarmed"} until ${minute(until)}`
    : !armed && "Disarmed";
  const idle = node.reachable ? inactive : [];
  redraw(element, [names, idle, state], () => [
    ...idle.map((name) => el("span", { class: "chip inactive" }, `Inactive: ${name}`)),
    ...names.map((name) => el("span", { class: "chip firing" }, name)),
    state && el("span", { class: "chip" }, state),
  ]);
}

export class Picture {
  #image = el("img", { alt: "", draggable: "false" });
  #notice = el("div", { class: "absence" });
  #arrived = -Infinity;
  #expiry = 0;
  /** @type {CameraStatus | undefined} */
  #camera;
  element = el("div", { class: "picture" }, this.#image, this.#notice);

  /** @param {Frame} frame */
  async show(frame) {
    const source = `data:image/jpeg;base64,${frame.jpeg}`;
    // Decoded aside, so that the picture never flickers and changes with its overlay.
    const next = el("img", {
      src: source,
      alt: `Live picture of ${frame.camera}`,
      draggable: "false",
    });
    await next.decode();
    this.#image.replaceWith(next);
    this.#image = next;
    this.#arrived = performance.now();
    this.#refresh();
    // A link that has gone dead reports nothing, so the picture has to run out by itself.
    clearTimeout(this.#expiry);
    this.#expiry = setTimeout(() => this.#refresh(), this.#patience + 100);
  }

  get isLive() {
    return this.element.hasAttribute("data-live");
  }

  get #patience() {
    return STALE_MS + (this.#camera?.fps ? 3000 / this.#camera.fps : 0);
  }

  #refresh() {
    if (this.#camera) this.update(this.#camera);
  }

  /** @param {CameraStatus | undefined} camera none once it has left the config */
  update(camera) {
    this.#camera = camera;
    const stale = performance.now() - this.#arrived > this.#patience;
    const reason = camera ? absence(camera) : { title: "No longer in the config" };
    if (reason) this.#arrived = -Infinity;
    const notice = reason ?? (stale ? { title: "Waiting for a picture…" } : undefined);
    set(this.element, { "data-live": !notice, "data-bad": notice?.bad });
    redraw(this.#notice, notice ?? null, () => [
      icon(notice?.bad ? "offline" : "camera"),
      el("strong", {}, notice?.title),
      notice?.detail && el("span", { class: "detail", title: notice.detail }, notice.detail),
      notice?.since && el("span", { class: "since" }, notice.since),
    ]);
  }
}
