// The form of one camera, alert or output. It sends only what was changed.

import { call, explain, insist, Refusal, search } from "./api.js";
import { ask, guardChanges, navigate } from "./dialogs.js";
import { el, field, fill, icon, say, select, set, toast } from "./dom.js";
import { canonical } from "./draft.js";
import { sentence } from "./format.js";
import { node, refresh } from "./node.js";
import { cameraFinder, cameraResult, withLoginOf } from "./setup-camera.js";
import { setupField } from "./setup-fields.js";
import { LAYOUTS, SERVICES } from "./setup-layouts.js";

const CONFLICT = 409;
const TEST_PATIENCE_MS = 95_000;
/** A change of these is tested before it is saved. */
const CONNECTION_KEYS = ["source", "user", "password", "tls_fingerprint", "profile", "transport"];
/** An alert's keys that only one service has. @type {Record<string, string>} */
const OWNERS = { token: "ntfy", chat_id: "telegram" };

/** @param {string | undefined} form */
export function isForm(form) {
  return Object.hasOwn(LAYOUTS, form ?? "");
}

class SetupForm {
  /** @type {SetupEntry | undefined} */
  #entry;
  /** @type {Record<string, KeySchema>} */
  #keys = {};
  /** @type {Values} */
  #changes = {};
  #service = "ntfy";
  #readOnly = "";
  #busy = "";
  /** The camera's connection as it was last tested, and whether that gave a picture. */
  #tested = { connection: "{}", ok: true };
  /** The node's word for a change whose answer was lost, which must not be made twice. */
  #pending = { change: "", once: "" };
  #fields = el("div", { class: "fields" });
  #otherFields = el("div", { class: "fields" });
  #more = el("details", {}, el("summary", {}, "More settings"), this.#otherFields);
  #inputs = el("fieldset", {}, this.#fields, this.#more);
  #result = el("div", { class: "result", role: "status", hidden: true });
  #error = el("p", { class: "error", role: "alert" });
  #message = el("p", { class: "muted", role: "status" });
  #test = el("button", { type: "button", onclick: () => this.#runTest() });
  #remove = el("button", {
    type: "button",
    class: "quiet danger",
    onclick: () => this.#askToRemove(),
  });
  #save = el("button", { class: "primary" });
  #signal;
  #form;
  #layout;
  #name;

  /**
   * @param {AbortSignal} signal
   * @param {string} form
   * @param {string | undefined} name
   */
  constructor(signal, form, name) {
    this.#signal = signal;
    this.#form = form;
    this.#name = name;
    this.#layout = LAYOUTS[form];
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      void (this.#needsTest ? this.#runTest() : this.#write("PUT"));
    };
    const footer = el(
      "footer",
      {},
      this.#remove,
      el("div", {}, this.#message),
      this.#test,
      this.#save,
    );
    this.element = el(
      "form",
      { class: "card", novalidate: true, onsubmit },
      this.#inputs,
      this.#result,
      this.#error,
      footer,
    );
    if (form === "camera" && name === undefined) {
      this.#inputs.prepend(cameraFinder(signal, (values) => this.#retry(values)));
    }
    guardChanges(signal, () => Object.keys(this.#changes).length > 0);
  }

  /** Reads the entry, and keeps what has been typed. */
  async load() {
    /** @type {Setup} */
    const { read_only: readOnly, sections } = await call("setup", {}, { signal: this.#signal });
    const { keys, entries } = sections[this.#layout.section];
    const entry = this.#layout.adding
      ? entries.find(({ name }) => name === this.#name)
      : entries[0];
    if (this.#layout.adding && this.#name !== undefined && !entry) {
      throw new Refusal(404, {
        error: readOnly ?? `the config file has no ${this.#form} ${this.#name}`,
      });
    }
    [this.#entry, this.#keys, this.#readOnly] = [entry, keys, readOnly ?? ""];
    this.#service = Object.keys(SERVICES).find((key) => this.#values[key]) ?? this.#service;
    this.#render();
  }

  get #values() {
    return { ...this.#entry?.values, ...this.#changes };
  }

  get #connection() {
    return canonical(
      Object.fromEntries(
        CONNECTION_KEYS.map((key) => [key, key in this.#changes ? [this.#changes[key]] : null]),
      ),
    );
  }

  get #needsTest() {
    const isChanged = !this.#entry || this.#connection !== "{}";
    const isTested = this.#connection !== "{}" && this.#connection === this.#tested.connection;
    return this.#form === "camera" && isChanged && !isTested;
  }

  /** @param {string} key */
  #applies(key) {
    const owner = key in SERVICES ? key : OWNERS[key];
    if (this.#form === "alert" && owner) return !this.#entry?.fixed && owner === this.#service;
    return !this.#layout.elsewhere?.some(
      (it) => it === key || (it === "*" && !this.#layout.first.includes(key)),
    );
  }

  #render() {
    const { first, words } = this.#layout;
    const { fixed, has_secret: hasSecret = false } = this.#entry ?? {};
    const fieldOf = (/** @type {string} */ key) => {
      const placeholder = `${sentence(fixed ?? "")}, set in the config file`;
      const wording =
        key === "source" && fixed ? { ...words[key], placeholder } : (words[key] ?? {});
      const take = (/** @type {unknown} */ value) => this.#take({ [key]: value });
      return (
        this.#applies(key) &&
        setupField(key, this.#keys[key], wording, this.#values, hasSecret, take)
      );
    };
    const services = select(Object.entries(SERVICES), this.#service, (service) => {
      this.#service = service;
      this.#render();
      this.#fields.querySelector("select")?.focus();
    });
    const note = {
      alert: "It runs a command, which is set in the config file.",
      journal: `Its folder is ${fixed}.`,
    }[this.#form];
    fill(
      this.#fields,
      fixed && note && el("p", { class: "muted wide" }, note),
      this.#form === "alert" && !fixed && el("div", { class: "wide" }, field("Service", services)),
      ...first.map(fieldOf),
    );
    fill(
      this.#otherFields,
      ...Object.keys(this.#keys)
        .filter((key) => !first.includes(key))
        .map(fieldOf),
    );
    this.#more.hidden = this.#otherFields.childElementCount === 0;
    this.#show();
  }

  /** @param {Values} values undefined takes a change back */
  #take(values) {
    for (const [key, value] of Object.entries(values)) {
      const isSecret = key === "password" || key === "token";
      const isAsSaved = !isSecret && canonical(value) === canonical(this.#entry?.values[key]);
      if (value === undefined || isAsSaved) delete this.#changes[key];
      else this.#changes[key] = value;
    }
    // A result says nothing of other values than those that were tested.
    if (this.#form !== "camera" || this.#connection !== this.#tested.connection)
      this.#result.hidden = true;
    this.#showError(undefined);
    this.#show();
  }

  /** @param {Values} values */
  #retry(values) {
    this.#take(values);
    this.#render();
    void this.#runTest();
  }

  #show() {
    const { adding, test, remove } = this.#layout;
    const isFailing = this.#connection === this.#tested.connection && !this.#tested.ok;
    const usual =
      this.#entry || this.#form === "clips" ? "Save" : adding ? `Add ${this.#form}` : "Turn on";
    say(this.#save, this.#needsTest ? "Connect" : isFailing ? "Save anyway" : usual);
    set(this.#save, { class: !isFailing && "primary" });
    say(this.#test, isFailing ? "Try again" : (test ?? ""));
    say(this.#remove, remove?.[0] ?? "");
    const readOnly = this.#readOnly && `${sentence(this.#readOnly)}, so nothing can be saved here.`;
    const advice = this.#readOnly.includes("no config") ? " Make one with: tilewatch init" : "";
    say(this.#message, this.#busy || readOnly + advice);
    [this.#test.hidden, this.#remove.hidden] = [!test || this.#needsTest, !remove || !this.#entry];
    const isUnchanged = this.#entry && Object.keys(this.#changes).length === 0;
    this.#inputs.disabled = this.#test.disabled = this.#busy !== "";
    this.#remove.disabled = Boolean(this.#busy || readOnly);
    this.#save.disabled = Boolean(this.#busy || isUnchanged || (readOnly && !this.#needsTest));
  }

  /** @param {string} text */
  #setBusy(text) {
    this.#busy = text;
    this.#show();
  }

  /**
   * Beside its field, if it has one.
   * @param {{field?: string, why: string} | undefined} error
   */
  #showError(error) {
    let isPlaced = false;
    for (const holder of this.element.querySelectorAll("[data-key]")) {
      const isRefused = holder.getAttribute("data-key") === error?.field;
      set(holder, { "data-refused": isRefused });
      say(
        /** @type {Element} */ (holder.lastChild),
        isRefused && error ? `${sentence(error.why)}.` : "",
      );
      if (!isRefused) continue;
      isPlaced = true;
      this.#more.open ||= this.#more.contains(holder);
      holder.scrollIntoView({ block: "nearest" });
    }
    say(this.#error, error && !isPlaced ? `${sentence(error.why)}.` : "");
  }

  /** @param {unknown} error */
  async #fail(error) {
    if (!(error instanceof Refusal)) return this.#showError({ why: explain(error) });
    if (error.status !== CONFLICT) return this.#showError(error);
    const kept =
      "the config file was changed or the node restarted meanwhile. The form now shows the file, with your changes on top. Look it over, and try again";
    this.#showError({ why: await this.load().then(() => kept, explain) });
  }

  /** Nothing if a field that every entry needs is empty, which is then marked. */
  get #body() {
    const values = { ...this.#changes };
    // What belongs to another service goes, also if it was typed before the service was changed.
    for (const key of this.#form === "alert"
      ? [...Object.keys(SERVICES), ...Object.keys(OWNERS)]
      : []) {
      if (!this.#applies(key)) values[key] = null;
    }
    const needed = { camera: "source", mqtt: "url", alert: this.#service }[this.#form];
    if (needed && !this.#values[needed] && !this.#entry?.fixed) {
      return void this.#showError({ field: needed, why: "this is needed" });
    }
    if (
      /^[\w-]+(\.[\w-]+)*(:\d+)?$/.test(String(values.source ?? "")) &&
      !String(values.source).endsWith(":554")
    ) {
      values.source = `onvif://${values.source}`;
    }
    if (/^\d+:[\w-]+$/.test(String(values.telegram)))
      values.telegram = `https://api.telegram.org/bot${values.telegram}`;
    if (
      values.password &&
      !this.#values.user &&
      this.#form === "camera" &&
      !String(values.source).includes("@")
    ) {
      values.user = "admin";
    }
    return { revision: this.#entry?.revision, values };
  }

  async #runTest() {
    const [body, isCamera] = [this.#body, this.#form === "camera"];
    if (!body) return;
    this.#showError(undefined);
    this.#result.hidden = true;
    this.#setBusy(isCamera ? "Connecting…" : "Testing…");
    try {
      const options = { method: "POST", body, signal: this.#signal, patience: TEST_PATIENCE_MS };
      /** @type {TestResult} */
      const result = await call(
        `setup/${this.#layout.section}/test`,
        { name: this.#name },
        options,
      );
      if (result.source) {
        this.#take({ source: withLoginOf(result.source, this.#changes.source) });
        this.#render();
      }
      if (isCamera) this.#tested = { connection: this.#connection, ok: result.ok };
      const clips = this.#form === "clips" ? (result.clips ?? []) : [];
      const lines = [result, ...clips].map(({ detail }) => el("p", {}, `${sentence(detail)}.`));
      const isOk = [result, ...clips].every(({ ok }) => ok);
      const plain = [el("strong", {}, isOk ? "It works" : "It does not work"), ...lines];
      fill(
        this.#result,
        ...(isCamera ? cameraResult(result, this.#values, (it) => this.#retry(it)) : plain),
      );
      set(this.#result, { hidden: false, "data-ok": isOk });
    } catch (error) {
      await this.#fail(error);
    }
    this.#setBusy("");
    if (!this.#result.hidden) this.element.lastElementChild?.scrollIntoView({ block: "nearest" });
  }

  async #askToRemove() {
    const [label, text] = this.#layout.remove ?? ["", ""];
    const title = this.#name === undefined ? `${label}?` : `Remove ${this.#name}?`;
    const choices = /** @type {[string, string, string?][]} */ ([
      ["keep", "Keep it"],
      ["remove", label, "danger"],
    ]);
    if ((await ask(title, text, choices)) === "remove") await this.#write("DELETE");
  }

  /** @param {"PUT" | "DELETE"} method */
  async #write(method) {
    const body = method === "PUT" ? this.#body : undefined;
    if (method === "PUT" && !body) return;
    const change = JSON.stringify([method, body]);
    if (change !== this.#pending.change)
      this.#pending = { change, once: crypto.getRandomValues(new Uint32Array(2)).join("-") };
    const query = {
      name: this.#name,
      once: this.#pending.once,
      revision: body ? undefined : this.#entry?.revision,
    };
    this.#setBusy("Saving…");
    try {
      const findOut = () => this.#setBusy("No answer came. Finding out whether it is saved…");
      const answer = await insist(
        `setup/${this.#layout.section}`,
        query,
        { method, body },
        findOut,
      );
      if (!answer.saved) throw new Refusal(0, { error: `not saved: ${answer.reason}` });
      await refresh();
      this.#changes = {};
      toast(answer.applied ? "Saved and applied." : `Saved, but not applied: ${answer.reason}.`);
      const isWatched =
        this.#form === "camera" && node.status?.cameras.some(({ name }) => name === answer.name);
      if (this.#signal.aborted) return;
      await navigate(isWatched ? `#/camera?${search({ name: answer.name })}` : "#/setup", true);
    } catch (error) {
      const unsure =
        "no answer came, so it is not known whether this is saved. Try again to find out";
      if (error instanceof Refusal) await this.#fail(error);
      else this.#showError({ why: unsure });
      this.#setBusy("");
    }
  }
}

/**
 * @param {AbortSignal} signal
 * @param {string} form
 * @param {string | undefined} name of the camera or alert, unless it is a new one
 */
export function setupForm(signal, form, name) {
  const { title, adding, about } = LAYOUTS[form];
  const isNew = adding && name === undefined;
  const back = el(
    "a",
    { class: "back", href: "#/setup", "aria-label": "All of the setup" },
    icon("back"),
  );
  const heading = el("h1", {}, isNew ? adding : name === undefined ? title : `${title}: ${name}`);
  const [content, made] = [el("div"), new SetupForm(signal, form, name)];
  // The status has the names that an alert can be limited to.
  (node.status ? Promise.resolve() : refresh())
    .then(() => made.load())
    .then(
      () => fill(content, made.element),
      (error) => fill(content, el("p", { class: "error" }, `${sentence(explain(error))}.`)),
    );
  const isAtHome = !location.hash.startsWith("#/setup");
  const text = (isNew || form !== "camera") && el("p", { class: "muted about" }, about);
  return el(
    "section",
    { class: "setup" },
    el("header", { class: "heading" }, !isAtHome && back, heading),
    text,
    content,
  );
}
