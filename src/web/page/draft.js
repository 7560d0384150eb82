// Compares drafts, and carries the changes of one over to another.

export const LISTS = /** @type {const} */ (["zones", "masks", "lines", "rules"]);

/**
 * The same for values that mean the same, whatever the order of their keys.
 * @param {unknown} value
 */
export function canonical(value) {
  return JSON.stringify(value ?? null, (_, it) => {
    if (!it || typeof it !== "object" || Array.isArray(it)) return it;
    const entries = Object.entries(it).filter(([, own]) => own !== null);
    return Object.fromEntries(entries.sort(([one], [other]) => (one < other ? -1 : 1)));
  });
}

/** They decide when a value makes an event, and not what the value is. */
const TRIGGER_KEYS = ["id", "name", "threshold", "hysteresis", "hold", "release", "report"];

/**
 * What decides a rule's values. While that is as saved, the saved past is the draft's too.
 * @param {Draft} draft
 * @param {Rule} rule
 */
export function measureOf({ zones, masks, lines }, { zone, line, limit, ...keys }) {
  const own = [zones.find(({ name }) => name === zone), lines.find(({ name }) => name === line)];
  const shapes = [...own, ...masks].map((shape) => shape?.corners);
  const measured = Object.entries(keys).filter(([key]) => !TRIGGER_KEYS.includes(key));
  return canonical([Object.fromEntries(measured), keys.kind === "motion" && limit, shapes]);
}

/**
 * `theirs` with what `mine` has changed of `base`. Where both changed a value, mine wins.
 * @param {Draft} base
 * @param {Draft} mine
 * @param {Draft} theirs
 */
export function merge(base, mine, theirs) {
  const merged = structuredClone(theirs);
  [base, mine] = [structuredClone(base), structuredClone(mine)];
  for (const list of LISTS) {
    const [before, after, result] = [base, mine, merged].map(
      (draft) => /** @type {Record<string, unknown>[]} */ (/** @type {unknown} */ (draft[list])),
    );
    const isRenamed = (/** @type {Record<string, unknown>} */ item) =>
      before.length === result.length && before.every(({ name }) => name !== item.name);
    const counterparts = before.map(
      (old) =>
        result.find(({ name }) => name === old.name) ??
        result.find((it) => it.id === old.id && isRenamed(it)),
    );
    before.forEach((old, at) => {
      const [edited, other] = [after.find(({ id }) => id === old.id), counterparts[at]];
      if (!edited) return other && result.splice(result.indexOf(other), 1);
      // My rules follow a zone or a line that only they have renamed.
      const place = list === "zones" ? "zone" : list === "lines" ? "line" : undefined;
      if (place && other && edited.name === old.name) {
        const rules = [...base.rules, ...mine.rules].filter((rule) => rule[place] === old.name);
        rules.forEach((rule) => (rule[place] = String(other.name)));
      }
      const keys = Object.keys({ ...old, ...edited });
      const changed = keys.filter((key) => canonical(old[key]) !== canonical(edited[key]));
      if (other) changed.forEach((key) => (other[key] = structuredClone(edited[key])));
      else if (changed.length > 0) result.push({ ...structuredClone(edited), id: null });
    });
    result.push(...structuredClone(after.filter(({ id }) => id === null)));
  }
  return merged;
}
