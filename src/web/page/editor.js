// Edits a camera's shapes and rules as a draft, tries it on the live picture, and saves it.

import { call, explain, Refusal } from "./api.js";
import { dialog, el, fill, icon, say, toast } from "./dom.js";
import { sentence } from "./format.js";
import { RuleForm } from "./rule-form.js";
import { freeName, ShapeList } from "./shape-list.js";
import { Sketch } from "./sketch.js";

const CONFLICT = 409;

/** Tells this page's previews from those of others. */
const PREVIEW_ID = crypto.getRandomValues(new Uint32Array(1))[0];

/**
 * What decides a rule's values. While that is as saved, the saved past is the draft's too.
 * @param {Draft} draft
 * @param {Rule} rule
 */
function measureOf(
  { zones, masks, lines },
  {
    kind,
    zone,
    unit,
    sensitivity,
    absorb,
    range,
    hue,
    saturation,
    statistic,
    labels,
    line,
    direction,
  },
) {
  const own = [zones.find(({ name }) => name === zone), lines.find(({ name }) => name === line)];
  const shapes = [...own, ...masks].map((shape) => shape?.corners);
  return JSON.stringify([
    kind,
    unit,
    sensitivity,
    absorb,
    range,
    hue,
    saturation,
    statistic,
    labels,
    direction,
    shapes,
  ]);
}

export class Editor {
  #camera;
  #editable;
  #stage;
  #draft;
  #sketch;
  #shapes;
  /** @type {RuleForm[]} */
  #forms = [];
  #formList = el("div", { class: "gauges" });
  #message = el("p", { role: "status" });
  #error = el("p", { class: "error", role: "alert" });
  #save = el("button", { type: "button", class: "primary", onclick: () => this.#write() }, "Save");
  #closing = new AbortController();
  /** The last draft that the node refused, and why. */
  #refused = { draft: "", reason: "" };
  /** @type {string[]} */
  #warnings = [];
  #saveError = "";
  /** @type {import("./traces.js").RecentValues | undefined} */
  #values;
  #live = false;

  /**
   * @param {AbortSignal} signal
   * @param {string} camera
   * @param {Editable} editable
   * @param {import("./stage.js").Stage} stage
   * @param {() => void} closed
   */
  constructor(signal, camera, editable, stage, closed) {
    this.#camera = camera;
    this.#editable = editable;
    this.#stage = stage;
    this.#draft = structuredClone(editable.draft);
    this.#sketch = new Sketch(this.#draft, () => this.#changed());
    this.#shapes = new ShapeList(this.#draft, this.#sketch, {
      changed: () => this.#showForms(),
      watch: (zone) => this.#addRule("motion", zone),
      count: (line) => this.#addRule("crossing", undefined, line),
    });

    const adders = Object.keys(editable.defaults).map((kind) => {
      const button = {
        type: "button",
        "aria-label": `Add ${kind === "object" ? "an" : "a"} ${kind} rule`,
      };
      return el(
        "button",
        { ...button, onclick: () => this.#addRule(kind) },
        icon("plus"),
        sentence(kind),
      );
    });
    const cancel = el("button", { type: "button", onclick: () => this.#closing.abort() }, "Cancel");
    const heading = el(
      "header",
      {},
      el("h2", {}, "Rules"),
      el("div", { class: "buttons" }, ...adders),
    );
    this.element = el(
      "div",
      { class: "panel editor", tabindex: -1, role: "group", "aria-label": "Editor" },
      this.#shapes.element,
      el("section", { class: "card" }, heading, this.#formList),
      el(
        "div",
        { class: "card save-bar" },
        el("div", {}, this.#error, this.#message),
        cancel,
        this.#save,
      ),
    );
    if (editable.read_only) say(this.#save, "Show TOML");
    stage.surface.append(this.#sketch.element);

    const whileOpen = { signal: AbortSignal.any([signal, this.#closing.signal]) };
    const object = (/** @type {Event} */ event) => this.#dirty && event.preventDefault();
    addEventListener("beforeunload", object, whileOpen);
    addEventListener("leave", object, whileOpen);
    this.#closing.signal.addEventListener("abort", () => {
      this.#sketch.element.remove();
      closed();
    });
    this.#showForms();
  }

  get #dirty() {
    return JSON.stringify(this.#draft) !== JSON.stringify(this.#editable.draft);
  }

  /**
   * Fetches the next frame as the draft's rules see it.
   * @param {import("./api.js").Query} query
   * @param {AbortSignal} signal
   * @returns {Promise<Frames | undefined>} nothing while the draft cannot be tried
   */
  async tryDraft(query, signal) {
    const draft = structuredClone(this.#draft);
    if (JSON.stringify(draft) === this.#refused.draft) return undefined;
    const rules = this.#forms.map((form, index) => ({ form, rule: draft.rules[index] }));
    try {
      /** @type {Frames} */
      const answer = await call(
        "trial",
        { ...query, id: PREVIEW_ID },
        { method: "POST", body: draft, signal },
      );
      const analysis = answer.frames[0]?.analysis;
      if (analysis) this.#warnings = answer.warnings ?? [];
      for (const { form, rule } of rules) {
        const reading = analysis?.readings.find((it) => it.rule === rule.name);
        if (reading) form.take(reading, this.#values?.second ?? 0, measureOf(draft, rule));
      }
      return answer;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.status < 500)
        this.#refused = { draft: JSON.stringify(draft), reason: error.message };
      else this.#warnings = [error.message];
      this.#forms.forEach((form) => (form.reading = undefined));
      return undefined;
    }
  }

  /**
   * @param {boolean} live whether the camera delivers frames
   * @param {import("./traces.js").RecentValues} values
   */
  update(live, values) {
    this.#live = live;
    this.#values = values;
    this.#show();
  }

  #changed() {
    this.#saveError = "";
    this.#shapes.update();
    this.#show();
  }

  #show() {
    const saved = this.#editable.draft;
    for (const form of this.#forms) {
      const measure = measureOf(this.#draft, form.rule);
      const twin = saved.rules.find((rule) => measureOf(saved, rule) === measure);
      form.update(this.#live, twin && this.#values?.of(twin.name), this.#values?.second ?? 0);
    }
    const refusal = JSON.stringify(this.#draft) === this.#refused.draft ? this.#refused.reason : "";
    const problem = this.#saveError || refusal || this.#warnings.join(". ");
    const { read_only: readOnly } = this.#editable;
    const state = this.#dirty
      ? "Showing your changes. They raise no events until saved."
      : "No changes yet.";
    say(this.#error, sentence(problem));
    say(
      this.#message,
      problem ? "" : readOnly ? `${sentence(readOnly)}, so changes have to be pasted.` : state,
    );
    this.#save.disabled = !this.#dirty || refusal !== "";
  }

  #showForms() {
    const thermal = this.#stage.frame?.scale;
    const context = {
      zones: this.#draft.zones.map((zone) => zone.name),
      lines: this.#draft.lines.map((line) => line.name),
      keys: this.#editable.keys,
      counts: Boolean(thermal),
      changed: () => this.#changed(),
      remove: (/** @type {Rule} */ rule) => {
        this.#draft.rules = this.#draft.rules.filter((it) => it !== rule);
        this.#showForms();
        this.element.focus({ preventScroll: true });
      },
    };
    this.#forms = this.#draft.rules.map(
      (rule) => this.#forms.find((form) => form.rule === rule) ?? new RuleForm(rule),
    );
    this.#forms.forEach((form) => form.render(context));
    const none = el(
      "p",
      { class: "muted padded" },
      "Without a rule, this camera raises health events only.",
    );
    fill(
      this.#formList,
      ...this.#forms.map((form) => form.element),
      this.#forms.length === 0 && none,
    );
    this.#changed();
  }

  /**
   * @param {RuleKind} kind
   * @param {string} [zone] the selected one, unless given
   * @param {string} [line] for a crossing rule; the newest, unless given
   */
  #addRule(
    kind,
    zone = this.#draft.zones.find((it) => it === this.#sketch.selected)?.name,
    line = this.#draft.lines.at(-1)?.name,
  ) {
    if (kind === "crossing" && !line) return toast("Add a line first, for the rule to count at.");
    const place = kind === "crossing" ? line : zone;
    const name = freeName(place ? `${place} ${kind}` : kind, this.#draft.rules);
    /** @type {Rule} */
    const rule = { ...structuredClone(this.#editable.defaults[kind]), name, zone };
    if (kind === "crossing") rule.line = line;
    const scale = this.#stage.frame?.scale;
    // The defaults are for 8-bit video. On a thermal picture, start from what is hottest now.
    if (scale && ["level", "range"].includes(kind)) {
      const hot = Math.ceil(scale.high);
      rule.unit = scale.unit ?? undefined;
      if (kind === "level") Object.assign(rule, { statistic: "maximum", threshold: hot });
      else rule.range = [Math.round((scale.low + scale.high) / 2), scale.unit ? hot + 100 : 65_535];
    }
    this.#draft.rules.push(rule);
    this.#showForms();
    this.#forms.at(-1)?.open();
  }

  async #write() {
    const body = { revision: this.#editable.revision, draft: this.#draft };
    try {
      /** @type {Saved} */
      const answer = await call("rules", { camera: this.#camera }, { method: "PUT", body });
      if (!answer.saved) return showToml(answer);
      this.#closing.abort();
      toast(answer.applied ? "Saved and applied." : `Saved, but not applied: ${answer.reason}.`);
    } catch (error) {
      const advice =
        error instanceof Refusal && error.status === CONFLICT ? " Cancel, and edit again." : "";
      this.#saveError = `Not saved: ${explain(error)}.${advice}`;
      this.#show();
    }
  }
}

/** @param {{reason: string, toml: string}} answer */
function showToml({ reason, toml }) {
  const text = el(
    "textarea",
    { readonly: true, rows: 14, spellcheck: "false", "aria-label": "TOML" },
    toml,
  );
  const copy = async () => {
    text.select();
    // Browsers offer the clipboard on loopback and over HTTPS only.
    const copied = await navigator.clipboard?.writeText(toml).then(
      () => true,
      () => false,
    );
    say(button, copied ? "Copied" : "Selected: now copy it");
  };
  const button = el("button", { type: "button", class: "primary", onclick: copy }, "Copy");
  const advice = `${sentence(reason)}. Put this at the end of the camera's [[camera]] section, in place of its zones, masks, lines and rules.`;
  dialog(
    "Paste this into your config",
    el("p", { class: "muted" }, advice),
    text,
    el("footer", {}, button),
  );
}
