// Edits a camera's shapes and rules as a draft, and tries it on the live picture. The draft is given
// up only when it is saved, or when the user says so.

import { call, explain, Refusal } from "./api.js";
import { ask, guardChanges } from "./dialogs.js";
import { el, say, toast } from "./dom.js";
import { canonical, merge } from "./draft.js";
import { DraftSaver, showToml } from "./draft-saver.js";
import { sentence } from "./format.js";
import { node, refresh } from "./node.js";
import { RuleList } from "./rule-list.js";
import { ShapeList } from "./shape-list.js";
import { Sketch } from "./sketch.js";

const [NOT_FOUND, CONFLICT] = [404, 409];

/** Tells this page's previews from those of others. */
const PREVIEW_ID = crypto.getRandomValues(new Uint32Array(1))[0];

/**
 * What an editor starts from, and what it hands on when it closes.
 * @typedef {{camera: string, editable: Editable, draft?: Draft}} Session
 */

export class Editor {
  #camera;
  #editable;
  #draft;
  #sketch;
  #shapes;
  #rules;
  #saver;
  #closed;
  #work = el("div", { class: "panel" });
  #message = el("p", { role: "status" });
  #error = el("p", { class: "error", role: "alert" });
  #save = el("button", { type: "button", class: "primary", onclick: () => this.#write() }, "Save");
  #cancel = el("button", { type: "button", onclick: () => this.#giveUp() }, "Cancel");
  #closing = new AbortController();
  /** The last draft that the node refused, and why. @type {{draft: string, why: Refusal} | undefined} */
  #refused;
  /** @type {string[]} */
  #warnings = [];
  #saveError = "";
  /** What is going on while nothing can be changed. */
  #busy = "";
  /** The other cameras at the start, none of which this one can have become. */
  #others;
  /** The new name that the user was last asked about. */
  #offered = "";

  /**
   * @param {AbortSignal} signal
   * @param {Session} session
   * @param {import("./stage.js").Stage} stage
   * @param {(camera: string, next?: Session) => void} closed
   */
  constructor(signal, { camera, editable, draft }, stage, closed) {
    this.#camera = camera;
    this.#editable = editable;
    this.#closed = closed;
    this.#draft = draft ?? structuredClone(editable.draft);
    this.#saver = new DraftSaver(camera, editable);
    this.#others = node.status?.cameras.filter(({ name }) => name !== camera) ?? [];
    this.#sketch = new Sketch(this.#draft, () => this.#changed());
    this.#rules = new RuleList(this.#draft, editable, {
      stage,
      selectedZone: () => this.#draft.zones.find((it) => it === this.#sketch.selected)?.name,
      changed: () => this.#changed(),
    });
    this.#shapes = new ShapeList(this.#draft, this.#sketch, {
      changed: () => this.#rules.render(),
      watch: (zone) => this.#rules.add("motion", zone),
      count: (line) => this.#rules.add("crossing", undefined, line),
    });
    this.#work.append(this.#shapes.element, this.#rules.element);
    const words = el("div", {}, this.#error, this.#message);
    this.element = el(
      "div",
      { class: "panel editor", tabindex: -1, role: "group", "aria-label": "Editor" },
      this.#work,
      el("div", { class: "card save-bar" }, words, this.#cancel, this.#save),
    );
    if (editable.read_only) say(this.#save, "Show TOML");
    stage.surface.append(this.#sketch.element);
    guardChanges(AbortSignal.any([signal, this.#closing.signal]), () => this.#dirty);
    signal.addEventListener("abort", () => this.#closing.abort());
    this.#rules.render();
  }

  get #dirty() {
    const isUnderWay = this.#sketch.drawing?.corners.length || this.#shapes.problem;
    const differs = canonical(this.#draft) !== canonical(this.#editable.draft);
    return differs || Boolean(isUnderWay) || this.#saver.isUnsure;
  }

  /**
   * Fetches the next frame as the draft's rules see it.
   * @param {import("./api.js").Query} query
   * @param {AbortSignal} signal
   * @returns {Promise<Frames | undefined>} nothing while the draft cannot be tried
   */
  async tryDraft(query, signal) {
    const draft = structuredClone(this.#draft);
    if (canonical(draft) === this.#refused?.draft) return undefined;
    const take = this.#rules.expectReadings(draft);
    try {
      const options = { method: "POST", body: draft, signal };
      /** @type {Frames} */
      const answer = await call("trial", { ...query, id: PREVIEW_ID }, options);
      const analysis = answer.frames[0]?.analysis;
      if (analysis) {
        this.#warnings = answer.warnings ?? [];
        take(analysis.readings);
      }
      return answer;
    } catch (error) {
      if (!(error instanceof Refusal) || [403, NOT_FOUND].includes(error.status)) throw error;
      if (error.status < 500) this.#refused = { draft: canonical(draft), why: error };
      else this.#warnings = [error.message];
      take([]);
      return undefined;
    }
  }

  /**
   * @param {boolean} live whether the camera delivers frames
   * @param {import("./traces.js").RecentValues} values
   */
  update(live, values) {
    this.#rules.update(live, values);
    this.#show();
    const name = this.#presentName();
    if (name && name !== this.#camera && name !== this.#offered && !this.#busy) {
      void this.#follow(name);
    }
  }

  /** What the node now calls this camera, which it knows by its source. Nothing if it is gone. */
  #presentName() {
    const cameras = node.status?.cameras ?? [];
    const isOther = (/** @type {CameraStatus} */ { name, source_id: id }) =>
      this.#others.some((it) => it.name === name && it.source_id === id);
    const candidates = cameras.filter((camera) => !isOther(camera));
    const alike = candidates.filter((camera) => camera.source_id === this.#editable.source_id);
    const named = (/** @type {CameraStatus[]} */ all) => all.find((it) => it.name === this.#camera);
    const newcomers = cameras.filter(({ name }) => this.#others.every((it) => it.name !== name));
    const only = newcomers.length === 1 ? newcomers[0] : undefined;
    return (named(alike) ?? alike[0] ?? named(cameras) ?? only)?.name;
  }

  /** @param {string} name */
  async #follow(name) {
    this.#offered = name;
    const text = `The config file was changed, and this camera seems to be called ${name} now. Your changes are not saved yet.`;
    const choice = !this.#dirty
      ? "follow"
      : await ask("The camera has a new name", text, [
          ["discard", "Discard my changes", "danger"],
          ["follow", "Keep my changes", "primary"],
        ]);
    if (choice === "discard") this.#close(name);
    if (choice === "follow") {
      this.#close(name, {
        camera: name,
        editable: this.#editable,
        draft: await this.#wholeDraft(),
      });
    }
  }

  /** With the shape that is being drawn, if that has enough corners. */
  async #wholeDraft() {
    await this.#shapes.stopDrawing();
    return this.#draft;
  }

  /**
   * @param {string} camera
   * @param {Session} [next]
   */
  #close(camera, next) {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort();
    this.#sketch.element.remove();
    this.#closed(camera, next);
  }

  #changed() {
    this.#saveError = "";
    this.#shapes.update();
    this.#rules.refresh();
    this.#show();
  }

  #show() {
    const refusal = canonical(this.#draft) === this.#refused?.draft ? this.#refused.why : undefined;
    const marked = this.#rules.mark(refusal);
    const fault = this.#shapes.problem || marked;
    const gone =
      this.#presentName() === undefined &&
      "This camera has left the config. Your changes stay here in case it returns.";
    const problem = this.#saveError || fault || gone || this.#warnings.join(". ");
    const { read_only: readOnly } = this.#editable;
    const state = readOnly
      ? `${sentence(readOnly)}, so changes have to be pasted.`
      : this.#dirty
        ? "Showing your changes. They raise no events until saved."
        : "No changes yet.";
    say(this.#error, this.#busy ? "" : sentence(problem));
    say(this.#message, this.#busy || (problem ? "" : state));
    this.#save.disabled = !this.#dirty || fault !== "" || this.#busy !== "";
    this.#cancel.disabled = this.#work.inert = this.#sketch.element.inert = this.#busy !== "";
  }

  /** @param {string} text */
  #setBusy(text) {
    this.#busy = text;
    this.#show();
  }

  async #giveUp() {
    const text = this.#saver.isUnsure
      ? "It is not known whether your last save was made. Whatever is not saved will be lost."
      : "What you have drawn and changed is not saved.";
    const choice = !this.#dirty
      ? "discard"
      : await ask("Discard your changes?", text, [
          ["discard", "Discard", "danger"],
          ["stay", "Keep editing", "primary"],
        ]);
    if (choice === "discard") this.#close(this.#camera);
  }

  /** Whether the save can go on. */
  async #settleDrawing() {
    if (!this.#sketch.drawing?.corners.length) return true;
    /** @type {[string, string, string?][]} */
    const choices = [
      ["drop", "Save without it"],
      ["stay", "Go on drawing"],
    ];
    if (this.#sketch.canClose) choices.push(["close", "Close it and save", "primary"]);
    const choice = await ask("A shape is not closed", "You have begun to draw a shape.", choices);
    if (choice === "drop") this.#sketch.cancel();
    if (choice === "close") await this.#shapes.stopDrawing();
    return choice === "drop" || choice === "close";
  }

  async #write() {
    if (!(await this.#settleDrawing())) return;
    this.#setBusy("Saving…");
    try {
      const findOut = () => this.#setBusy("No answer came. Finding out whether it is saved…");
      const answer = await this.#saver.save(this.#draft, findOut);
      if (!answer.saved) return showToml(answer);
      await refresh();
      this.#close(answer.applied ? answer.camera : this.#camera);
      toast(answer.applied ? "Saved and applied." : `Saved, but not applied: ${answer.reason}.`);
    } catch (error) {
      if (!(error instanceof Refusal)) {
        this.#saveError =
          "No answer came, so it is not known whether this is saved. Save again to find out.";
        return;
      }
      if (error.rule !== undefined) this.#refused = { draft: canonical(this.#draft), why: error };
      else this.#saveError = `Not saved: ${explain(error)}.`;
      if ([NOT_FOUND, CONFLICT].includes(error.status)) await this.#resolveConflict();
    } finally {
      this.#setBusy("");
    }
  }

  async #resolveConflict() {
    await refresh();
    const name = this.#presentName();
    if (name !== this.#camera) return name && this.#follow(name);
    /** @type {Editable | undefined} */
    const editable = await call("rules", { camera: name }).catch(() => undefined);
    if (!editable) return;
    const isSame = canonical(editable.draft) === canonical(this.#editable.draft);
    const what = isSame
      ? "The cameras were changed in the config file meanwhile. Check that the picture is still that of the camera you meant."
      : "This camera's zones or rules were changed in the config file meanwhile.";
    const text = `${what} You can put your changes on top of the file's, look them over, and save again.`;
    const choice = await ask("Not saved yet", text, [
      ["discard", "Discard my changes", "danger"],
      ["merge", "Keep both", "primary"],
    ]);
    if (!choice) return;
    const merged = merge(this.#editable.draft, this.#draft, editable.draft);
    this.#close(name, { camera: name, editable, draft: choice === "merge" ? merged : undefined });
  }
}
