import { facts, h, muted, note, sentence } from "./dom.js";
import { size, t } from "./language.js";
import { get } from "./requests.js";
import { backLink } from "./widgets.js";

/**
 * @param {object} _
 * @param {Here} here
 */
export async function diskView(_, here) {
  const disk = await get("/disk", here.signal);
  const amounts = { total: size(disk.size), unused: size(disk.prunable_size) };
  const apps = disk.apps.filter((app) => app.size);
  return [
    backLink(here, "myAppsView"),
    h("h2", {}, t("Disk")),
    muted(t("Models take {total}. The command “comfy-apps prune” would free {unused}.", amounts)),
    disk.doubts.map((doubt) => note(sentence(doubt), "warning")),
    apps.length > 0 && [h("h3", {}, t("By app")), h("ul", { class: "list" }, apps.map(appRow))],
    disk.files.length > 0 && [h("h3", {}, t("By file")), h("ul", { class: "list" }, disk.files.map(fileRow))],
  ];
}

function appRow(app) {
  const freed = t("Removing it and pruning frees {size}", { size: size(app.frees) });
  return h("li", {}, h("b", {}, app.name), facts(size(app.size), freed));
}

function fileRow(file) {
  const reasons = {
    app: t("Used by {apps}", { apps: file.apps.map((app) => app.name).join(", ") }),
    workflow: t("A saved workflow names it"),
    queue: t("A queued job names it"),
    "not-ours": t("Setup did not bring it, or it has changed"),
    mentioned: t("An app or a workflow may mean it"),
    linked: t("A link leads to it"),
    shared: t("Another ComfyUI may use its folder"),
    doubt: t("Something that could name it cannot be read"),
    downloading: t("Its download may go on"),
  };
  const name = file.partial ? t("Partial download") : file.name;
  const reason = reasons[file.kept] ?? t("Nothing needs it");
  return h("li", {}, h("b", {}, name), facts(size(file.size), file.folder, reason));
}
