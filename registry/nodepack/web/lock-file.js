// Exports the installed apps as a lock file, and makes this machine match one.

import { remembered } from "./browser-storage.js";
import { checkbox, facts, fill, h, labelled, muted, note, sentence, stack, ticked } from "./dom.js";
import { t } from "./language.js";
import { complain } from "./notices.js";
import { reachList } from "./reach.js";
import { get, post } from "./requests.js";
import { amount, consentBoxes, itemRow, wantedIn } from "./setup.js";
import { SYNC, watchSetup } from "./setup-progress.js";
import { actionBar, backLink, button } from "./widgets.js";

/**
 * @param {object} _
 * @param {Here} here
 */
export async function lockView(_, here) {
  const chosen = remembered("lock"); // the file's name, and its bytes as `lock_b64`
  const exported = stack();
  const imported = stack();
  const askForPlan = () => post("/sync/plan", { lock_b64: chosen.data.lock_b64 }, here.signal);

  async function save() {
    const { name, text, left_out, warnings } = await get("/lock", here.signal);
    const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    h("a", { href, download: name }).click();
    const leftOut = left_out.map((app) => `${t("“{name}” is left out.", app)} ${sentence(app.reason)}`);
    fill(
      exported,
      [...leftOut, ...warnings].map((warning) => note(warning, "warning")),
    );
  }

  /** @param {Promise<Json>} coming A plan, or the outcome of a sync. */
  async function show(coming) {
    fill(imported, muted(t("Loading…")));
    try {
      const outcome = await coming;
      const plan = outcome.apps ? outcome : await askForPlan();
      fill(imported, h("h3", {}, chosen.data.name), planned(plan, start));
    } catch (error) {
      if (!here.signal.aborted) fill(imported, note(sentence(error.message), "error"));
    }
  }

  async function start(choice) {
    await post("/sync", { lock_b64: chosen.data.lock_b64, ...choice });
    show(watchSetup(SYNC, chosen.data.name));
  }

  async function onchange({ target }) {
    const [file] = target.files;
    if (!file) return;
    try {
      Object.assign(chosen.data, { name: file.name, lock_b64: await base64Of(file) });
    } catch (error) {
      complain(error);
      return;
    }
    chosen.save();
    target.value = "";
    show(askForPlan());
  }

  const state = await get("/sync/progress", here.signal);
  if (chosen.data.lock_b64) show(state.progress ? watchSetup(SYNC, chosen.data.name) : askForPlan());
  return [
    backLink(here, "myAppsView"),
    h("h2", {}, t("Lock file")),
    muted(
      t("A lock file lists your apps with their versions, models and packs, so that another machine gets the same."),
    ),
    button(t("Export"), save),
    exported,
    labelled(t("Import a lock file"), h("input", { type: "file", accept: ".json", onchange })),
    imported,
  ];
}

/** @type {(file: File) => Promise<string>} */
const base64Of = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

function planned(plan, start) {
  const wanted = plan.closed ? [] : wantedIn(plan);
  const consents = consentBoxes(wanted);
  const missing = plan.apps.filter((app) => app.state === "missing");
  const allowed = new Map(missing.filter((app) => app.reach.length).map((app) => [app, checkbox(false)]));

  function sync() {
    const apps = missing.filter((app) => !allowed.has(app) || allowed.get(app).checked);
    const items = consents.chosen();
    if (!apps.length && !items.length) throw new Error(t("Tick what may be brought."));
    return start({
      apps: apps.map((app) => app.id),
      items: items.map((item) => item.id),
      allow_reach: apps.flatMap((app) => app.reach.map((finding) => finding.identity)),
    });
  }

  const useOwnFile = (model) => !plan.closed && (() => start({ own_files: [model.id] }));
  return [
    plan.ready && note(t("This machine matches the lock file.")),
    plan.conflicts.map((text) => note(text, "error")),
    h(
      "ul",
      { class: "list" },
      plan.apps.map((app) => appRow(app, allowed.get(app))),
      plan.items.map((item) => itemRow(item, useOwnFile(item))),
    ),
    plan.notes.map((text) => note(text, "warning")),
    plan.closed && wantedIn(plan).length > 0 && note(sentence(plan.closed), "warning"),
    wanted.length > 0 && plan.free_bytes != null && h("p", {}, amount(plan, wanted)),
    consents.rows,
    missing.length + wanted.length > 0 && actionBar(button(t("Bring what is missing"), sync, "primary")),
  ];
}

function appRow(app, allowBox) {
  const states = { here: t("here"), missing: t("missing"), failed: t("failed") };
  return h(
    "li",
    {},
    h("b", {}, `${app.slug}@${app.version}`),
    h("span", { class: app.state === "here" ? "done" : "failed" }, states[app.state]),
    facts(app.registry, app.spends_credits && t("Spends credits"), app.note),
    allowBox && stack(reachList(app.reach), ticked(t("Allow “{name}” to do this?", { name: app.slug }), allowBox)),
  );
}
