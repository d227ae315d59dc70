import { advisoryMark } from "./advisories.js";
import { unsavedFiles } from "./comfyui-frontend.js";
import { deskList } from "./desk-list.js";
import { fill, h, muted, row, sentence } from "./dom.js";
import { t, translated } from "./language.js";
import { say } from "./notices.js";
import { get, post, query, url } from "./requests.js";
import { markApps } from "./versions.js";
import { button, card } from "./widgets.js";

/** @param {LocalApp} app */
export const thumbnailOf = (app) =>
  app.has_thumbnail ? url(`/apps/${app.id}/thumbnail?${query({ at: app.updatedAt })}`) : undefined;

/**
 * @param {object} _
 * @param {Here} here
 */
export async function myAppsView(_, here) {
  const [{ apps }, waiting] = await Promise.all([get("/apps", here.signal), deskList(here)]);
  const forAll = (path) => async () => {
    const { reports } = await post(path, { unsaved: unsavedFiles() });
    await here.reload();
    say(reports.length ? h("ul", { class: "list" }, reports.map(report)) : t("There was nothing to do."));
  };
  const cards = apps.map((app) => {
    const line = [app.published?.slug ?? t("Not published"), app.disabled && t("off for agents")]
      .filter(Boolean)
      .join(" · ");
    const picture = thumbnailOf(app) && h("img", { src: thumbnailOf(app), alt: "", loading: "lazy" });
    return card(app.id, translated(app, "name") || app.id, line, picture, () => here.go("appView", { id: app.id }));
  });
  const marks = new Map(apps.map((app, index) => [app.id, cards[index].appendChild(h("small", { class: "mark" }))]));
  markApps(apps, here, (app, news, advisory) => {
    const mark = fill(marks.get(app.id), advisory ? advisoryMark(advisory) : news);
    mark.classList.toggle("alarm", Boolean(advisory));
  });
  return [
    button(t("Create from the open workflow"), () => here.go("createView"), "primary"),
    row(
      button(t("Extract all"), forAll("/extract")),
      button(t("Refresh all"), forAll("/refresh")),
      button(t("Disk"), () => here.go("diskView")),
      button(t("Share"), () => here.go("sharingView")),
    ),
    waiting,
    cards.length
      ? h("div", { class: "grid" }, cards)
      : muted(t("No apps yet. Make one of the open workflow, or find one in Explore.")),
    row(button(t("Lock file"), () => here.go("lockView"))),
  ];
}

function report({ workflow, status, detail }) {
  const words = {
    created: t("created"),
    refreshed: t("refreshed"),
    unchanged: t("unchanged"),
    skipped: t("skipped"),
    failed: t("failed"),
  };
  return h(
    "li",
    {},
    h("b", {}, workflow),
    h("span", { class: status }, words[status]),
    detail && h("small", {}, sentence(detail)),
  );
}
