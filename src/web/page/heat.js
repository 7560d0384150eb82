// Draws one rule's tile counts over the picture, with a box around each group of hit tiles.

import { REASONS } from "./reasons.js";

/**
 * The groups of tiles that touch at a side or a corner, as boxes in tiles.
 * @param {number[]} active
 * @param {number} columns
 * @returns {Box[]}
 */
function groups(active, columns) {
  const left = new Set(active);
  /** @type {Box[]} */
  const boxes = [];
  for (const first of left) {
    const group = [first];
    left.delete(first);
    let [x0, y0, x1, y1] = [Infinity, Infinity, 0, 0];
    for (const tile of group) {
      const [x, y] = [tile % columns, Math.floor(tile / columns)];
      [x0, y0, x1, y1] = [Math.min(x0, x), Math.min(y0, y), Math.max(x1, x), Math.max(y1, y)];
      for (const column of [x - 1, x, x + 1].filter((it) => it >= 0 && it < columns)) {
        for (const row of [y - 1, y, y + 1]) {
          if (left.delete(row * columns + column)) group.push(row * columns + column);
        }
      }
    }
    boxes.push([x0, y0, x1 - x0 + 1, y1 - y0 + 1]);
  }
  return boxes;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Frame} frame
 * @param {Reading[]} readings drawn together, the fuller count of a tile winning
 */
export function drawHeat(canvas, frame, readings) {
  const width = Math.round(canvas.clientWidth * devicePixelRatio);
  const height = Math.round(canvas.clientHeight * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  if (!context || !frame.analysis) return;
  context.clearRect(0, 0, width, height);

  const { tile, columns, rows } = frame.analysis;
  /** @param {Box} box in tiles */
  const pixels = ([x, y, across, down]) => {
    const xAt = (/** @type {number} */ at) =>
      Math.round(Math.min(1, (at * tile) / frame.width) * width);
    const yAt = (/** @type {number} */ at) =>
      Math.round(Math.min(1, (at * tile) / frame.height) * height);
    return /** @type {Box} */ ([xAt(x), yAt(y), xAt(x + across) - xAt(x), yAt(y + down) - yAt(y)]);
  };
  const gap = (tile / frame.width) * width > 8 ? Math.round(devicePixelRatio) : 0;
  // A thermal picture is itself orange and yellow.
  const hue = frame.scale ? 185 : 48;

  for (let index = 0; index < columns * rows; index++) {
    const count = Math.max(0, ...readings.map((reading) => reading.counts[index] ?? 0));
    if (count === 0) continue;
    const share = count / tile ** 2;
    const [x, y, across, down] = pixels([index % columns, Math.floor(index / columns), 1, 1]);
    context.fillStyle = `hsl(${hue - 36 * share} 100% 55% / ${0.14 + 0.4 * share})`;
    context.fillRect(x + gap, y + gap, across - gap, down - gap);
  }

  for (const [reason, tiles] of readings.flatMap(({ reasons }) => Object.entries(reasons ?? {}))) {
    const { colour } = REASONS[reason];
    if (!colour) continue;
    context.fillStyle = colour;
    for (const index of tiles) {
      const [x, y, across, down] = pixels([index % columns, Math.floor(index / columns), 1, 1]);
      context.fillRect(x + across / 3, y + down / 3, across / 3, down / 3);
    }
  }

  for (const { active, phase } of readings) {
    context.setLineDash(phase === "firing" ? [] : [5 * devicePixelRatio, 4 * devicePixelRatio]);
    for (const box of groups(active, columns)) {
      context.lineWidth = 4 * devicePixelRatio;
      context.strokeStyle = "rgb(0 0 0 / 0.35)";
      context.strokeRect(...pixels(box));
      context.lineWidth = 2 * devicePixelRatio;
      context.strokeStyle = phase === "firing" ? "#ff9d3c" : "#fff";
      context.strokeRect(...pixels(box));
    }
  }
}
