// Every camera at a glance. One request at a time fetches the pictures of those in view.

import { call, repeat, search, WAIT_SECONDS } from "./api.js";
import { armButton } from "./arming.js";
import { hasUnsavedChanges } from "./dialogs.js";
import { el, fill, icon, redraw, say, set } from "./dom.js";
import { plural } from "./format.js";
import { node, onStatus } from "./node.js";
import { showNotices } from "./notices.js";
import { Picture, showChips, showState } from "./picture.js";
import { setupForm } from "./setup-form.js";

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
    set(this.element, {
      "data-firing": node.reachable && camera.events.length > 0,
      "data-inactive": node.reachable && camera.inactive.length > 0,
    });
  }
}

/** @param {CameraStatus[]} cameras */
function summary(cameras) {
  if (!node.reachable || cameras.length === 0) return "";
  /** @param {string} state */
  const count = (state) => cameras.filter((camera) => camera.state === state).length;
  const states = ["online", "stalled", "offline", "connecting", "ended"].filter(count);
  const open = cameras.flatMap((camera) => camera.events).length;
  const events = open > 0 ? `${plural(open, "event")} open` : "no open events";
  const idle = cameras.flatMap((camera) => camera.inactive).length;
  const inactive = idle > 0 ? [`${plural(idle, "rule")} inactive`] : [];
  return [...states.map((state) => `${count(state)} ${state}`), ...inactive, events].join(" · ");
}

/** @param {AbortSignal} signal */
export function overview(signal) {
  /** @type {Card[]} */
  let cards = [];
  const totals = el("p", { class: "muted" });
  const notices = el("div", { class: "notices" });
  const grid = el("div", { class: "camera-grid" });
  const add = el("a", { class: "button", href: "#/setup/camera" }, icon("plus"), "Add a camera");
  const actions = el("div", { class: "actions" }, armButton(signal), add);
  const heading = el(
    "header",
    { class: "heading", hidden: true },
    el("h1", {}, "Cameras"),
    totals,
    actions,
  );
  /** A node without cameras opens on the form for its first. */
  const firstCamera = el("div");
  /** @type {AbortController | undefined} */
  let adding;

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
      return cards.map((card) => card.element);
    });
    grid.dataset.crowd = cards.length <= 1 ? "one" : cards.length <= 6 ? "few" : "many";
    cards.forEach((card, index) => card.update(cameras[index]));
    say(totals, summary(cameras));
    showNotices(notices, nodeNotices);
    if (cameras.length === 0 && !adding) {
      adding = new AbortController();
      fill(firstCamera, setupForm(AbortSignal.any([signal, adding.signal]), "camera", undefined));
    } else if (cameras.length > 0 && adding && !hasUnsavedChanges()) {
      adding.abort();
      adding = undefined;
      fill(firstCamera);
    }
    heading.hidden = cameras.length === 0;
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
    const query = {
      camera: shown.map((card) => card.name),
      fps,
      width,
      after: cursor,
      wait: WAIT_SECONDS,
    };
    /** @type {Frames} */
    const answer = await call("frames", query, { signal: round });
    cursor = answer.cursor;
    const cardOf = (/** @type {Frame} */ frame) => shown.find(({ name }) => name === frame.camera);
    await Promise.all(answer.frames.map((frame) => cardOf(frame)?.picture.show(frame)));
  });

  return el("section", {}, heading, notices, firstCamera, grid);
}
