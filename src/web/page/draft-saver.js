// Saves a draft, and finds out what became of it when the answer is lost.

import { insist, Refusal } from "./api.js";
import { dialog } from "./dialogs.js";
import { el, say } from "./dom.js";
import { LISTS } from "./draft.js";
import { sentence } from "./format.js";

/**
 * @typedef {object} Attempt
 * @property {{revision: string, draft: Draft}} body
 * @property {Map<Shape | Rule, string>} names those that the draft's own objects had then
 */

export class DraftSaver {
  /** The last save, if it is not known whether that was made. @type {Attempt | undefined} */
  #unanswered;
  #camera;
  #editable;

  /**
   * @param {string} camera
   * @param {Editable} editable follows what is saved
   */
  constructor(camera, editable) {
    this.#camera = camera;
    this.#editable = editable;
  }

  get isUnsure() {
    return this.#unanswered !== undefined;
  }

  /**
   * @param {Draft} draft
   * @param {() => void} unanswered called when an answer is lost, before it is asked for again
   */
  async save(draft, unanswered) {
    // Or later changes would be in conflict with the user's own save.
    if (this.#unanswered) await this.#send(this.#unanswered, draft, unanswered);
    const all = LISTS.flatMap((list) => /** @type {(Shape | Rule)[]} */ (draft[list]));
    const body = { revision: this.#editable.revision, draft: structuredClone(draft) };
    return this.#send({ body, names: new Map(all.map((it) => [it, it.name])) }, draft, unanswered);
  }

  /**
   * The node takes a save that it has already made for a success.
   * @param {Attempt} attempt
   * @param {Draft} draft
   * @param {() => void} unanswered
   */
  async #send(attempt, draft, unanswered) {
    this.#unanswered = attempt;
    const options = { method: "PUT", body: attempt.body };
    /** @type {Saved} */
    const answer = await insist("rules", { camera: this.#camera }, options, unanswered).catch(
      (error) => {
        if (error instanceof Refusal) this.#unanswered = undefined;
        throw error;
      },
    );
    this.#unanswered = undefined;
    if (!answer.saved) return answer;
    Object.assign(this.#editable, { revision: answer.revision, draft: answer.draft });
    for (const list of LISTS) {
      for (const item of draft[list]) {
        item.id =
          answer.draft[list].find(({ name }) => name === attempt.names.get(item))?.id ?? null;
      }
    }
    return answer;
  }
}

/** @param {{reason: string, toml: string, advice: string}} answer */
export function showToml({ reason, toml, advice }) {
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
  dialog(
    "Paste this into your config",
    el("p", { class: "muted" }, `${sentence(reason)}. ${advice}`),
    text,
    el("footer", {}, button),
  );
}
