// Draws and changes zones, masks and lines on the picture, by pointer or by keyboard.

import { drag, el, fill, place, set, svg } from "./dom.js";
import { clamp } from "./format.js";
import { arrowStep, pointerAt } from "./probe.js";
import { outlines, points } from "./shapes.js";

/** @typedef {import("./shapes.js").Outline} Outline */

const FEWEST_CORNERS = 3;
/** A click this many pixels from a corner is a click on it. */
const NEAR = 12;
/** @type {Corner[]} */
const RECTANGLE = [
  [0.3, 0.3],
  [0.7, 0.3],
  [0.7, 0.7],
  [0.3, 0.7],
];
/** @type {Corner[]} */
const UPRIGHT_LINE = [
  [0.5, 0.1],
  [0.5, 0.9],
];

/**
 * Inside the picture, and to a thousandth, which keeps the config readable.
 * @param {number} x
 * @param {number} y
 * @returns {Corner}
 */
function tidy(x, y) {
  return [Math.round(clamp(x, 0, 1) * 1000) / 1000, Math.round(clamp(y, 0, 1) * 1000) / 1000];
}

/**
 * Moves a whole shape as far as the picture's edges let it.
 * @param {Corner[]} corners
 * @param {Corner} step
 */
function shifted(corners, step) {
  const [dx, dy] = step.map((wanted, axis) => {
    const along = corners.map((corner) => corner[axis]);
    return clamp(wanted, -Math.min(...along), 1 - Math.max(...along));
  });
  return corners.map(([x, y]) => tidy(x + dx, y + dy));
}

export class Sketch {
  element = el("div", { class: "layer sketch", tabindex: -1 });
  /** @type {Shape | undefined} */
  selected;
  /** The shape that is being drawn. @type {{corners: Corner[], isLine: boolean, done: (corners?: Corner[]) => void} | undefined} */
  drawing;
  /** @type {Outline[]} */
  #outlines = [];
  #handles = el("div");
  #trail = svg("polyline");
  #draft;
  #changed;

  /**
   * @param {Draft} draft
   * @param {() => void} changed called when a corner or the selection has changed
   */
  constructor(draft, changed) {
    this.#draft = draft;
    this.#changed = changed;
    set(this.element, {
      onclick: (event) => this.#addCorner(event),
      onpointermove: (event) => this.drawing && this.#showTrail(pointerAt(event, this.element)),
      onkeydown: (event) => this.#drawingKey(event),
    });
    this.render();
  }

  /** Call after shapes were added, removed or renamed. */
  render() {
    const { all, drawing, elements } = outlines(this.#draft);
    this.#outlines = all;
    all.forEach((outline) => this.#makeMovable(outline));
    drawing.append(this.#trail);
    fill(this.element, ...elements, this.#handles);
    this.#showHandles();
  }

  /** @param {Shape | undefined} shape */
  select(shape) {
    if (shape === this.selected) return;
    this.selected = shape;
    this.#showHandles();
    this.#changed();
  }

  /** Puts the keyboard on the selected shape. */
  focus() {
    this.#outlines
      .find(({ shape }) => shape === this.selected)
      ?.polygon.focus({ preventScroll: true });
  }

  /**
   * Lets the user click corners.
   * @param {boolean} isLine it is done with the second
   * @returns {Promise<Corner[] | undefined>} nothing if that is cancelled
   */
  draw(isLine) {
    this.cancel();
    return new Promise((done) => {
      this.drawing = { corners: [], isLine, done };
      this.selected = undefined;
      this.element.focus({ preventScroll: true });
      this.#drawingChanged();
    });
  }

  get canClose() {
    return (this.drawing?.corners.length ?? 0) >= FEWEST_CORNERS;
  }

  /** Ends the drawing. Without enough corners it gives a usual shape, to be moved into place. */
  finish() {
    const corners = this.drawing?.corners ?? [];
    const usual = this.drawing?.isLine ? UPRIGHT_LINE : RECTANGLE;
    this.#endDrawing(corners.length >= FEWEST_CORNERS ? corners : structuredClone(usual));
  }

  cancel() {
    this.#endDrawing(undefined);
  }

  /** @param {Corner[] | undefined} corners */
  #endDrawing(corners) {
    this.drawing?.done(corners);
    this.drawing = undefined;
    this.#drawingChanged();
  }

  #drawingChanged() {
    set(this.element, { "data-drawing": this.drawing !== undefined });
    this.#showTrail(undefined);
    this.#showHandles();
    this.#changed();
  }

  /** @param {MouseEvent} event */
  #addCorner(event) {
    if (!this.drawing) {
      if (event.target === this.element) this.select(undefined);
      return;
    }
    const { corners, isLine } = this.drawing;
    const [x, y] = pointerAt(event, this.element);
    const { clientWidth, clientHeight } = this.element;
    const near = (/** @type {Corner} */ it) =>
      Math.hypot((it[0] - x) * clientWidth, (it[1] - y) * clientHeight) < NEAR;
    if (!corners.some(near)) corners.push(tidy(x, y));
    else if (corners.length >= FEWEST_CORNERS) return this.finish();
    if (isLine && corners.length === 2) return this.#endDrawing(corners);
    this.#drawingChanged();
  }

  /** @param {KeyboardEvent} event */
  #drawingKey(event) {
    if (!this.drawing) return;
    if (event.key === "Enter") this.finish();
    else if (event.key === "Escape") this.cancel();
    else if (event.key === "Backspace") {
      this.drawing.corners.pop();
      this.#drawingChanged();
    } else return;
    event.preventDefault();
  }

  /** @param {Corner | undefined} pointer */
  #showTrail(pointer) {
    const corners = this.drawing?.corners ?? [];
    set(this.#trail, { points: points(pointer ? [...corners, pointer] : corners) });
  }

  /** @param {Outline} outline */
  #makeMovable({ shape, kind, polygon }) {
    set(polygon, {
      tabindex: 0,
      role: "button",
      "aria-label": `The ${kind} ${shape.name}. Arrow keys move it, and Enter goes to its corners.`,
      onpointerdown: (/** @type {PointerEvent} */ press) => {
        this.select(shape);
        const [corners, [x0, y0]] = [shape.corners, pointerAt(press, this.element)];
        drag(press, (event) => {
          const [x, y] = pointerAt(event, this.element);
          this.#reshape(shape, shifted(corners, [x - x0, y - y0]));
        });
      },
      onkeydown: (/** @type {KeyboardEvent} */ event) => {
        const step = arrowStep(event);
        if (step || event.key === "Enter") this.select(shape);
        if (step) this.#reshape(shape, shifted(shape.corners, step));
        else if (event.key === "Enter") {
          event.preventDefault();
          this.#focusCorner(0);
        }
      },
    });
  }

  /**
   * @param {Shape} shape
   * @param {Corner[]} corners
   */
  #reshape(shape, corners) {
    const sameCount = corners.length === shape.corners.length;
    shape.corners = corners;
    this.#outlines.forEach((outline) => outline.update());
    if (sameCount) this.#placeHandles(shape);
    else this.#showHandles();
    this.#changed();
  }

  #showHandles() {
    const shape = this.selected;
    for (const outline of this.#outlines)
      set(outline.polygon, { "data-selected": outline.shape === shape });
    if (!shape) {
      const corners = this.drawing?.corners ?? [];
      fill(
        this.#handles,
        ...corners.map((corner) => place(el("span", { class: "corner" }), corner)),
      );
      return;
    }
    const pairs = shape.corners.flatMap((_, index) => [
      this.#corner(shape, index),
      this.#edge(shape, index),
    ]);
    fill(this.#handles, ...pairs);
    this.#placeHandles(shape);
  }

  /** @param {Shape} shape */
  #placeHandles({ corners }) {
    const handles = this.#handles.querySelectorAll("button");
    corners.forEach(([x, y], index) => {
      const label = `Corner ${index + 1}, ${Math.round(x * 100)}% across and ${Math.round(y * 100)}% down`;
      place(set(handles[2 * index], { "aria-label": label }), [x, y]);
      place(handles[2 * index + 1], middle(corners, index));
    });
  }

  /** @param {number} index */
  #focusCorner(index) {
    this.#handles.querySelectorAll("button")[2 * index].focus({ preventScroll: true });
  }

  /**
   * @param {Shape} shape
   * @param {number} index
   */
  #corner(shape, index) {
    const remove = () => {
      if (shape.corners.length <= FEWEST_CORNERS) return;
      this.#reshape(shape, shape.corners.toSpliced(index, 1));
      this.#focusCorner(Math.max(0, index - 1));
    };
    return el("button", {
      type: "button",
      class: "corner",
      onpointerdown: (press) => this.#dragCorner(press, shape, index),
      ondblclick: remove,
      onkeydown: (/** @type {KeyboardEvent} */ event) => {
        const [step, [x, y]] = [arrowStep(event), shape.corners[index]];
        if (step) this.#reshape(shape, shape.corners.with(index, tidy(x + step[0], y + step[1])));
        else if (event.key === "Delete" || event.key === "Backspace") remove();
        else if (event.key === "Escape") this.focus();
      },
    });
  }

  /**
   * @param {Shape} shape
   * @param {number} index
   */
  #edge(shape, index) {
    const split = () => {
      this.#reshape(shape, shape.corners.toSpliced(index + 1, 0, middle(shape.corners, index)));
      this.#focusCorner(index + 1);
    };
    return el("button", {
      type: "button",
      class: "edge",
      hidden: shape.corners.length < FEWEST_CORNERS,
      "aria-label": `Add a corner after corner ${index + 1}`,
      onclick: split,
      onpointerdown: (/** @type {PointerEvent} */ press) => {
        press.preventDefault();
        split();
        this.#dragCorner(press, shape, index + 1);
      },
    });
  }

  /**
   * @param {PointerEvent} press
   * @param {Shape} shape
   * @param {number} index
   */
  #dragCorner(press, shape, index) {
    drag(press, (event) => {
      this.#reshape(shape, shape.corners.with(index, tidy(...pointerAt(event, this.element))));
    });
  }
}

/**
 * The middle of the edge that starts at corner `index`.
 * @param {Corner[]} corners
 * @param {number} index
 */
function middle(corners, index) {
  const [from, to] = [corners[index], corners[(index + 1) % corners.length]];
  return tidy((from[0] + to[0]) / 2, (from[1] + to[1]) / 2);
}
