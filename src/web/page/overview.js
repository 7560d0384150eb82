// Every camera at a glance. One request at a time fetches the pictures of those in view.

import { call, repeat, search } from "./api.js";
import { armButton } from "./arming.js";
import { el, redraw, say, set } from "./dom.js";
import { plural } from "./format.js";
import { node, onStatus } from "./node.js";
import { showNotices } from "./notices.js";
import { Picture, showChips, showState } from "./picture.js";

const FASTEST_FPS = 5;
/** Shared between the cameras in view, though each gets at least one a second. */
const PICTURES_A_SECOND = 12;

class Card {
  picture = new Picture();
  inView = false;
  #state = el("span");
  #chips = el("div", { class: "chips" });

  /** @param {string} name */
  constructor(name) {
    const caption = el("div", { class: "caption" }, el("h2", { title: name }, name), this.#state);
    const link = { class: "card camera-card", href: `#/camera?${search({ name })}` };
    this.name = name;
    this.element = el("a", link, this.picture.element, this.#chips, caption);
  }

  /** @param {CameraStatus} camera */
  update(camera) {
    this.picture.update(camera);
    showState(this.#state, camera);
    showChips(this.#chips, camera);
    set(this.element, { "data-firing": node.reachable && camera.events.length > 0 });
  }
}

/** @param {CameraStatus[]} cameras */
function summary(cameras) {
  if (!node.reachable || cameras.length === 0) return "";
  /** @param {string} state */
  const count = (state) => cameras.filter((camera) => camera.state === state).length;
  const states = ["online", "offline", "connecting", "ended"].filter(count);
  const open = cameras.flatMap((camera) => camera.events).length;
  const events = open > 0 ? `${plural(open, "event")} open` : "no open events";
  return [...states.map((state) => `${count(state)} ${state}`), events].join(" · ");
}

function noCameras() {
  return el(
    "div",
    { class: "empty card" },
    el("h2", {}, "No cameras yet"),
    el("p", { class: "muted" }, "Add one to the config file, then reload tilewatch."),
    el("pre", {}, '[[camera]]\nname = "gate"\nsource = "rtsp://gate.example/stream1"'),
  );
}

/** @param {AbortSignal} signal */
export function overview(signal) {
  /** @type {Card[]} */
  let cards = [];
  const totals = el("p", { class: "muted" });
  const notices = el("div", { class: "notices" });
  const grid = el("div", { class: "camera-grid" });

  const viewport = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      const card = cards.find(({ element }) => element === target);
      if (card) card.inView = isIntersecting;
    }
  });
  signal.addEventListener("abort", () => viewport.disconnect());

  onStatus(signal, ({ cameras, notices: nodeNotices }) => {
    const names = cameras.map((camera) => camera.name);
    redraw(grid, names, () => {
      viewport.disconnect();
      cards = names.map((name) => cards.find((card) => card.name === name) ?? new Card(name));
      cards.forEach((card) => viewport.observe(card.element));
      return cards.length > 0 ? cards.map((card) => card.element) : [noCameras()];
    });
    grid.dataset.crowd = cards.length <= 1 ? "one" : cards.length <= 6 ? "few" : "many";
    cards.forEach((card, index) => card.update(cameras[index]));
    say(totals, summary(cameras));
    showNotices(notices, nodeNotices);
  });

  let cursor = 0;
  let due = 0;
  repeat(signal, 1000 / FASTEST_FPS, async (round) => {
    const shown = cards.filter((card) => card.inView);
    if (shown.length === 0 || performance.now() < due) return;
    const fps = Math.min(FASTEST_FPS, Math.ceil(PICTURES_A_SECOND / shown.length));
    // Twice as often as pictures are taken, so that none waits long.
    due = performance.now() + 500 / fps;
    const width = Math.ceil(shown[0].element.clientWidth * Math.min(devicePixelRatio, 2));
    const query = { camera: shown.map((card) => card.name), fps, width, after: cursor };
    /** @type {Frames} */
    const answer = await call("frames", query, { signal: round });
    cursor = answer.cursor;
    const cardOf = (/** @type {Frame} */ frame) => shown.find(({ name }) => name === frame.camera);
    await Promise.all(answer.frames.map((frame) => cardOf(frame)?.picture.show(frame)));
  });

  const heading = el(
    "header",
    { class: "heading" },
    el("h1", {}, "Cameras"),
    totals,
    armButton(signal),
  );
  return el("section", {}, heading, notices, grid);
}
