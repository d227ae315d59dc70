import { appView } from "./app-page.js";
import { createView } from "./create.js";
import { button, card, h, note, sentence } from "./dom.js";
import { get, post, url } from "./server.js";

export const back = (go) => h("div", {}, button("‹ My apps", () => go(myAppsView), "plain"));

export async function myAppsView(go, reports) {
  const { apps } = await get("/apps");
  const forAll = (label, path) => button(label, async () => go(myAppsView, (await post(path)).reports));
  const cards = apps.map((app) => {
    const facts = [app.published?.slug ?? "Not published", app.disabled && "off for agents"].filter(Boolean);
    const picture = app.has_thumbnail && url(`/apps/${app.id}/thumbnail?at=${encodeURIComponent(app.updatedAt)}`);
    return card(app.name || app.id, facts.join(" · "), picture, () => go(appView, app.id));
  });
  return [
    button("Create from the open workflow", () => go(createView), "primary"),
    h("div", { class: "row" }, forAll("Extract all", "/extract"), forAll("Refresh all", "/refresh")),
    reports && reportList(reports),
    cards.length
      ? h("div", { class: "grid" }, cards)
      : h("p", { class: "muted" }, "No apps yet. Make one of the open workflow, or find one in Explore."),
  ];
}

function reportList(reports) {
  if (!reports.length) return note("There was nothing to do.");
  const row = ({ workflow, status, detail }) =>
    h("li", {}, h("b", {}, workflow), h("span", { class: status }, status), detail && h("small", {}, sentence(detail)));
  return h("div", { role: "status" }, h("ul", { class: "list" }, reports.map(row)));
}
