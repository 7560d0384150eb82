// The overview of what is set up, with the way to each form.

import { call, explain, search } from "./api.js";
import { el, fill, icon } from "./dom.js";
import { sentence } from "./format.js";
import { SERVICES } from "./setup-layouts.js";

/**
 * @param {string} href
 * @param {string} name
 * @param {string} detail
 * @param {boolean} [isOn] for what can be off
 */
function row(href, name, detail, isOn) {
  const what = el(
    "span",
    { class: "what" },
    el("strong", {}, name),
    el("span", { class: "muted" }, detail),
  );
  const state =
    isOn !== undefined && el("span", { class: `chip ${isOn ? "good" : ""}` }, isOn ? "On" : "Off");
  return el("li", {}, el("a", { href, "aria-label": name }, what, state, icon("back")));
}

/**
 * @param {string} title
 * @param {HTMLElement[]} rows
 * @param {[form: string, label: string, none: string]} [adding]
 */
function card(title, rows, adding) {
  const add =
    adding && el("a", { class: "button", href: `#/setup/${adding[0]}` }, icon("plus"), adding[1]);
  const list = el("ul", { class: "entries" }, ...rows);
  const content = rows.length > 0 ? list : el("p", { class: "muted padded" }, adding?.[2]);
  return el("section", { class: "card" }, el("header", {}, el("h2", {}, title), add), content);
}

/** @param {Values} values */
export function hasClips({ clips, clip_before: before, clip_after: after }) {
  return clips === undefined
    ? (before ?? after) !== undefined
    : /^(true|yes|on)$/i.test(String(clips));
}

/** @param {Setup} setup */
function cards({ read_only: readOnly, sections }) {
  const link = (/** @type {string} */ form, /** @type {string} */ name) =>
    `#/setup/${form}?${search({ name })}`;
  const cameras = sections.camera.entries.map(({ name, values, fixed }) =>
    row(link("camera", name), name, fixed ? sentence(fixed) : String(values.source)),
  );
  const alerts = sections.alert.entries.map(({ name, values, fixed }) => {
    const service = Object.entries(SERVICES).find(([key]) => key in values)?.[1];
    const only = values.cameras ? `, for ${[values.cameras].flat().join(", ")}` : "";
    return row(link("alert", name), name, `${service ?? sentence(fixed ?? "")}${only}`);
  });
  const [mqtt, journal, http, site] = ["mqtt", "journal", "http", "node"].map((section) =>
    sections[section].entries.at(0),
  );
  const { latitude, longitude } = site?.values ?? {};
  const position =
    latitude === undefined ? "For schedules that follow the sun" : `${latitude}, ${longitude}`;
  return [
    readOnly &&
      el(
        "div",
        { class: "notice" },
        el("p", {}, `${sentence(readOnly)}, so nothing can be saved here.`),
      ),
    card("Cameras", cameras, ["camera", "Add a camera", "There is no camera yet."]),
    card("Alerts", alerts, ["alert", "Add an alert", "Nobody is told of events yet."]),
    card("Keeping and sending events", [
      row(
        "#/setup/journal",
        "Journal",
        journal?.fixed ?? "Keeps events and their snapshots",
        Boolean(journal),
      ),
      row(
        "#/setup/clips",
        "Clips",
        "A video of each event",
        Boolean(journal && hasClips(journal.values)),
      ),
      row(
        "#/setup/mqtt",
        "MQTT",
        String(mqtt?.values.url ?? "For Home Assistant and others"),
        Boolean(mqtt),
      ),
    ]),
    card("This node", [
      row(
        "#/setup/http",
        "Links in alerts",
        String(http?.values.public_url ?? "Alerts have no link to this page"),
      ),
      row("#/setup/node", "Position", position),
    ]),
    el(
      "p",
      { class: "muted" },
      "All of this is kept in the config file. Files, devices, launch lines, commands, webhooks and access to this page are set only there.",
    ),
  ];
}

/** @param {AbortSignal} signal */
export function setupView(signal) {
  const content = el("div", { class: "panel" });
  call("setup", {}, { signal }).then(
    (setup) => fill(content, ...cards(setup)),
    (error) =>
      fill(content, el("p", { class: "error" }, `The setup cannot be shown: ${explain(error)}.`)),
  );
  const heading = el("header", { class: "heading" }, el("h1", {}, "Setup"));
  return el("section", { class: "setup" }, heading, content);
}
