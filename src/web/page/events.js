// Past events, newest first: the filtered timeline, and the short list under a camera.

import { call, explain, search } from "./api.js";
import { el, field, redraw, say, select, set, toast } from "./dom.js";
import { eventRow, showEvent } from "./event.js";
import { day, isCount, words } from "./format.js";
import { node, onEvents, onStatus } from "./node.js";
import { readTime, timeField } from "./time-field.js";
import { timeline } from "./timeline.js";

const PAGE = 50;
const MOST = 1000;
const RECENT = 4;
/** The journal may write an event this long after the node has told of it. */
const SETTLE_MS = 1500;

/** @type {[hours: string, label: string][]} */
const PERIODS = [
  ["", "Any time"],
  ["1", "Last hour"],
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
  ["custom", "From … to …"],
];

/**
 * Fetches events now and whenever there are new ones.
 * @param {AbortSignal} signal
 * @param {() => import("./api.js").Query} query
 * @param {(events: PastEvent[], more: boolean) => void} show
 * @param {HTMLElement} problem
 * @returns {() => void} fetches at once
 */
function follow(signal, query, show, problem) {
  let [turn, again] = [0, 0];
  const load = async () => {
    const mine = ++turn;
    try {
      /** @type {{events: PastEvent[], next: number | null}} */
      const { events, next } = await call("events", query(), { signal });
      if (mine !== turn) return;
      say(problem, "");
      show(events, next !== null);
    } catch (error) {
      if (mine !== turn || signal.aborted) return;
      say(problem, `The events cannot be shown: ${explain(error)}.`);
      loadLater();
    }
  };
  const loadLater = () => {
    clearTimeout(again);
    again = setTimeout(load, SETTLE_MS);
  };
  onEvents(signal, () => {
    load();
    loadLater();
  });
  load();
  return load;
}

/**
 * Keeps the rows that have not changed, and with them their pictures and the focus.
 * @param {HTMLElement} list
 * @param {[key: string, build: () => HTMLElement][]} rows
 */
function showRows(list, rows) {
  const before = new Map([...list.children].map((row) => [row.getAttribute("data-key"), row]));
  const keys = new Set(rows.map(([key]) => key));
  before.forEach((row, key) => keys.has(key ?? "") || row.remove());
  rows.forEach(([key, build], index) => {
    const row = before.get(key) ?? set(build(), { "data-key": key });
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
  });
}

/** @param {PastEvent} event */
const keyOf = ({ sequence, start, end }) => `${end ? "ended" : "open"} ${sequence} ${start.id}`;

/**
 * @param {AbortSignal} signal
 * @param {string} camera
 */
export function recentEvents(signal, camera) {
  const list = el("ul", { class: "events" });
  const none = el("p", { class: "muted padded", hidden: true }, "Nothing has happened yet.");
  const problem = el("p", { class: "error padded" });
  /** @param {PastEvent[]} events */
  const show = (events) => {
    none.hidden = events.length > 0;
    showRows(
      list,
      events.map((event) => [keyOf(event), () => eventRow(event, false)]),
    );
  };
  follow(signal, () => ({ camera, limit: RECENT }), show, problem);
  return el("div", {}, problem, list, none);
}

/**
 * A menu of `names` and of the one chosen, which may have left the config since.
 * @param {string} all
 * @param {string[]} names
 * @param {string} chosen
 * @param {(name: string) => void} choose
 */
function nameMenu(all, names, chosen, choose) {
  const known = [...new Set([...names, chosen])].filter(Boolean);
  /** @type {[string, string][]} */
  const options = known.map((name) => [name, name === "scene_change" ? words(name) : name]);
  return select([["", all], ...options], chosen, choose);
}

/**
 * @param {AbortSignal} signal
 * @param {URLSearchParams} parameters the filter, which stays in the address
 */
export function eventsView(signal, parameters) {
  const read = (/** @type {string} */ name) => parameters.get(name) ?? "";
  const filter = {
    camera: read("camera"),
    rule: read("rule"),
    label: read("label"),
    hours: read("hours") || (read("from") || read("to") ? "custom" : ""),
    from: read("from"),
    to: read("to"),
  };
  let limit = PAGE;

  const [cameraMenu, ruleMenu, labelMenu] = [el("div"), el("div"), el("div")];
  const from = timeField("From", filter.from, (text) => change({ from: text }));
  const to = timeField("To", filter.to, (text) => change({ to: text }));
  /** Also of what has left the config. */
  let known = /** @type {Record<string, string[]>} */ ({ cameras: [], rules: [], labels: [] });
  const period = field(
    "Time",
    select(PERIODS, filter.hours, (hours) => change({ hours })),
  );
  const source = el("p", { class: "muted" });
  const problem = el("p", { class: "error", role: "alert" });
  const lanes = el("div");
  const list = el("ul", { class: "events card" });
  const none = el("p", { class: "empty card muted", hidden: true });
  const older = el("button", { type: "button", class: "older", hidden: true }, "Show older events");
  const cut = el("p", { class: "muted older", hidden: true }, "Choose a time to see older events.");

  function span() {
    if (filter.hours === "custom") return [readTime(filter.from)?.[0], readTime(filter.to)?.[1]];
    return [
      Number(filter.hours) ? new Date(Date.now() - Number(filter.hours) * 3_600_000) : undefined,
    ];
  }

  function query() {
    const [since, until] = span().map((time) => time?.toISOString());
    const { camera, rule, label } = filter;
    return { camera, rule, label, since, until, spanning: true, limit };
  }

  /**
   * @param {PastEvent[]} found
   * @param {boolean} hasMore
   */
  function show(found, hasMore) {
    const [since, until] = span();
    const isBackwards = since && until && since >= until;
    const [events, more] = isBackwards ? [[], false] : [found, hasMore];
    /** @type {Parameters<typeof showRows>[1]} */
    const rows = [];
    for (const event of events) {
      const date = event.start.time && day(event.start.time);
      if (date && !rows.some(([key]) => key === date))
        rows.push([date, () => el("li", { class: "day" }, date)]);
      rows.push([keyOf(event), () => eventRow(event, true)]);
    }
    showRows(list, rows);
    // Before the oldest event of a list that was cut short, there is no quiet to be shown.
    redraw(lanes, [rows.map(([key]) => key), filter], () => [
      timeline(events, more ? undefined : since, until),
    ]);
    const empty = search(filter) ? "No events match." : "Nothing has happened yet.";
    say(none, isBackwards ? "From is later than To." : empty);
    [list.hidden, none.hidden] = [events.length === 0, events.length > 0];
    [older.hidden, cut.hidden] = [!more || limit === MOST, !more || limit < MOST];
  }

  function showMenus() {
    const cameras = node.status?.cameras ?? [];
    const names = [...cameras.map(({ name }) => name), ...known.cameras];
    const chosen = cameras.filter(({ name }) => [name, ""].includes(filter.camera));
    const rules = [
      ...chosen.flatMap((it) => it.rules.map(({ name }) => name)),
      "scene_change",
      ...chosen.flatMap((it) => it.health),
      ...known.rules,
    ];
    redraw(cameraMenu, names, () => [
      field(
        "Camera",
        nameMenu("All cameras", names, filter.camera, (camera) => change({ camera })),
      ),
    ]);
    redraw(ruleMenu, rules, () => [
      field(
        "Rule",
        nameMenu("All rules", rules, filter.rule, (rule) => change({ rule })),
      ),
    ]);
    const tracking = chosen.flatMap((it) => it.rules).filter(({ kind }) => isCount(kind));
    const labels = [...tracking.flatMap((rule) => rule.labels ?? "motion"), ...known.labels];
    labelMenu.hidden = labels.length === 0 && !filter.label;
    redraw(labelMenu, labels, () => [
      field(
        "Label",
        nameMenu("All labels", labels, filter.label, (label) => change({ label })),
      ),
    ]);
    from.hidden = to.hidden = filter.hours !== "custom";
  }

  /** @param {Partial<typeof filter>} part */
  function change(part) {
    Object.assign(filter, part);
    const shown = filter.hours === "custom" ? filter : { ...filter, from: "", to: "" };
    history.replaceState(null, "", `#/events?${search(shown)}`);
    limit = PAGE;
    showMenus();
    load();
  }

  // The link in an alert.
  if (read("id")) {
    call("events", { id: read("id"), limit: 1 }, { signal }).then(
      ({ events }) => (events[0] ? showEvent(events[0]) : toast("That event is no longer kept.")),
      (error) => signal.aborted || toast(`That event cannot be shown: ${explain(error)}.`),
    );
  }

  const load = follow(signal, query, show, problem);
  const loadNames = () =>
    call("names", {}, { signal }).then((names) => {
      known = names;
      showMenus();
    }, console.warn);
  onEvents(signal, loadNames);
  loadNames();
  older.addEventListener("click", () => {
    limit = Math.min(MOST, limit * 2);
    load();
  });
  onStatus(signal, ({ journal }) => {
    say(
      source,
      journal
        ? ""
        : "The latest of this run only. Turn on the journal under Setup to keep events, with snapshots and clips.",
    );
    showMenus();
  });

  const heading = el("header", { class: "heading" }, el("h1", {}, "Events"), source);
  const filters = el(
    "div",
    { class: "filters" },
    cameraMenu,
    ruleMenu,
    labelMenu,
    period,
    from,
    to,
  );
  return el(
    "section",
    { class: "events-view" },
    heading,
    filters,
    problem,
    lanes,
    list,
    none,
    older,
    cut,
  );
}
