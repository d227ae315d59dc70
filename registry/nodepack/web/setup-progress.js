// A setup goes on in ComfyUI. Its progress and outcome are shown in every view, and again after a reload.

import { remembered } from "./browser-storage.js";
import { fill, h, sentence, stack } from "./dom.js";
import { t } from "./language.js";
import { say } from "./notices.js";
import { get, poll, post, remove } from "./requests.js";
import { button, progressBars } from "./widgets.js";

export const SYNC = "sync"; // stands for an app's id when a whole lock file is set up

const running = () => remembered("setups"); // names by app id, until the outcome is shown
const watched = new Map();

export function resumeSetups() {
  for (const [id, name] of Object.entries(running().data)) if (name) watchSetup(id, name);
}

/**
 * Resolves to the outcome of the setup of that app that is under way.
 * @type {(id: string) => Promise<Json>}
 */
export const setupOf = (id) => watched.get(id);

/**
 * @param {LocalApp} app
 * @param {{ id: string }[]} items
 */
export async function setUp(app, items) {
  await post(`/apps/${app.id}/setup`, { items: items.map((item) => item.id) });
  watchSetup(app.id, app.name);
}

/** @type {(id: string, name: string) => Promise<Json>} */
export function watchSetup(id, name) {
  if (!watched.has(id)) watched.set(id, follow(id, name));
  return watched.get(id);
}

async function follow(id, name) {
  const path = id === SYNC ? "/sync" : `/apps/${id}/setup`;
  const key = `setup/${id}`;
  running().data[id] = name;
  running().save();
  const steps = stack();
  const title = h("b", {}, t("Setting up “{name}”", { name }));
  say([title, steps, button(t("Cancel"), () => remove(path))], "info", { key, closable: false });
  let state;
  async function step() {
    state = await get(`${path}/progress`);
    fill(steps, progressBars(state.progress ?? []));
    return !state.progress;
  }
  await poll(step, null, (error) => error && fill(steps, `${sentence(error.message)} ${t("Still trying.")}`));
  watched.delete(id);
  delete running().data[id];
  running().save();
  say(outcome(state, name), state.ready ? "info" : "warning", { key });
  return state;
}

function outcome(state, name) {
  if (state.ready) return t("“{name}” is set up.", { name });
  if (!state.items) {
    const stopped = h("b", {}, t("Setting up “{name}” stopped before its end.", { name }));
    return [stopped, state.failure && h("p", {}, sentence(state.failure))];
  }
  const apps = (state.apps ?? []).map((app) => ({ ...app, name: app.slug }));
  const tried = [...apps, ...state.items].filter((item) => ["failed", "restart"].includes(item.state));
  return [
    h("b", {}, t("“{name}” is not ready yet.", { name })),
    tried.map((item) => h("small", {}, `${item.name}: ${item.note}`)),
  ];
}
