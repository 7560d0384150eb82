// Builds elements. Strings only ever become text, so no name can turn into markup.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */
/** @typedef {Node | string | false | null | undefined} Child */

const TOAST_MS = 5000;

const ICONS = {
  back: "M15 5l-7 7 7 7",
  calendar: "M4 6h16v14H4zM4 10h16M8 3v4M16 3v4",
  check: "M5 13l4 4L19 7",
  close: "M6 6l12 12M18 6L6 18",
  edit: "M4 20l1-4L16 5l3 3L8 19l-4 1zM14 7l3 3",
  offline:
    "M3 3l18 18M9 6h5a2 2 0 0 1 2 2v2l5-3v10M16 16a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V8a2 2 0 0 1 2-2",
  camera: "M5 6h9a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V8a2 2 0 0 1 2-2zM16 10l5-3v10l-5-3",
  play: "M8 5l11 7-11 7z",
  plus: "M12 5v14M5 12h14",
  remove: "M5 7h14M10 7V4h4v3M7 7l1 13h8l1-13",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l5 5",
  settings: "M4 7h10M18 7h2M4 17h2M10 17h10M16 4v6M8 14v6",
  swap: "M4 8h15l-4-4M20 16H5l4 4",
};

/**
 * Functions become listeners: `onclick` listens for `click`. False or undefined removes.
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value === false || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

/**
 * Replaces the children, leaving out those that are false or absent.
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  return fill(set(document.createElement(tag), attributes), ...children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(set(element, attributes), ...children);
}

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const path = svg("path", { d: ICONS[name] });
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, path);
}

/**
 * @param {keyof typeof ICONS} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function iconButton(name, label, onclick) {
  const attributes = { type: "button", class: "quiet", "aria-label": label, title: label, onclick };
  return el("button", attributes, icon(name));
}

/**
 * Leaves equal text alone, so that a selection survives and screen readers stay silent.
 * @param {Element} element
 * @param {string} text
 */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Rebuilds the children only when `data` has changed, which keeps the focus where it is.
 * @param {Element} element
 * @param {unknown} data
 * @param {() => Child[]} build
 */
export function redraw(element, data, build) {
  const key = JSON.stringify(data);
  if (drawnFrom.get(element) === key) return;
  drawnFrom.set(element, key);
  fill(element, ...build());
}

/**
 * Puts an element at a place given in shares of its parent.
 * @template {HTMLElement} E
 * @param {E} element
 * @param {number[]} place x, y, and perhaps width and height
 */
export function place(element, place) {
  const sides = ["left", "top", "width", "height"];
  place.forEach((share, index) => element.style.setProperty(sides[index], `${share * 100}%`));
  return element;
}

/**
 * @param {string} label
 * @param {Child[]} controls
 */
export function field(label, ...controls) {
  return el("label", { class: "field" }, el("span", {}, label), ...controls);
}

/**
 * @param {[value: string, label: string][]} options
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function select(options, chosen, choose) {
  const items = options.map(([value, label]) => new Option(label, value, false, value === chosen));
  const element = el("select", {}, ...items);
  element.addEventListener("change", () => choose(element.value));
  return element;
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  const element = byId("toast");
  say(element, text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => say(element, ""), Math.max(TOAST_MS, text.length * 80));
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Follows a pointer from its press until it is released.
 * @param {PointerEvent} press
 * @param {(event: PointerEvent) => void} move
 * @param {() => void} [release]
 */
export function drag(press, move, release) {
  const done = new AbortController();
  const options = { signal: done.signal };
  addEventListener(
    "pointermove",
    (event) => event.pointerId === press.pointerId && move(event),
    options,
  );
  const end = () => {
    done.abort();
    release?.();
  };
  addEventListener("pointerup", end, options);
  addEventListener("pointercancel", end, options);
}
