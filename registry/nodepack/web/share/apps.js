// The apps that are shared with this device, and the page of one.

import { h, muted, note } from "../dom.js";
import { t, translated } from "../language.js";
import { markdown } from "../markdown.js";
import { get, query, url } from "../requests.js";
import { creditsNote, runForm } from "../run-form.js";
import { backLink, card } from "../widgets.js";
import { plainHttpNotice } from "./pairing.js";

/**
 * @param {object} _
 * @param {Here} here
 */
export async function appsView(_, here) {
  const { apps } = await get("/apps", here.signal);
  const cards = apps.map((app) => appCard(app, here));
  return [cards.length ? h("div", { class: "grid" }, cards) : muted(t("No apps are shared yet.")), plainHttpNotice()];
}

/** @type {(app: LocalApp, here: Here) => HTMLElement} */
function appCard(app, here) {
  const src = url(`/apps/${app.id}/thumbnail?${query({ at: app.updatedAt })}`);
  const picture = app.has_thumbnail ? h("img", { src, alt: "", loading: "lazy" }) : undefined;
  const open = () => here.go("appView", { id: app.id });
  return card(app.id, translated(app, "name") || app.id, translated(app, "description"), picture, open);
}

/**
 * @param {{ id: string }} params
 * @param {Here} here
 */
export async function appView({ id }, here) {
  const app = await get(`/apps/${id}`, here.signal);
  const heading = [
    backLink(here, "appsView", undefined, t("Apps")),
    h("h2", {}, translated(app, "name")),
    markdown(translated(app, "description")),
  ];
  if (app.can_run === false) {
    return [heading, note(t("This app spends credits, and its owner allows no more such runs."), "warning")];
  }
  return [heading, app.spends_credits && (await paymentNote(here)), await runForm(app, here)];
}

/** @param {Here} here */
async function paymentNote(here) {
  const device = await get("/device", here.signal);
  if (device.kind === "owner") return creditsNote();
  return note(t("Each run spends credits of this computer’s owner."), "warning");
}
