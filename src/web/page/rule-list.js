// The editor's list of rules: adds and removes them, and gives each its form and its readings.

import { ask } from "./dialogs.js";
import { el, fill, icon, toast } from "./dom.js";
import { canonical, measureOf } from "./draft.js";
import { sentence } from "./format.js";
import { RuleForm, withColour } from "./rule-form.js";
import { freeName } from "./shape-list.js";

/** A visit makes an event for each of these that watches its place. */
const VISIT_KINDS = ["motion", "object"];

/**
 * @typedef {object} Host
 * @property {import("./stage.js").Stage} stage
 * @property {() => string | undefined} selectedZone
 * @property {() => void} changed
 */

export class RuleList {
  /** @type {RuleForm[]} */
  #forms = [];
  #list = el("div", { class: "gauges" });
  /** @type {import("./traces.js").RecentValues | undefined} */
  #values;
  #live = false;
  #draft;
  #editable;
  #host;

  /**
   * @param {Draft} draft
   * @param {Editable} editable
   * @param {Host} host
   */
  constructor(draft, editable, host) {
    this.#draft = draft;
    this.#editable = editable;
    this.#host = host;
    const kinds = Object.keys(editable.defaults).flatMap((kind) =>
      kind === "range" && !editable.thermal ? [kind, "colour"] : kind,
    );
    const adders = kinds.map((kind) => {
      const label = `Add ${kind === "object" ? "an" : "a"} ${kind} rule`;
      const button = { type: "button", "aria-label": label, onclick: () => this.add(kind) };
      return el("button", button, icon("plus"), sentence(kind));
    });
    const buttons = el("div", { class: "buttons" }, ...adders);
    const heading = el("header", {}, el("h2", {}, "Rules"), buttons);
    this.element = el("section", { class: "card", tabindex: -1 }, heading, this.#list);
  }

  /**
   * @param {Draft} draft a copy, which is about to be tried
   * @returns {(readings: Reading[]) => void} takes what came of it
   */
  expectReadings(draft) {
    const forms = [...this.#forms];
    return (readings) =>
      forms.forEach((form, index) => {
        const rule = draft.rules[index];
        const reading = readings.find((it) => it.rule === rule.name);
        if (reading) form.take(reading, this.#values?.second ?? 0, measureOf(draft, rule));
        else form.reading = undefined;
      });
  }

  /**
   * @param {boolean} live
   * @param {import("./traces.js").RecentValues} values
   */
  update(live, values) {
    this.#live = live;
    this.#values = values;
    this.refresh();
  }

  refresh() {
    const saved = this.#editable.draft;
    const measures = saved.rules.map((rule) => measureOf(saved, rule));
    for (const form of this.#forms) {
      const twin = saved.rules[measures.indexOf(measureOf(this.#draft, form.rule))];
      form.update(this.#live, twin && this.#values?.of(twin.name), this.#values?.second ?? 0);
    }
  }

  /**
   * Marks the field that was refused, and gives the cause in that field's words.
   * @param {import("./api.js").Refusal | undefined} refusal
   */
  mark(refusal) {
    const words = this.#forms.map((form, at) =>
      form.mark(at === refusal?.rule ? refusal : undefined),
    );
    return words.join("") || (refusal?.message ?? "");
  }

  /** Call after rules or shapes were added, removed or renamed. */
  render() {
    /** @type {import("./rule-form.js").Context} */
    const context = {
      zones: this.#draft.zones.map((zone) => zone.name),
      lines: this.#draft.lines.map((line) => line.name),
      editable: this.#editable,
      counts: Boolean(this.#editable.thermal ?? this.#host.stage.frame?.scale),
      changed: this.#host.changed,
      changeKind: (rule, kind) => this.#changeKind(rule, kind),
      remove: (rule) => {
        this.#draft.rules = this.#draft.rules.filter((it) => it !== rule);
        this.render();
        this.element.focus({ preventScroll: true });
      },
    };
    this.#forms = this.#draft.rules.map(
      (rule) => this.#forms.find((form) => form.rule === rule) ?? new RuleForm(rule),
    );
    this.#forms.forEach((form) => form.render(context));
    const none = "Without a rule, this camera raises health events only.";
    const forms = this.#forms.map((form) => form.element);
    fill(this.#list, ...forms, forms.length === 0 && el("p", { class: "muted padded" }, none));
    this.#host.changed();
  }

  /**
   * @param {RuleKind} kind or `colour`, for a range rule with one
   * @param {string | undefined} line
   * @returns {Rule | undefined}
   */
  #startingPoint(kind, line) {
    if (kind === "crossing" && !line)
      return void toast("Add a line first, for the rule to count at.");
    const rule = structuredClone(this.#editable.defaults[kind === "colour" ? "range" : kind]);
    if (kind === "colour") return { ...rule, ...withColour(rule, this.#editable, true) };
    if (kind === "crossing") return { ...rule, line };
    const scale = this.#host.stage.frame?.scale;
    // The defaults are for 8 bits or for degrees. With bare counts, start from the picture's own.
    if (scale && !this.#editable.thermal) {
      if (kind === "level") return { ...rule, statistic: "maximum", threshold: scale.high };
      if (kind === "range")
        return { ...rule, range: [Math.round((scale.low + scale.high) / 2), null] };
    }
    return rule;
  }

  /**
   * @param {RuleKind} kind
   * @param {string} [zone] the selected one, unless given
   * @param {string} [line] for a crossing rule; the newest, unless given
   */
  async add(kind, zone = this.#host.selectedZone(), line = this.#draft.lines.at(-1)?.name) {
    const start = this.#startingPoint(kind, line);
    if (!start) return;
    const replaced =
      zone && VISIT_KINDS.includes(kind) ? await this.#ruleToReplace(zone) : undefined;
    const others = this.#draft.rules.filter((it) => it !== replaced);
    const place = kind === "crossing" ? line : zone;
    const name = freeName(place ? `${place} ${kind}` : kind, others);
    const rule = {
      ...(replaced?.kind === kind ? replaced : start),
      id: replaced?.id ?? null,
      name,
      zone,
    };
    const at = replaced ? this.#draft.rules.indexOf(replaced) : others.length;
    this.#draft.rules = others.toSpliced(at, 0, rule);
    this.render();
    this.#forms[at].open();
  }

  /**
   * The motion rule over the whole picture, beside which a first zone's visits would count twice.
   * @param {string} zone
   */
  async #ruleToReplace(zone) {
    const { rules } = this.#draft;
    const whole = rules.find((it) => it.kind === "motion" && !it.zone && it.limit === "above");
    if (!whole || rules.some((it) => it.zone && VISIT_KINDS.includes(it.kind))) return undefined;
    if (canonical({ ...whole, id: null }) === canonical(this.#editable.defaults.motion)) {
      toast("This rule replaces the one for the whole picture, so that a visit counts once.");
      return whole;
    }
    const text = `The rule ${whole.name} watches the whole picture, so a visit to ${zone} would count twice.`;
    const choice = await ask("Watch only this zone?", text, [
      ["both", "Keep both rules"],
      ["zone", "Only this zone", "primary"],
    ]);
    return choice === "zone" ? whole : undefined;
  }

  /**
   * @param {Rule} rule
   * @param {RuleKind} kind
   */
  #changeKind(rule, kind) {
    const [start, at] = [
      this.#startingPoint(kind, this.#draft.lines[0]?.name),
      this.#draft.rules.indexOf(rule),
    ];
    const { id, name, zone, report } = rule;
    const usual = this.#editable.defaults[rule.kind];
    // Times that the user has chosen stay, but a crossing has none.
    const chosen = /** @type {const} */ (["hold", "release"])
      .filter((key) => kind !== "crossing" && rule[key] !== usual[key])
      .map((key) => [key, rule[key]]);
    const times = Object.fromEntries(chosen);
    if (start) this.#draft.rules[at] = { ...start, ...times, id, name, zone, report };
    this.render();
    this.#forms[at].open();
  }
}
