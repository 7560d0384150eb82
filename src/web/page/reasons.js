// Why a tile that differs from the background counts for a motion rule, or is ignored.

/** What is ignored has a colour of its own. @type {Record<string, {text: string, colour?: string}>} */
export const REASONS = {
  travelling: { text: "something is travelling" },
  object: { text: "something is here" },
  new: { text: "something has just appeared" },
  light: { text: "light", colour: "#fff3a0" },
  shadow: { text: "shadow", colour: "#b48cff" },
  ghost: { text: "something has left", colour: "#6be3c6" },
  clutter: { text: "clutter that goes nowhere", colour: "#6cb6ff" },
};

/**
 * The verdict on the tile at a place, for the label under the pointer.
 * @param {Frame | undefined} frame
 * @param {Reading[]} readings
 * @param {Corner} at
 */
export function reasonAt(frame, readings, [x, y]) {
  if (!frame?.analysis) return "";
  const { tile, columns, rows } = frame.analysis;
  const column = Math.min(columns - 1, Math.floor((x * frame.width) / tile));
  const index = Math.min(rows - 1, Math.floor((y * frame.height) / tile)) * columns + column;
  for (const [reason, { text, colour }] of Object.entries(REASONS)) {
    const found = readings.filter(({ reasons }) => reasons?.[reason]?.includes(index));
    if (found.length === 0) continue;
    if (colour) return ` · ignored: ${text}`;
    const counts = found.some(({ active }) => active.includes(index));
    return counts ? ` · counts: ${text}` : " · ignored: too few pixels";
  }
  return "";
}
