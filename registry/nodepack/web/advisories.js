// What an installed app's registry says against it, and the user's override for a harmful one.

import { h, note } from "./dom.js";
import { host } from "./host.js";
import { t } from "./language.js";
import { post } from "./requests.js";
import { button } from "./widgets.js";

/** @param {Advisory} advisory */
function whatHappened({ kind }) {
  const words = {
    erased: t("Erased from its registry"),
    "taken-down": t("Taken down by its registry’s moderators"),
    blocked: t("Uses a node or a pack that its registry has blocked"),
    unpublished: t("Unpublished by its creator"),
    yanked: t("Its creator has yanked this version"),
  };
  return words[kind] ?? t("Its registry has an advisory for it");
}

/** @param {Advisory} advisory */
export const advisoryMark = (advisory) => (advisory.harmful ? t("Marked as harmful") : whatHappened(advisory));

/**
 * Returns what happened and why, as paragraphs.
 * @param {Advisory} advisory
 */
export const advisoryText = (advisory) => [
  advisory.harmful && h("b", {}, t("Marked as harmful")),
  h("p", {}, whatHappened(advisory), advisory.blocked && ` (${advisory.blocked})`),
  advisory.reason && h("p", {}, t("Reason: {reason}", advisory)),
];

/**
 * @param {LocalApp} app
 * @param {Advisory} advisory
 * @param {Here} here
 */
export function advisoryNote(app, advisory, here) {
  async function override() {
    const question = t("Its registry says that “{name}” is harmful. Let it run on this computer all the same?", app);
    if (!(await host.confirm(t("Let it run anyway"), question))) return;
    await post(`/apps/${app.id}/run_anyway`);
    await here.reload();
  }
  if (!advisory.harmful) return note(advisoryText(advisory), "warning");
  const consequence = advisory.stops_runs
    ? [h("p", {}, t("It does not run unless you override this.")), button(t("Let it run anyway"), override, "danger")]
    : h("p", {}, t("You have chosen to let it run anyway."));
  return note([advisoryText(advisory), consequence], "error");
}
