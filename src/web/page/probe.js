// Tells what lies under the pointer: degrees, or the brightness and colour to put in a range.

import { call, repeat, WAIT_SECONDS } from "./api.js";
import { el, place, say, set } from "./dom.js";
import { clamp, number } from "./format.js";

const REFRESH_MS = 200;
/** How soon a new place is asked for. */
const MOVE_MS = 40;
const KEY_STEP = 0.01;

/** @type {Record<string, Corner>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * How far an arrow key moves things: a hundredth of the picture, or five with Shift.
 * @param {KeyboardEvent} event
 * @returns {Corner | undefined}
 */
export function arrowStep(event) {
  if (!Object.hasOwn(ARROWS, event.key)) return undefined;
  event.preventDefault();
  const [[x, y], step] = [ARROWS[event.key], KEY_STEP * (event.shiftKey ? 5 : 1)];
  return [x * step, y * step];
}

/**
 * @param {MouseEvent} event
 * @param {Element} element
 * @returns {Corner}
 */
export function pointerAt({ clientX, clientY }, element) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return [clamp((clientX - left) / width, 0, 1), clamp((clientY - top) / height, 0, 1)];
}

/** @param {[number, number, number]} rgb */
function colour([red, green, blue]) {
  const most = Math.max(red, green, blue);
  const spread = most - Math.min(red, green, blue);
  if (spread < 8) return "";
  const sixths =
    most === red
      ? (green - blue) / spread
      : most === green
        ? 2 + (blue - red) / spread
        : 4 + (red - green) / spread;
  return ` · hue ${Math.round(sixths * 60 + 360) % 360}° · saturation ${Math.round(spread / 2.55)}\u202f%`;
}

/**
 * @param {AbortSignal} signal
 * @param {string} camera
 * @param {HTMLElement} surface
 * @param {() => string | undefined} unit the degrees that the camera's rules use
 * @param {(at: Corner) => string} reason what the rules make of a place
 */
export function probe(signal, camera, surface, unit, reason) {
  const label = el("output");
  const element = el("div", { class: "probe", hidden: true }, label);
  /** @type {Corner | undefined} */
  let at;
  let due = 0;

  /** @param {Corner | undefined} corner */
  const move = (corner) => {
    if (String(corner) === String(at)) return;
    at = corner;
    due = 0;
    element.hidden = !at;
    say(label, "");
    if (at) set(place(element, at), { "data-low": at[1] > 0.8 });
  };
  set(surface, {
    onpointermove: (event) => move(pointerAt(event, surface)),
    onpointerdown: (event) => move(pointerAt(event, surface)),
    onpointerleave: (event) => event.pointerType === "mouse" && move(undefined),
    onblur: () => move(undefined),
    onkeydown: (event) => {
      const step = event.target === surface && arrowStep(event);
      const [x, y] = at ?? [0.5, 0.5];
      if (step) move([clamp(x + step[0], 0, 1), clamp(y + step[1], 0, 1)]);
    },
  });

  repeat(signal, MOVE_MS, async (round) => {
    const asked = at;
    if (!asked || !surface.querySelector("[data-live]")) return say(label, "");
    if (performance.now() < due) return;
    due = performance.now() + REFRESH_MS;
    const query = { camera, x: asked[0], y: asked[1], wait: WAIT_SECONDS };
    /** @type {Pixel | undefined} */
    const pixel = await call("pixel", query, { signal: round }).catch(() => undefined);
    if (at !== asked) return;
    if (!pixel) return say(label, "");
    const { value, celsius, rgb } = pixel;
    const level = rgb ? `Brightness ${value}${colour(rgb)}` : `${value} counts`;
    say(label, (celsius === null ? level : degrees(celsius, unit())) + reason(asked));
    // Beside the pointer, but always within the picture, or it would widen a phone's page.
    const { clientWidth } = surface;
    label.style.maxWidth = `${clientWidth}px`;
    const x = asked[0] * clientWidth;
    const left = clamp(x + 12, 0, Math.max(0, clientWidth - label.offsetWidth));
    label.style.setProperty("--x", `${left - x}px`);
  });
  return element;
}

/**
 * @param {number} celsius
 * @param {string | undefined} unit
 */
export function degrees(celsius, unit) {
  const value = unit === "°F" ? celsius * 1.8 + 32 : celsius;
  return `${number(Math.round(value * 10) / 10)}\u202f${unit ?? "°C"}`;
}
