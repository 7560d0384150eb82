// Starts the page, and shows the view that the address names.

import { cameraView } from "./camera.js";
import { byId, fill, say, set } from "./dom.js";
import { eventsView } from "./events.js";
import { followNode, node } from "./node.js";
import { overview } from "./overview.js";
import { showProblems } from "./problems.js";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
let view = new AbortController();
let heading = "";

function showTitle() {
  document.title = [heading, node.status?.node, "tilewatch"].filter(Boolean).join(" · ");
}

function showView() {
  view.abort();
  view = new AbortController();
  document.querySelector("dialog")?.close();
  const [path, query] = location.hash.slice(1).split("?");
  const parameters = new URLSearchParams(query);
  const camera = path === "/camera" ? parameters.get("name") : null;
  const events = path === "/events";

  heading = camera ?? (events ? "Events" : "");
  if (camera !== null) fill(main, cameraView(view.signal, camera));
  else fill(main, events ? eventsView(view.signal, parameters) : overview(view.signal));
  for (const link of document.querySelectorAll("nav a")) {
    const current = (link.getAttribute("data-view") === "events") === events;
    set(link, { "aria-current": current && "page" });
  }
  showTitle();
}

addEventListener("hashchange", (event) => {
  // An editor with unsaved changes objects to this, as it does to closing the tab.
  const free = dispatchEvent(new Event("leave", { cancelable: true }));
  if (!free && !confirm("Leave without saving your changes?")) {
    history.pushState(null, "", event.oldURL);
    return;
  }
  showView();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
});

followNode(new AbortController().signal, () => {
  byId("unreachable").hidden = node.reachable;
  showProblems(byId("problems"), node.status?.health.problems ?? []);
  say(byId("node"), node.status?.node ?? "");
  byId("node").title = node.status ? `tilewatch ${node.status.version}` : "";
  showTitle();
});
showView();
