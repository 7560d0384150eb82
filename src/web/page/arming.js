// The button that arms and disarms one camera or all, for good or for a time.

import { call, explain } from "./api.js";
import { dialog } from "./dialogs.js";
import { el, field, say, select, toast } from "./dom.js";
import { moment } from "./format.js";
import { node, onStatus, refresh } from "./node.js";

/** @type {[length: string, label: string][]} */
const LENGTHS = [
  ["", "Until it is changed"],
  ["15min", "For 15 minutes"],
  ["1h", "For 1 hour"],
  ["4h", "For 4 hours"],
  ["12h", "For 12 hours"],
  ["1d", "For 1 day"],
  ["7d", "For 1 week"],
];

/** @param {string | undefined} camera */
function ask(camera) {
  const subject = camera ?? "all cameras";
  let length = "";
  /**
   * @param {"arm" | "disarm"} route
   * @param {string} label
   */
  const button = (route, label) => {
    const onclick = async () => {
      question.close();
      try {
        const { until } = await call(route, { camera, for: length }, { method: "POST" });
        void refresh();
        toast(`${label}ed ${subject}${until ? ` until ${moment(until)}` : ""}.`);
      } catch (error) {
        toast(`Nothing was changed: ${explain(error)}.`);
      }
    };
    return el("button", { type: "button", onclick }, label);
  };
  const question = dialog(
    `Arm or disarm ${subject}`,
    el("p", { class: "muted" }, "A disarmed camera raises only health events."),
    field(
      "How long",
      select(LENGTHS, length, (chosen) => (length = chosen)),
    ),
    el("footer", {}, button("disarm", "Disarm"), button("arm", "Arm")),
  );
}

/**
 * @param {AbortSignal} signal
 * @param {string} [camera] all, without one
 */
export function armButton(signal, camera) {
  const button = el("button", { type: "button", class: "arming", hidden: true });
  button.addEventListener("click", () => ask(camera));
  onStatus(signal, ({ cameras }) => {
    const chosen = cameras.filter(({ name }) => camera === undefined || name === camera);
    const verb = chosen.every(({ armed }) => armed) ? "Disarm" : "Arm";
    say(button, camera === undefined ? `${verb} all…` : `${verb}…`);
    button.hidden = chosen.length === 0;
    button.disabled = !node.reachable;
  });
  return button;
}
