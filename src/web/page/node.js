// The node's status, kept fresh for all views by polling and by the stream of records.

import { call, Refusal, repeat } from "./api.js";

const POLL_MS = 2000;
/** A burst of records makes one request. */
const SETTLE_MS = 150;
/** Two heartbeats are missing, so the link is dead. */
const SILENCE_MS = 35_000;

/** @type {{status: Status | undefined, reachable: boolean}} */
export const node = { status: undefined, reachable: true };

const changes = new EventTarget();
let asked = 0;
let shown = 0;
let settling = false;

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
  repeat(signal, POLL_MS, followRecords);
}

async function refresh() {
  const turn = ++asked;
  /** @type {Status | undefined} */
  let status;
  try {
    status = await call("status");
  } catch (error) {
    // The token has changed, and the page's address now leads to the sign-in form.
    if (error instanceof Refusal && error.status === 403) location.reload();
  }
  if (turn < shown) return;
  shown = turn;
  node.reachable = status !== undefined;
  node.status = status ?? node.status;
  changes.dispatchEvent(new Event("status"));
}

/** @param {AbortSignal} signal */
async function followRecords(signal) {
  const response = await fetch("api/records?type=event&type=camera&type=notice", { signal });
  if (!response.ok || !response.body) return;
  changes.dispatchEvent(new Event("events"));
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  const read = () => {
    const silence = setTimeout(() => reader.cancel(), SILENCE_MS);
    return reader.read().finally(() => clearTimeout(silence));
  };
  for (let part = await read(); !part.done; part = await read()) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop() ?? "";
    const types = lines.map((line) => JSON.parse(line).type);
    if (types.includes("event")) changes.dispatchEvent(new Event("events"));
    if (settling || types.every((type) => type === "heartbeat")) continue;
    settling = true;
    setTimeout(() => {
      settling = false;
      refresh();
    }, SETTLE_MS);
  }
}
