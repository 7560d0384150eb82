// Talks to the node, and repeats requests for as long as the page can be seen.

const TIMEOUT_MS = 15_000;
const RETRY_MS = 2000;
const SAVE_ATTEMPTS = 5;
/** What a proxy says when the node's answer has not reached it, and the node when it took too long. */
const NO_ANSWER = [408, 502, 503, 504];

/** How long a request for a picture may hold one of the few connections that all windows share. */
export const WAIT_SECONDS = 0.1;

/** @typedef {Record<string, string | number | boolean | string[] | undefined>} Query */
/** @typedef {{method?: string, body?: unknown, signal?: AbortSignal, patience?: number}} Options */

/** The node answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{error: string, rule?: number | null, field?: string | null, cause?: string}} answer
   */
  constructor(status, { error, rule, field, cause }) {
    super(error);
    this.status = status;
    this.rule = rule ?? undefined;
    this.field = field ?? undefined;
    /** The message without its place. */
    this.why = cause ?? error;
  }
}

/**
 * A list repeats its parameter, and what is empty is left out.
 * @param {Query} query
 */
export function search(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value ?? ""].flat().map((item) => [name, String(item)]),
  );
  return new URLSearchParams(pairs.filter(([, value]) => value !== "")).toString();
}

/**
 * @param {string} route
 * @param {Query} [query]
 * @param {Options} [options]
 * @returns {Promise<any>} the route's JSON
 */
export async function call(
  route,
  query = {},
  { method, body, signal, patience = TIMEOUT_MS } = {},
) {
  const timeout = AbortSignal.timeout(patience);
  const response = await fetch(`api/${route}?${search(query)}`, {
    method,
    body: JSON.stringify(body),
    headers: body ? { "content-type": "application/json" } : {},
    signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
  });
  if (response.ok) return response.json();
  const answer = await response.json().catch(() => undefined);
  if (NO_ANSWER.includes(response.status) && (!answer?.error || response.status === 408)) {
    throw new Error(`no answer: ${response.status}`);
  }
  throw new Refusal(response.status, { error: `the answer is ${response.status}`, ...answer });
}

/**
 * Sends a change again while no answer comes. The node makes none twice.
 * @param {string} route
 * @param {Query} query
 * @param {Options} options
 * @param {() => void} unanswered
 * @returns {Promise<any>}
 */
export async function insist(route, query, options, unanswered) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await call(route, query, options);
    } catch (error) {
      if (error instanceof Refusal || attempt === SAVE_ATTEMPTS) throw error;
      unanswered();
      await pause((RETRY_MS * attempt) / 2);
    }
  }
}

/**
 * What to tell the user of a failed call.
 * @param {unknown} error
 */
export function explain(error) {
  return error instanceof Refusal ? error.message : "tilewatch does not answer";
}

/** @param {string} path within the journal's folder */
export function fileUrl(path) {
  return `files/${path.split("/").map(encodeURIComponent).join("/")}`;
}

/** @param {number} milliseconds */
function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/**
 * Runs `step` again and again, one at a time, until `signal` aborts. A hidden page asks for
 * nothing, so it costs the node nothing and holds none of the browser's few connections.
 * @param {AbortSignal} signal
 * @param {number} interval the least milliseconds from one start to the next
 * @param {(signal: AbortSignal) => Promise<unknown>} step
 */
export async function repeat(signal, interval, step) {
  while (!signal.aborted) {
    if (document.hidden) {
      await new Promise((resolve) => {
        document.addEventListener("visibilitychange", resolve, { once: true });
      });
      continue;
    }
    const round = new AbortController();
    const stop = () => round.abort();
    document.addEventListener("visibilitychange", stop, { signal: round.signal });
    signal.addEventListener("abort", stop, { signal: round.signal });
    const rest = pause(interval);
    try {
      await step(round.signal);
    } catch (error) {
      if (!round.signal.aborted) {
        console.warn(error);
        await pause(RETRY_MS);
      }
    }
    stop();
    await rest;
  }
}
