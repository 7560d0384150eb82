// The editor's list of zones, masks and lines: add, name and remove them.

import { ask } from "./dialogs.js";
import { el, fill, icon, iconButton, redraw, set } from "./dom.js";
import { sentence } from "./format.js";

/**
 * `wanted`, or that with the first number that makes it new.
 * @param {string} wanted
 * @param {{name: string}[]} taken
 */
export function freeName(wanted, taken) {
  const names = taken.map(({ name }) => name);
  let name = wanted;
  for (let number = 2; names.includes(name); number++) name = `${wanted} ${number}`;
  return name;
}

export class ShapeList {
  #list = el("ul", { class: "shapes" });
  #help = el("footer", { class: "help" });
  /** @type {{shape: Shape, kind: ShapeKind, row: HTMLElement, watch?: HTMLElement}[]} */
  #rows = [];
  /** Names as they are typed, while they are empty or taken. @type {Map<Shape, string>} */
  #refusedNames = new Map();
  /** Resolves when the shape that is being drawn is in the draft, or given up. */
  #adding = Promise.resolve();
  #draft;
  #sketch;
  #editor;

  /**
   * @param {Draft} draft
   * @param {import("./sketch.js").Sketch} sketch
   * @param {{changed: () => void, watch: (zone: string) => void, count: (line: string) => void}} editor
   */
  constructor(draft, sketch, editor) {
    this.#draft = draft;
    this.#sketch = sketch;
    this.#editor = editor;
    const adders = /** @type {const} */ (["zone", "mask", "line"]).map((kind) => {
      const button = {
        type: "button",
        "aria-label": `Add a ${kind}`,
        onclick: () => this.stopDrawing().then(() => (this.#adding = this.#add(kind))),
      };
      return el("button", button, icon("plus"), sentence(kind));
    });
    const heading = el(
      "header",
      {},
      el("h2", {}, "Shapes"),
      el("div", { class: "buttons" }, ...adders),
    );
    this.element = el("section", { class: "card", tabindex: -1 }, heading, this.#list, this.#help);
    this.#render();
  }

  /** Why the shapes cannot be saved, if that is so. */
  get problem() {
    const { shape, kind } = this.#rows.find((row) => this.#refusedNames.has(row.shape)) ?? {};
    if (!shape) return "";
    const name = this.#refusedNames.get(shape);
    return name ? `Another ${kind} is called ${name}.` : `A ${kind} needs a name.`;
  }

  /** Keeps the shape that is being drawn, if it has enough corners. */
  async stopDrawing() {
    if (this.#sketch.canClose) this.#sketch.finish();
    else this.#sketch.cancel();
    await this.#adding;
  }

  /** A shape keeps its last good name meanwhile, so that no other shape's rules pass to it. */
  #takeNames() {
    for (const { shape, kind } of this.#rows) {
      const name = this.#refusedNames.get(shape);
      if (!name || this.#draft[`${kind}s`].some((it) => it !== shape && it.name === name)) continue;
      for (const rule of this.#draft.rules) if (rule[kind] === shape.name) rule[kind] = name;
      shape.name = name;
      this.#refusedNames.delete(shape);
      this.#takeNames();
    }
  }

  /** Follows the selection, and the rules' use of zones. */
  update() {
    const { selected, drawing } = this.#sketch;
    for (const { shape, kind, row, watch } of this.#rows) {
      set(row, {
        "data-selected": shape === selected,
        "data-refused": this.#refusedNames.has(shape),
      });
      if (watch) watch.hidden = this.#draft.rules.some((rule) => rule[kind] === shape.name);
    }
    const closable = this.#sketch.canClose;
    redraw(this.#help, [Boolean(selected), drawing?.isLine, closable], () => {
      if (!drawing) {
        const text = selected
          ? "Drag the shape or its corners, or use the arrow keys. A small dot adds a corner; a double click or Delete removes one."
          : "A rule watches one zone or the whole picture. Nothing watches what a mask covers. Crossings are counted at a line.";
        return [el("p", { class: "muted" }, text)];
      }
      const [advice, shortcut] = drawing.isLine
        ? ["Click its two ends on the picture.", "Use an upright line"]
        : closable
          ? ["Click more corners, or the first one to close.", "Finish"]
          : ["Click the corners on the picture.", "Use a rectangle"];
      return [
        el("p", {}, advice),
        el("button", { type: "button", onclick: () => this.#sketch.finish() }, shortcut),
        iconButton("close", "Stop drawing", () => this.#sketch.cancel()),
      ];
    });
  }

  /** @param {ShapeKind} kind */
  async #add(kind) {
    const corners = await this.#sketch.draw(kind === "line");
    if (!corners) return;
    const shapes = this.#draft[`${kind}s`];
    const shape = { id: null, name: freeName(kind, shapes), corners };
    shapes.push(shape);
    this.#restructured(shape);
    this.#sketch.focus();
  }

  /** @param {Shape | undefined} selected */
  #restructured(selected) {
    this.#takeNames();
    this.#render();
    this.#sketch.selected = selected;
    this.#sketch.render();
    this.#editor.changed();
  }

  #render() {
    const { zones, masks, lines } = this.#draft;
    this.#rows = [
      ...zones.map((zone) => this.#row(zone, "zone")),
      ...masks.map((mask) => this.#row(mask, "mask")),
      ...lines.map((line) => this.#row(line, "line")),
    ];
    fill(this.#list, ...this.#rows.map(({ row }) => row));
  }

  /**
   * @param {Shape} shape
   * @param {ShapeKind} kind
   */
  #row(shape, kind) {
    const shapes = this.#draft[`${kind}s`];
    const users = () => this.#draft.rules.filter((rule) => rule[kind] === shape.name);
    const name = el("input", {
      value: this.#refusedNames.get(shape) ?? shape.name,
      "aria-label": `Name of the ${kind}`,
      spellcheck: "false",
    });
    set(name, {
      onfocus: () => this.#sketch.select(shape),
      oninput: () => {
        this.#refusedNames.set(shape, name.value.trim());
        this.#takeNames();
        this.#sketch.render();
        this.#editor.changed();
      },
    });
    const remove = iconButton("remove", `Remove the ${kind}`, async () => {
      const rules = users();
      const text = `These rules go with it: ${rules.map((rule) => rule.name).join(", ")}.`;
      const choice =
        rules.length === 0
          ? "remove"
          : await ask(`Remove the ${kind} ${shape.name}?`, text, [
              ["keep", "Keep it"],
              ["remove", "Remove", "danger"],
            ]);
      if (choice !== "remove") return;
      this.#refusedNames.delete(shape);
      this.#draft.rules = this.#draft.rules.filter((rule) => !rules.includes(rule));
      shapes.splice(shapes.indexOf(shape), 1);
      this.#restructured(undefined);
      this.element.focus({ preventScroll: true });
    });
    const button = {
      type: "button",
      title: `No rule watches this ${kind}`,
      onclick: () => this.#editor[kind === "line" ? "count" : "watch"](shape.name),
    };
    const offer = kind === "line" ? "Count crossings" : "Watch for motion";
    const watch = kind === "mask" ? undefined : el("button", button, offer);
    const turn =
      kind === "line" &&
      iconButton("swap", "Swap in and out", () => {
        shape.corners.reverse();
        this.#restructured(shape);
        this.#sketch.focus();
      });
    const swatch = el("span", { class: `swatch ${kind}`, title: kind });
    return { shape, kind, watch, row: el("li", {}, swatch, name, watch, turn, remove) };
  }
}
