// Starts the page, and shows the view that the address names.

import { cameraView } from "./camera.js";
import { hasUnsavedChanges } from "./dialogs.js";
import { byId, fill, say, set } from "./dom.js";
import { eventsView } from "./events.js";
import { followNode, node } from "./node.js";
import { overview } from "./overview.js";
import { showProblems } from "./problems.js";
import { setupView } from "./setup.js";
import { isForm, setupForm } from "./setup-form.js";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
let view = new AbortController();
let heading = "";

function showTitle() {
  document.title = [heading, node.status?.node, "tilewatch"].filter(Boolean).join(" · ");
}

function showView() {
  view.abort();
  view = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const [, path, query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const [[, place, form], parameters] = [path.split("/"), new URLSearchParams(query)];
  const name = parameters.get("name") ?? undefined;
  const { signal } = view;

  const tab = ["events", "setup"].includes(place) ? place : "cameras";
  heading = { events: "Events", setup: "Setup" }[tab] ?? name ?? "";
  if (place === "camera" && name !== undefined) fill(main, cameraView(signal, name));
  else if (place === "events") fill(main, eventsView(signal, parameters));
  else if (place !== "setup") fill(main, overview(signal));
  else fill(main, isForm(form) ? setupForm(signal, form, name) : setupView(signal));
  for (const link of document.querySelectorAll("nav a")) {
    set(link, { "aria-current": link.getAttribute("data-view") === tab && "page" });
  }
  showTitle();
}

addEventListener("hashchange", (event) => {
  if (hasUnsavedChanges() && !confirm("Leave without saving your changes?")) {
    history.pushState(null, "", event.oldURL);
    return;
  }
  showView();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
});

followNode(new AbortController().signal, () => {
  byId("unreachable").hidden = node.reachable || node.signedOut;
  byId("signed-out").hidden = !node.signedOut;
  byId("sign-out").hidden = !node.status?.token;
  showProblems(byId("problems"), (node.reachable && node.status?.health.problems) || []);
  say(byId("node"), node.status?.node ?? "");
  byId("node").title = node.status ? `tilewatch ${node.status.version}` : "";
  showTitle();
});
showView();
