// Shows what the node wants its operator to know, until that is dismissed.

import { el, iconButton, redraw } from "./dom.js";
import { moment, sentence } from "./format.js";

/** @type {Set<string>} */
const dismissed = new Set();

/**
 * @param {HTMLElement} element
 * @param {Notice[]} notices
 */
export function showNotices(element, notices) {
  const left = notices.filter((notice) => !dismissed.has(JSON.stringify(notice)));
  /** @param {Notice} notice */
  const row = (notice) =>
    el(
      "div",
      { class: "notice" },
      el("p", {}, sentence(notice.detail)),
      notice.time && el("span", { class: "muted" }, moment(notice.time)),
      iconButton("close", "Dismiss", () => {
        dismissed.add(JSON.stringify(notice));
        showNotices(element, notices);
      }),
    );
  redraw(element, left, () => left.map(row));
}
