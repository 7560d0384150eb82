// Tracked objects over the picture: a box, a label and a trail for each.

import { el, fill, place, svg } from "./dom.js";
import { canvas, points } from "./shapes.js";

/**
 * @param {HTMLElement} layer
 * @param {TrackedObject[]} objects
 */
export function showTracks(layer, objects) {
  const trails = objects.map(({ trail }) => svg("polyline", { points: points(trail) }));
  const boxes = objects.map(({ track, label, box }) => {
    const caption = el("span", { "data-inside": box[1] < 0.06 }, `${label} ${track}`);
    return place(el("div", { class: "object" }, caption), box);
  });
  fill(layer, canvas(...trails), ...boxes);
}
