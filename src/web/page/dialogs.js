// Modal dialogs and questions. While one is open the history has an entry for it, so Back closes it.

import { el, fill, iconButton } from "./dom.js";

/** Resolves when the step back that drops the entry has been taken. @type {Promise<void> | undefined} */
let steppingBack;

const openDialogs = () => [...document.querySelectorAll("dialog")].filter(({ open }) => open);

function matchHistory() {
  const isOpen = openDialogs().length > 0;
  if (steppingBack || isOpen === (history.state === "dialog")) return;
  if (isOpen) return history.pushState("dialog", "");
  steppingBack = new Promise((resolve) => {
    const arrived = () => {
      steppingBack = undefined;
      matchHistory();
      resolve();
    };
    addEventListener("popstate", arrived, { once: true });
  });
  history.back();
}

history.replaceState(null, "");
addEventListener("popstate", () => {
  if (steppingBack) return;
  if (history.state !== "dialog") openDialogs().at(-1)?.close();
  matchHistory();
});

/**
 * Goes to another view, once the history is done with a dialog that has just closed.
 * @param {string} hash
 * @param {boolean} [replace] whether Back is to skip the present view
 */
export async function navigate(hash, replace) {
  await steppingBack;
  if (replace) location.replace(hash);
  else location.hash = hash;
}

/**
 * Shows a modal dialog, which is removed when it closes.
 * @param {string} title
 * @param {import("./dom.js").Child[]} content
 */
export function dialog(title, ...content) {
  const element = el("dialog", { "aria-label": title });
  const close = iconButton("close", "Close", () => element.close());
  fill(element, el("div", {}, el("header", {}, el("h2", {}, title), close), ...content));
  element.addEventListener("close", () => {
    element.remove();
    matchHistory();
  });
  element.addEventListener("click", (event) => event.target === element && element.close());
  document.body.append(element);
  element.showModal();
  matchHistory();
  return element;
}

/**
 * @template {string} Choice
 * @param {string} title
 * @param {string} text
 * @param {[choice: Choice, label: string, style?: string][]} choices
 * @returns {Promise<Choice | undefined>} nothing if it is closed without an answer
 */
export function ask(title, text, choices) {
  return new Promise((resolve) => {
    /** @type {Choice | undefined} */
    let answer;
    const buttons = choices.map(([choice, label, style]) => {
      const onclick = () => {
        answer = choice;
        question.close();
      };
      return el("button", { type: "button", class: style, onclick }, label);
    });
    const question = dialog(title, el("p", {}, text), el("footer", {}, ...buttons));
    question.classList.add("question");
    question.addEventListener("close", () => resolve(answer));
  });
}

/**
 * Has the browser and the page ask before they leave, while there is something to lose.
 * @param {AbortSignal} signal
 * @param {() => boolean} isDirty
 */
export function guardChanges(signal, isDirty) {
  const object = (/** @type {Event} */ event) => isDirty() && event.preventDefault();
  addEventListener("beforeunload", object, { signal });
  addEventListener("leave", object, { signal });
}

export function hasUnsavedChanges() {
  return !dispatchEvent(new Event("leave", { cancelable: true }));
}
