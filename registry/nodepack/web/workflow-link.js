// Which workflow an app follows, and the one action that brings it up to date.

import { canvas, confirm, onCanvasChange, unsavedFiles, withPrompt } from "./comfyui-frontend.js";
import { fill, h, note, row, sentence } from "./dom.js";
import { t } from "./language.js";
import { complain, say, warn } from "./notices.js";
import { get, post } from "./requests.js";
import { button } from "./widgets.js";

const MOST_LOOKALIKES = 5;

/**
 * As the server finds it, and also `unsaved` if it has changes in a workflow tab that is not in front.
 * @param {string} id
 * @param {AbortSignal} [signal]
 * @returns {Promise<WorkflowLink>}
 */
export async function workflowLinkOf(id, signal) {
  const found = await post(`/apps/${id}/following`, canvas(), signal);
  return !found.is_open && unsavedFiles().includes(found.path) ? { ...found, state: "unsaved" } : found;
}

/** @param {WorkflowLink} link */
export const isBehind = ({ state }) => ["changed", "unsaved"].includes(state);

export const takeCanvas = async (id) => (await post(`/apps/${id}/renew`, await withPrompt(canvas()))).warnings;

// Returns warnings, which name what could not be kept.
export async function bringUpToDate(id) {
  const { is_open, state, path } = await workflowLinkOf(id);
  if (is_open) return takeCanvas(id);
  if (state === "unsaved")
    throw new Error(t("{path} has changes that are not saved. Save it, or bring it to the front.", { path }));
  const [{ status, detail }] = (await post(`/apps/${id}/refresh`)).reports;
  if (!["refreshed", "unchanged"].includes(status)) throw new Error(detail);
  return detail ? [detail] : [];
}

export async function announceUpdate(warnings, shown) {
  await shown;
  say(t("The app is up to date. Its name and form are as you chose them."));
  warn(warnings);
}

/**
 * Calls `show` now, and whenever the canvas changes.
 * @param {string} id
 * @param {Here} here
 * @param {(link: WorkflowLink) => void} show
 * @param {(error: RequestError) => Json} onerror
 */
export function watchWorkflowLink(id, here, show, onerror) {
  let latest;
  async function check() {
    const asked = workflowLinkOf(id, here.signal);
    latest = asked;
    const found = await asked.catch(onerror);
    if (found && asked === latest) show(found);
  }
  onCanvasChange(check, here.signal);
  return check();
}

/**
 * @param {LocalApp} app
 * @param {Here} here
 */
export function workflowLinkLine(app, here) {
  const element = h("div", { class: "stack" }, h("p", {}, t("Looking for its workflow…")));
  const update = button(
    t("Bring up to date"),
    async () => announceUpdate(await bringUpToDate(app.id), here.reload()),
    "primary",
  );
  const undo = button(t("Undo the last update"), () => undoUpdate(app, here));
  let shown;
  function show(found) {
    if (JSON.stringify(found) === shown) return;
    shown = JSON.stringify(found);
    const canUpdate = isBehind(found) || (found.state === "ahead" && found.is_open);
    const actions = [canUpdate && update, found.can_undo && undo].filter(Boolean);
    fill(element, h("p", {}, describe(found)), lookalikeQuestion(app, found, here), actions.length > 0 && row(actions));
  }
  watchWorkflowLink(app.id, here, show, (error) => void fill(element, h("p", {}, sentence(error.message))));
  return [element, overridesNote(app, here)];
}

/**
 * Only the user can tell a renamed and changed workflow from another that began as the same template.
 * @param {LocalApp} app
 * @param {WorkflowLink} link
 * @param {Here} here
 */
export function lookalikeQuestion(app, { lookalikes, canvas_is_alike }, here) {
  const files = lookalikes
    .slice(0, MOST_LOOKALIKES)
    .map((path) => button(t("Follow {path}", { path }), () => followFile(app, path, here)));
  const choices = [canvas_is_alike && button(t("Follow this canvas"), () => followCanvas(app, here)), ...files].filter(
    Boolean,
  );
  return (
    choices.length > 0 &&
    note(
      [h("p", {}, t("Is one of these its workflow now? The app stays as it is until you choose.")), row(choices)],
      "warning",
    )
  );
}

async function followFile(app, path, here) {
  const question = t("“{name}” gets the graph of {path}, and follows that workflow from now on.", {
    name: app.name,
    path,
  });
  if (!(await confirm(t("Follow {path}", { path }), question))) return;
  await announceUpdate((await post(`/apps/${app.id}/follow`, { file: path })).warnings, here.reload());
}

async function undoUpdate(app, here) {
  const question = t(
    "“{name}” gets back the graph and the form that it had before. Undoing again restores what it has now.",
    app,
  );
  if (!(await confirm(t("Undo the last update"), question))) return;
  await post(`/apps/${app.id}/undo`);
  await here.reload();
  say(t("The last update is undone."));
}

function overridesNote(app, here) {
  const element = h("div", { class: "stack" });
  const reset = (key) => async () => {
    await post(`/apps/${app.id}/form`, { reset_defaults: [key] });
    await here.reload();
  };
  const line = (override) => [
    h("p", {}, t("“{label}” starts at “{default}”, as you set it. The workflow has “{workflow_value}”.", override)),
    row(button(t("Use the workflow’s value"), reset(override.key))),
  ];
  get(`/apps/${app.id}/overrides`, here.signal).then(({ overrides }) => fill(element, overrides.map(line)), complain);
  return element;
}

/** @param {WorkflowLink} link */
function describe({ path, state, is_open }) {
  if (state === "gone")
    return path ? t("It followed {path}, which is gone.", { path }) : t("It follows no saved workflow.");
  const which = path
    ? t("It follows {path}.", { path })
    : is_open && t("It follows the open workflow, which is not saved.");
  const how = {
    same: t("That has not changed."),
    changed: t("That has changed."),
    unsaved: t("That is open with changes that are not saved."),
    ahead: t("The app has changes that were never saved there."),
  };
  return `${which} ${how[state]}`;
}

/**
 * @param {LocalApp} app
 * @param {Here} here
 */
export async function followCanvas(app, here) {
  const question = t("“{name}” gets the graph that is on the canvas, and follows that workflow from now on.", app);
  if (await confirm(t("Follow the open workflow"), question))
    await announceUpdate(await takeCanvas(app.id), here.reload());
}
