// The node's status, kept fresh for all views. It is polled: a browser has six connections for all
// its windows, and a stream would hold one for good.

import { call, Refusal, repeat } from "./api.js";
import { hasUnsavedChanges } from "./dialogs.js";

const POLL_MS = 1000;
/** After this long without an answer, what the node last said is no longer shown as true. */
const SILENCE_MS = 2500;

/** @type {{status: Status | undefined, reachable: boolean, signedOut: boolean}} */
export const node = { status: undefined, reachable: true, signedOut: false };

const changes = new EventTarget();
let asked = 0;
let shown = 0;

/**
 * Calls `listener` now if the status is known, and after each refresh.
 * @param {AbortSignal} signal
 * @param {(status: Status) => void} listener
 */
export function onStatus(signal, listener) {
  const tell = () => node.status && listener(node.status);
  changes.addEventListener("status", tell, { signal });
  tell();
}

/**
 * Calls `listener` after each refresh, until `element` has left the page.
 * @param {Element} element
 * @param {() => unknown} listener
 */
export function whileShown(element, listener) {
  const gone = new AbortController();
  const tell = () => (element.isConnected ? listener() : gone.abort());
  changes.addEventListener("status", tell, { signal: gone.signal });
}

/**
 * Calls `listener` when an event starts or ends, or when some may have been missed.
 * @param {AbortSignal} signal
 * @param {() => void} listener
 */
export function onEvents(signal, listener) {
  changes.addEventListener("events", listener, { signal });
}

/**
 * @param {AbortSignal} signal
 * @param {() => void} told after each attempt, also when no status has ever come
 */
export function followNode(signal, told) {
  changes.addEventListener("status", told, { signal });
  repeat(signal, POLL_MS, refresh);
}

/** @param {Status | undefined} status */
function take(status) {
  const isNews = !node.reachable || status?.event_records !== node.status?.event_records;
  const hasEvents = status && node.status && isNews;
  node.reachable = status !== undefined;
  node.status = status ?? node.status;
  changes.dispatchEvent(new Event("status"));
  if (hasEvents) changes.dispatchEvent(new Event("events"));
}

export async function refresh() {
  const turn = ++asked;
  const silence = setTimeout(() => turn > shown && take(undefined), SILENCE_MS);
  /** @type {Status | undefined} */
  let status;
  try {
    status = await call("status");
    node.signedOut = false;
  } catch (error) {
    node.signedOut = error instanceof Refusal && error.status === 403;
    // The page's address now leads to the sign-in form.
    if (node.signedOut && !hasUnsavedChanges()) location.reload();
  }
  clearTimeout(silence);
  if (turn < shown) return;
  shown = turn;
  take(status);
}
