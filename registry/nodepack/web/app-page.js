import { advisoryNote } from "./advisories.js";
import { remembered } from "./browser-storage.js";
import { confirm, openCopy, openFile } from "./comfyui-frontend.js";
import { facts, fill, h, note, row, sentence } from "./dom.js";
import { t, translated } from "./language.js";
import { markdown } from "./markdown.js";
import { plainWords } from "./messages.js";
import { say } from "./notices.js";
import { publishedLine } from "./publish-form.js";
import { reachList } from "./reach.js";
import { get, post, remove } from "./requests.js";
import { runForm } from "./run-form.js";
import { forgetTyped } from "./typed-values.js";
import { markApps } from "./versions.js";
import { backLink, button } from "./widgets.js";
import { followCanvas, workflowLinkLine, workflowLinkOf } from "./workflow-link.js";

const MOST_NAMED = 2;

export const hidingWarning = () =>
  t("Hiding is no protection: whoever runs the app can still read its whole prompt, and rebuild the graph from it.");

/**
 * @param {{ id: string }} params
 * @param {Here} here
 */
export async function appView({ id }, here) {
  const back = backLink(here, "myAppsView", undefined, t("My apps"));
  /** @type {LocalApp} */
  let app;
  try {
    app = await get(`/apps/${id}`, here.signal);
  } catch (error) {
    if (!error.status) throw error;
    const isDamaged = error.status === 400;
    return [
      back,
      note(sentence(error.message), "error"),
      isDamaged && button(t("Delete"), () => deleteApp({ id, name: id }, here), "danger"),
    ];
  }
  const mark = h("div", { class: "stack" });
  const review = () => button(t("See the versions"), () => here.go("versionView", { id }));
  function showMarks(_, news, advisory) {
    fill(mark, advisory && advisoryNote(app, advisory, here), news && note([h("p", {}, news), review()], "warning"));
  }
  if (app.from_registry) markApps([app], here, showMarks);
  const version = app.installed_version ?? app.published?.publishedVersion;
  return [
    back,
    h("h2", {}, translated(app, "name")),
    facts(
      app.published?.slug,
      version && t("version {version}", { version }),
      app.pinned && t("pinned"),
      app.hideWorkflow && t("workflow hidden"),
    ),
    mark,
    !app.from_registry && h("div", { class: "standing stack" }, workflowLinkLine(app, here), publishedLine(app, here)),
    app.warnings.map((warning) => note(plainWords(warning), "warning")),
    markdown(translated(app, "description")),
    app.reach.length > 0 &&
      h("details", {}, h("summary", {}, t("This app reaches beyond ComfyUI’s own folders.")), reachList(app.reach)),
    lackingNote(app, here),
    await runForm(app, here),
    h("h3", {}, t("Manage")),
    row(actions(app, here)),
  ];
}

/** @param {LocalApp} app */
const lacking = ({ missing }) => [
  ...[...missing.models, ...missing.node_packs].map((item) => item.name),
  ...missing.node_classes,
];

/**
 * A real app lacks many things with long names, which would push the form out of view. The plan lists them all.
 * @param {LocalApp} app
 * @param {Here} here
 */
function lackingNote(app, here) {
  const names = lacking(app);
  const shown = { lacking: names.slice(0, MOST_NAMED).join(", "), count: names.length - MOST_NAMED };
  const text =
    shown.count > 0
      ? t("This ComfyUI lacks {lacking} and {count} more.", shown)
      : t("This ComfyUI lacks {lacking}.", shown);
  return (
    names.length > 0 &&
    note([h("p", {}, text), button(t("Set up"), () => here.go("setupView", { id: app.id }), "primary")], "warning")
  );
}

/**
 * @param {LocalApp} app
 * @param {Here} here
 */
function actions(app, here) {
  /** @type {(label: string, view: string, params?: object) => HTMLButtonElement} */
  const opens = (label, view, params = { id: app.id }) => button(label, () => here.go(view, params));
  async function toggleForAgents() {
    await post(`/apps/${app.id}/disabled`, { disabled: !app.disabled });
    await here.reload();
    say(app.disabled ? t("Agents can use this app.") : t("Agents can no longer see or run this app."));
  }
  return [
    app.from_registry
      ? opens(t("Versions"), "versionView")
      : [
          opens(t("Edit the form"), "editorView"),
          opens(app.published ? t("Publish an update") : t("Publish"), "publishView"),
          app.published && opens(t("Examples"), "examplesView"),
          button(t("Follow the open workflow"), () => followCanvas(app, here)),
        ],
    (app.has_workflow || app.saved_workflow) && button(t("Open on the canvas"), () => openOnCanvas(app)),
    opens(t("Its runs"), "historyView", { app: app.id }),
    !lacking(app).length && opens(t("Check setup"), "setupView"),
    app.has_workflow && !app.from_registry && button(t("Hide workflow"), () => hide(app, here)),
    button(app.disabled ? t("Enable for agents") : t("Disable for agents"), toggleForAgents, "", {
      "data-key": "agents",
    }),
    button(t("Delete"), () => deleteApp(app, here), "danger"),
  ];
}

/** @param {LocalApp} app */
async function openOnCanvas(app) {
  const { path, state, is_open } = app.from_registry ? { state: "gone" } : await workflowLinkOf(app.id);
  if (is_open) return say(t("It is on the canvas already."));
  await (state === "gone" ? openCopy((await get(`/apps/${app.id}/workflow`)).workflow) : openFile(path));
}

/**
 * @param {LocalApp} app
 * @param {Here} here
 */
async function hide(app, here) {
  if (!(await confirm(t("Hide the workflow"), `${t("This deletes the app’s copy of the graph.")} ${hidingWarning()}`)))
    return;
  await post(`/apps/${app.id}/hide`);
  await here.reload();
  if (!app.published) return say(t("The workflow is hidden."));
  const text = t(
    "The workflow is hidden here. If it was published with its graph, the registry gives that out until you publish an update.",
  );
  say([text, button(t("Publish it hidden"), () => here.anywhere("publishView", { id: app.id }))], "warning");
}

async function deleteApp(app, here) {
  if (!(await confirm(t("Delete the app"), t("Delete “{name}” from this ComfyUI? A published copy stays.", app))))
    return;
  await remove(`/apps/${app.id}`);
  forgetTyped(app.id);
  for (const kept of [remembered(`edits/${app.id}`), remembered(`publish/${app.id}`)]) kept.clear();
  await here.go("myAppsView");
}
