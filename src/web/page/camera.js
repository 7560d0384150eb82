// One camera: its picture, what each rule makes of it, and the way into the editor.

import { call, explain, repeat, search, WAIT_SECONDS } from "./api.js";
import { armButton } from "./arming.js";
import { valueCharts } from "./charts.js";
import { dialog, navigate } from "./dialogs.js";
import { el, fill, icon, redraw, say, set, toast } from "./dom.js";
import { Editor } from "./editor.js";
import { recentEvents } from "./events.js";
import { Gauge } from "./gauge.js";
import { node, onStatus } from "./node.js";
import { showNotices } from "./notices.js";
import { showChips, showState } from "./picture.js";
import { Stage } from "./stage.js";
import { RecentValues } from "./traces.js";

const FPS = 8;

/** An edit that goes on under its camera's new name. @type {import("./editor.js").Session | undefined} */
let handedOn;

/** The gauges of a list of rules, which may change. */
class Gauges {
  element = el("div", { class: "gauges" });
  /** @type {Gauge[]} */
  #gauges = [];

  /**
   * @param {import("./gauge.js").Subject[]} rules
   * @param {Reading[]} readings
   * @param {RecentValues} values
   */
  update(rules, readings, values) {
    redraw(this.element, rules.length, () => {
      this.#gauges = rules.map(() => new Gauge());
      return this.#gauges.map((gauge) => gauge.element);
    });
    rules.forEach((rule, index) => {
      const reading = readings.find((it) => it.rule === rule.name);
      this.#gauges[index].update(rule, reading, values.of(rule.name), values.second);
    });
  }
}

/** The panel beside the picture while nothing is being edited. */
class Readings {
  #rules = new Gauges();
  #checks = new Gauges();
  #noRules = el(
    "p",
    { class: "muted padded" },
    "This camera has no rules. Choose Edit to add one.",
  );
  #verdict = el("span");
  #details;
  #accept;
  #health;
  /** The open health event that hides the view. @type {string | undefined} */
  #blindness;

  /** @param {string} camera */
  constructor(camera) {
    const accept = () =>
      call("accept-view", { camera }, { method: "POST" }).then(
        () => toast("The present view becomes the reference."),
        (error) => toast(`The view was not accepted: ${explain(error)}.`),
      );
    const ask = () => {
      if (!this.#blindness) return accept();
      const confirm = () => {
        question.close();
        void accept();
      };
      const question = dialog(
        "Accept a view that shows little?",
        el(
          "p",
          {},
          `The camera is ${this.#blindness}. If this becomes the reference, that is no longer reported.`,
        ),
        el(
          "footer",
          {},
          el("button", { type: "button", onclick: () => question.close() }, "Keep the old view"),
          el("button", { type: "button", onclick: confirm }, "Accept anyway"),
        ),
      );
    };
    const summary = el("summary", {}, el("h2", {}, "Camera health"), this.#verdict);
    this.#details = el("details", {}, summary, this.#checks.element);
    this.#accept = el("button", { type: "button", onclick: ask }, "Accept this view");
    const advice = el("p", { class: "muted" }, "Turned the camera on purpose?");
    this.#health = el(
      "section",
      { class: "card" },
      this.#details,
      el("footer", {}, advice, this.#accept),
    );
    const heading = el("header", {}, el("h2", {}, "Rules"));
    const rules = el("section", { class: "card" }, heading, this.#rules.element, this.#noRules);
    this.element = el("div", { class: "panel" }, rules, this.#health);
  }

  /**
   * @param {CameraStatus} camera
   * @param {Reading[]} readings
   * @param {RecentValues} values
   */
  update(camera, readings, values) {
    const rules = camera.rules.map((rule) => ({ ...rule, totals: camera.crossings[rule.name] }));
    this.#rules.update(rules, readings, values);
    this.#noRules.hidden = camera.rules.length > 0;

    const checks = readings.filter(({ rule }) => camera.rules.every(({ name }) => name !== rule));
    const troubles = checks.filter(({ phase }) => phase === "firing").map(({ rule }) => rule);
    const isKnown = checks.some(({ kind, value }) => kind !== "scene_change" && value !== null);
    const verdict = troubles.join(", ") || (isKnown ? "Good" : "Unknown");
    say(this.#verdict, verdict);
    set(this.#verdict, {
      class: `chip ${troubles.length > 0 ? "firing" : verdict === "Good" ? "good" : ""}`,
    });
    this.#health.hidden = camera.health.length === 0;
    const kinds = checks.filter(({ phase }) => phase !== "quiet").map(({ kind }) => kind);
    this.#blindness = ["covered", "blurred", "dark", "bright"].find((kind) =>
      kinds.some((it) => it === kind),
    );
    this.#accept.disabled = camera.state !== "online";
    const subjects = checks.map(({ rule, kind, threshold }) => ({ name: rule, kind, threshold }));
    if (this.#details.open) this.#checks.update(subjects, checks, values);
  }
}

/**
 * @param {AbortSignal} signal
 * @param {string} name
 */
export function cameraView(signal, name) {
  /** @type {CameraStatus | undefined} */
  let camera;
  /** @type {Editor | undefined} */
  let editor;
  const stage = new Stage(signal, name);
  const readings = new Readings(name);
  const values = new RecentValues(signal, name, showReadings);
  const [state, size] = [el("span"), el("span", { class: "muted size" })];
  const [chips, notices] = [el("div", { class: "chips" }), el("div", { class: "notices" })];
  const side = el("div", { class: "side" }, readings.element);
  const edit = el("button", { type: "button", onclick: startEditing }, icon("edit"), "Edit");
  const settings = el(
    "a",
    {
      class: "button",
      href: `#/setup/camera?${search({ name })}`,
      "aria-label": "Camera settings",
    },
    icon("settings"),
    el("span", { class: "roomy" }, "Camera settings"),
  );
  const gone = el(
    "p",
    { class: "empty card", hidden: true },
    "This node has no camera of that name.",
  );
  const events = el(
    "section",
    { class: "card recent" },
    el(
      "header",
      {},
      el("h2", {}, "Latest events"),
      el("a", { href: `#/events?${search({ camera: name })}` }, "Show all"),
    ),
    recentEvents(signal, name),
  );
  const layout = el("div", { class: "camera-layout" }, stage.element, side, events);

  function showReadings() {
    const live = node.reachable && camera?.state === "online" && stage.isLive;
    const present = (live && stage.frame?.analysis?.readings) || [];
    if (editor) editor.update(live, values);
    else if (camera) readings.update(camera, present, values);
  }

  async function startEditing() {
    edit.disabled = true;
    try {
      const editable = await call("rules", { camera: name }, { signal });
      showEditor({ camera: name, editable });
    } catch (error) {
      if (!signal.aborted) toast(`The rules cannot be edited: ${explain(error)}.`);
    }
    edit.disabled = false;
  }

  /**
   * @param {string} present the camera's name by now
   * @param {import("./editor.js").Session} [next]
   */
  function editorClosed(present, next) {
    if (present === name) return showEditor(next);
    [editor, handedOn] = [undefined, next];
    void navigate(`#/camera?${search({ name: present })}`, true);
  }

  /** @param {import("./editor.js").Session | undefined} session */
  function showEditor(session) {
    editor = session && new Editor(signal, session, stage, editorClosed);
    set(layout, { "data-editing": editor !== undefined });
    fill(side, (editor ?? readings).element);
    values.reload();
    showReadings();
    showPresence();
    (editor?.element ?? edit).focus({ preventScroll: true });
    // On a phone the picture stays at the top from here on, and the forms get all the rest.
    if (editor && side.offsetTop > stage.element.offsetTop) layout.scrollIntoView();
  }

  function showPresence() {
    layout.hidden = !camera && !editor;
    gone.hidden = !layout.hidden;
    edit.hidden = settings.hidden = !camera || editor !== undefined;
  }

  /** The cameras as they were when this one was last among them. @type {CameraStatus[]} */
  let known = [];
  onStatus(signal, ({ cameras }) => {
    const before = JSON.stringify(camera?.rules);
    camera = cameras.find((it) => it.name === name);
    if (camera) known = cameras;
    const source = known.find((it) => it.name === name)?.source_id;
    const renamed = cameras.find(
      (it) => it.source_id === source && known.every((old) => old.name !== it.name),
    );
    if (renamed && !editor)
      return void navigate(`#/camera?${search({ name: renamed.name })}`, true);
    showPresence();
    if (!camera) {
      stage.showGone();
      fill(chips);
      set(fill(state), { class: false });
      return showReadings();
    }
    if (JSON.stringify(camera.rules) !== before) values.reload();
    stage.update(camera);
    showState(state, camera);
    showChips(chips, camera);
    showNotices(notices, camera.notices);
    say(size, camera.size?.join(" × ") ?? "");
    showReadings();
  });

  let cursor = 0;
  repeat(signal, 500 / FPS, async (round) => {
    if (!camera) return;
    const query = { camera: name, fps: FPS, after: cursor, analysis: true, wait: WAIT_SECONDS };
    /** @type {Frames} */
    const answer =
      (await editor?.tryDraft(query, round)) ?? (await call("frames", query, { signal: round }));
    cursor = answer.cursor;
    for (const frame of answer.frames) await stage.show(frame);
    showReadings();
  });

  const back = el("a", { class: "back", href: "#/", "aria-label": "All cameras" }, icon("back"));
  const heading = el(
    "header",
    { class: "heading" },
    back,
    el("h1", {}, name),
    state,
    size,
    chips,
    el("div", { class: "actions" }, armButton(signal, name), settings, edit),
  );
  if (handedOn?.camera === name) showEditor(handedOn);
  handedOn = undefined;
  return el("section", {}, heading, notices, gone, layout, valueCharts(signal, name));
}
