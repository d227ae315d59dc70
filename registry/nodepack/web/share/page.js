// The page of a paired device. It shows the tab's own views, with a menu at the foot.

import { fill, h, note, sentence } from "../dom.js";
import { historyView, sendView } from "../history.js";
import { useHost } from "../host.js";
import { loadLanguage, locale, t } from "../language.js";
import { createNavigation } from "../navigation.js";
import { noticeBar, say } from "../notices.js";
import { get } from "../requests.js";
import { button } from "../widgets.js";
import { appsView, appView } from "./apps.js";
import { deviceHost, pairing } from "./device.js";
import { exploreSection, takeHandedApp } from "./explore.js";
import { pairingForm, secretInLink } from "./pairing.js";

/** @typedef {import("./device.js").Device} Device */

/** @param {HTMLElement} root */
export async function startPage(root) {
  useHost(deviceHost);
  await loadLanguage();
  document.documentElement.lang = locale();
  document.title = t("App Shelf");
  // A link that is opened in this very tab changes only the fragment.
  window.addEventListener("hashchange", () => location.hash && location.reload());

  let device = null;
  try {
    device = await get("/device");
  } catch (error) {
    const retry = button(t("Try again"), () => location.reload());
    if (error.status !== 401) return showAlone(root, [note(sentence(error.message), "error"), retry]);
  }
  const secret = secretInLink();
  if (secret)
    return showAlone(
      root,
      pairingForm(secret, device, (paired) => showApps(root, paired)),
    );
  if (device) return showApps(root, device);
  showUnpaired(root);
}

/** @type {(root: HTMLElement, content: Content, menu?: HTMLElement) => void} */
function showPage(root, content, menu) {
  fill(root, h("main", {}, h("h1", {}, t("App Shelf")), content), menu);
}

/** @type {(root: HTMLElement, content: Content) => void} */
function showAlone(root, content) {
  showPage(root, h("div", { class: "view" }, content));
}

/** @param {HTMLElement} root */
function showUnpaired(root) {
  const text = t("This device is not paired, or the owner has removed it. Ask the owner for a new link.");
  showAlone(root, note(text, "warning"));
}

/** @type {(root: HTMLElement, device: Device) => void} */
function showApps(root, device) {
  pairing.device = device;
  const isOwner = device.kind === "owner";
  const sections = {
    apps: { appsView, appView },
    ...(isOwner && { explore: exploreSection }),
    history: { historyView, sendView },
  };
  const titles = { apps: t("Apps"), explore: t("Explore"), history: t("History") };
  const links = Object.keys(sections).map((name) =>
    h("button", { type: "button", name, onclick: () => navigation.open(name) }, titles[name]),
  );
  const navigation = createNavigation(sections, (section, place) => {
    for (const link of links) link.ariaCurrent = String(link.name === section);
    noteInHistory(place);
  });
  showPage(root, [noticeBar, navigation.body], h("nav", {}, links));

  pairing.onunpaired = () => {
    pairing.device = null;
    navigation.leave();
    showUnpaired(root);
  };
  window.addEventListener("popstate", ({ state }) => state && pairing.device && navigation.show(state, true));
  // A phone that wakes up learns at once that it was revoked. Any other failure shows at its next request.
  document.addEventListener("visibilitychange", () => document.hidden || get("/device").catch(() => {}));

  const link = takeHandedApp();
  if (link && isOwner) navigation.show({ view: "handedView", params: { link } }, false);
  else navigation.resume();
  if (link && !isOwner) say(t("Only the owner’s phone can add apps."), "warning");
}

/**
 * The phone's Back then goes to the place before, and not out of the page.
 * @param {Place} place
 */
function noteInHistory(place) {
  if (!history.state) history.replaceState(place, "");
  else if (JSON.stringify(history.state) !== JSON.stringify(place)) history.pushState(place, "");
}
