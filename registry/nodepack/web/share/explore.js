// The registry on the owner's phone. These are the tab's views, with what a phone may do about an app.

import { h, link, muted, row } from "../dom.js";
import { exploreView } from "../explore.js";
import { t } from "../language.js";
import { say } from "../notices.js";
import { installQuestion, listing } from "../registry-app-page.js";
import { ask } from "../registry-requests.js";
import { post, query } from "../requests.js";
import { button } from "../widgets.js";

/** @typedef {import("../registry-app-page.js").ListingParams} ListingParams */

export const exploreSection = { exploreView, listingView, handedView };

/** Returns the link to an app that a registry's page has handed over, or null, and takes it out of the address bar. */
export function takeHandedApp() {
  const handed = new URLSearchParams(location.hash.slice(1)).get("app");
  if (handed) history.replaceState(null, "", location.pathname + location.search);
  return handed;
}

/**
 * Anybody can make such a link, so it only shows the app.
 * @param {{ link: string }} params
 * @param {Here} here
 */
async function handedView(params, here) {
  const found = await ask(`/link?${query({ url: params.link })}`, here.signal);
  return listingView(found, here);
}

/** @type {(params: ListingParams, here: Here) => Promise<Content>} */
function listingView(params, here) {
  return listing(params, here, { pageLink, offer });
}

// A fragment is never sent. The registry's page offers to remember it, so that nobody types an address on a phone.
function pageLink(app) {
  const phone = location.origin + location.pathname;
  return link(`${app.page}#${query({ phone })}`, t("Open its page"));
}

/** @type {import("../registry-app-page.js").ListingPart} */
function offer(app, { id, search, registry, version }, here) {
  async function install() {
    try {
      await post(`/explore/${id}/install?${query({ registry })}`, { version: app.version, pin: Boolean(version) });
    } catch (error) {
      if (error.status === 409) await here.reload(); // what it may do has changed since the app was shown
      throw error;
    }
    await here.go("appView", { id });
    say(t("“{name}” is installed.", app));
  }
  async function putOnList() {
    const name = registry && app.page ? app.page : id;
    await post("/desk", { ref: version ? `${name}@${version}` : name });
    await here.reload();
  }
  if (app.shared) return button(t("Open the installed app"), () => here.go("appView", { id }), "primary");
  if (app.installed) return muted(t("It is installed, but not shared. Choose it under Share, at the desk."));
  if (app.waiting)
    return h("p", { role: "status" }, t("It is on the list. The tab and “comfy-apps desk” will offer it."));
  if (!app.needs_desk) return installQuestion(install, search, here);
  const reason = app.reach.length
    ? t("It reaches beyond ComfyUI, which you can allow only at the desk.")
    : t("It is not ready on this ComfyUI, and can be set up only at the desk.");
  return [h("p", {}, reason), row(button(t("Put it on the list for the desk"), putOnList, "primary"))];
}
