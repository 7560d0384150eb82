// What only a camera's form has: the search of the network, and the picture or fault of a test.

import { call, explain } from "./api.js";
import { el, field, fill, icon, select } from "./dom.js";
import { sentence, words } from "./format.js";

/**
 * @param {AbortSignal} signal
 * @param {(values: Values) => void} choose
 */
export function cameraFinder(signal, choose) {
  const found = el("div", { role: "status" });
  const note = (/** @type {string} */ text) => fill(found, el("p", { class: "muted" }, text));
  const onclick = async () => {
    button.disabled = true;
    note("Searching…");
    try {
      /** @type {{cameras: {address: string, name: string | null, model: string | null}[]}} */
      const { cameras } = await call("discover", {}, { method: "POST", signal });
      const rows = cameras.map(({ address, name, model }) => {
        const source = address.replace(/:80$/, "");
        const label = el("span", { class: "muted" }, [name, model].filter(Boolean).join(", "));
        const row = { type: "button", "aria-label": source, onclick: () => choose({ source }) };
        return el("li", {}, el("button", row, el("strong", {}, source), label));
      });
      if (rows.length > 0) fill(found, el("ul", { class: "found" }, ...rows));
      else note("No camera answered. Turn on ONVIF in its settings, or give its address below.");
    } catch (error) {
      note(`The search failed: ${explain(error)}.`);
    }
    button.disabled = false;
  };
  const button = el(
    "button",
    { type: "button", onclick },
    icon("search"),
    "Find cameras on the network",
  );
  return el("div", { class: "finder" }, button, found);
}

/**
 * `url` with the login that was typed into the address, if one was.
 * @param {string} url
 * @param {unknown} typed
 */
export function withLoginOf(url, typed) {
  const login = /^(?:\w+:\/\/)?(.*@)/.exec(String(typed ?? ""))?.[1] ?? "";
  return url.replace("://", () => `://${login}`);
}

/**
 * @param {TestResult} result
 * @param {Values} values
 * @param {(values: Values) => void} retry tests again with these changes
 */
export function cameraResult(
  { ok, detail, reason, fingerprint, frame, camera, streams = [] },
  values,
  retry,
) {
  const isOnvif = streams[0]?.source.startsWith("onvif:");
  const chosen = isOnvif
    ? String(values.profile ?? "")
    : (streams.find(({ source }) => withLoginOf(source, values.source) === values.source)
        ?.profile ?? "");
  /** @type {[string, string][]} */
  const options = streams.map((it) => [
    it.profile,
    [`${it.profile}:`, it.codec, it.size].filter(Boolean).join(" "),
  ]);
  const menu = select(
    isOnvif ? [["", "The smallest that is large enough"], ...options] : options,
    chosen,
    (profile) => {
      const source = streams.find((it) => it.profile === profile)?.source ?? "";
      retry(
        isOnvif ? { profile: profile || null } : { source: withLoginOf(source, values.source) },
      );
    },
  );
  const choice = streams.length > 1 && field("Stream", menu);
  if (ok) {
    const src = `data:image/jpeg;base64,${frame?.jpeg}`;
    const text = [camera, sentence(detail)].filter(Boolean).join(". ");
    return [el("img", { src, alt: "The camera's picture" }), el("p", {}, `${text}.`), choice];
  }
  const hasLogin = values.password || values.user || String(values.source).includes("@");
  if (reason === "wrong_password" && !hasLogin) {
    const advice = "Type its user and password above, and connect again.";
    return [el("strong", {}, "The camera needs a password"), el("p", {}, advice)];
  }
  const title = el("strong", {}, `No picture: ${words(reason ?? "failed")}`);
  if (!fingerprint) return [title, el("p", {}, `${sentence(detail)}.`), choice];
  const trust = { type: "button", onclick: () => retry({ tls_fingerprint: fingerprint }) };
  const why = detail.includes("is not the one")
    ? "its certificate is not the one that was trusted"
    : detail.split(";")[0];
  return [
    title,
    el(
      "p",
      {},
      `${sentence(why)}. If the camera's own settings show this SHA-256 fingerprint, you can trust it.`,
    ),
    el("code", {}, fingerprint),
    el("button", trust, "Trust this certificate"),
  ];
}
