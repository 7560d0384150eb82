// Says why the node is not healthy, in the words for each reason of /healthz.

import { el, redraw } from "./dom.js";

/** @type {Record<string, string>} */
const BLINDNESS = {
  covered: "is covered",
  blurred: "is out of focus",
  moved: "points elsewhere",
  dark: "sees only black",
  bright: "sees only white",
  frozen: "repeats one picture",
  scene_change: "shows a scene that does not settle",
};

/** @type {Record<string, (problem: Problem) => string>} */
const WORDS = {
  stage_hung: (it) => `The ${it.stage} stage hangs.`,
  camera_waiting: (it) => `Camera ${it.camera} has given no frame yet.`,
  camera_offline: (it) => `Camera ${it.camera} is offline.`,
  lasting_loss: (it) => `Camera ${it.camera} keeps losing packets.`,
  camera_not_analysed: (it) => `Camera ${it.camera} is connected, but no frame is analysed.`,
  camera_blind: (it) => `Camera ${it.camera} ${BLINDNESS[it.kind ?? ""] ?? "cannot see"}.`,
  rule_inactive: (it) => `Rule ${it.rule} of camera ${it.camera} can raise no event.`,
  journal_failed: () => "The journal cannot be written.",
  evidence_failed: () => "Snapshots or clips cannot be stored.",
  destination_failed: (it) => `Records do not reach ${it.destination}.`,
  destination_waiting: (it) => `No answer has come from ${it.destination} yet.`,
  destination_refuses: (it) => `Records are refused by ${it.destination}.`,
  destination_behind: (it) => `Records reach ${it.destination} late.`,
  destination_loses: (it) => `Records for ${it.destination} were given up.`,
};

/** More would push the view off the screen. */
const SHOWN = 3;

/**
 * @param {HTMLElement} element
 * @param {Problem[]} problems
 */
export function showProblems(element, problems) {
  const lines = problems.slice(0, SHOWN).map((it) => WORDS[it.reason]?.(it) ?? it.reason);
  if (problems.length > SHOWN) lines.push(`And ${problems.length - SHOWN} more.`);
  element.hidden = lines.length === 0;
  redraw(element, lines, () => [
    el("strong", {}, "Events may be missed."),
    ...lines.map((line) => el("span", {}, ` ${line}`)),
  ]);
}
