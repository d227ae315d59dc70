// A publish goes on in ComfyUI. Its progress and outcome are shown in every view, and again after a reload.

import { remembered } from "./browser-storage.js";
import { fill, h, link, sentence, stack } from "./dom.js";
import { t } from "./language.js";
import { plainWords } from "./messages.js";
import { say } from "./notices.js";
import { get, poll, post, remove } from "./requests.js";
import { button, progressBars } from "./widgets.js";

const unseen = () => remembered("publishing"); // names by app id, until the outcome is closed
const watched = new Map();

export function resumePublishing() {
  for (const [id, name] of Object.entries(unseen().data)) if (name) watch(id, name);
}

// Resolves when the publish of that app ends, if one is under way.
export const publishingOf = (id) => watched.get(id);

/**
 * Says whether the registry now has it.
 * @param {LocalApp} app
 * @param {object} body
 * @param {number} versionBefore
 */
export async function publish(app, body, versionBefore) {
  await post(`/apps/${app.id}/publishing`, body);
  unseen().data[app.id] = app.name;
  unseen().save();
  remembered(`publish/${app.id}`).data.versionBefore = versionBefore;
  remembered(`publish/${app.id}`).save();
  return watch(app.id, app.name);
}

function watch(id, name) {
  watched.set(
    id,
    follow(id, name).finally(() => watched.delete(id)),
  );
  return watched.get(id);
}

async function follow(id, name) {
  const path = `/apps/${id}/publishing`;
  const key = `publishing/${id}`;
  const steps = stack();
  const title = h("b", {}, t("Publishing “{name}”", { name }));
  function cancel() {
    title.textContent = t("Cancelling “{name}”…", { name });
    return remove(path);
  }
  say([title, steps, button(t("Cancel"), cancel)], "info", { key, closable: false });
  let state;
  async function step() {
    state = await get(path);
    fill(steps, progressBars([currentStep(state.progress ?? [])]));
    return !state.progress;
  }
  await poll(step, null, (error) => error && fill(steps, `${sentence(error.message)} ${t("Still trying.")}`));
  function onclose() {
    delete unseen().data[id];
    unseen().save();
  }
  if (state.version) remembered(`publish/${id}`).clear();
  const { versionBefore } = remembered(`publish/${id}`).data;
  say(outcome(state, name, versionBefore), kindOfOutcome(state), { key, onclose });
  return Boolean(state.version);
}

function kindOfOutcome(state) {
  if (!state.version) return "error";
  return state.warnings.length || state.gaps.length ? "warning" : "info";
}

/** @param {ProgressStep[]} progress */
function currentStep(progress) {
  const last = progress.at(-1);
  if (!last || last.done === last.total) return { activity: t("Waiting for the registry") };
  return last.activity === "Uploading" ? { ...last, activity: t("Uploading") } : last;
}

function headline(state) {
  if (!state.changed) return t("Nothing has changed: {slug} stays at version {version}.", state);
  if (state.held) return t("Sent {slug}, version {version}, for review.", state);
  return t("Published {slug}, version {version}.", state);
}

function outcome(state, name, versionBefore) {
  const retry = t(
    "If the registry had already received it, it may still appear there. Publishing again makes no second version.",
  );
  if (state.failure)
    return [h("b", {}, t("Publishing “{name}” failed.", { name })), h("p", {}, sentence(state.failure))];
  if (state.cancelled && state.latest > versionBefore) {
    return [
      h("b", {}, t("It was too late to cancel: “{name}” is published as version {latest}.", { name, ...state })),
      h("p", {}, t("Publish again to send whatever it still lacks.")),
    ];
  }
  if (state.cancelled) {
    const standing = state.latest
      ? t("The registry still has version {latest}.", state)
      : state.latest === 0 && t("The registry does not have it.");
    return [
      h("b", {}, t("Publishing “{name}” was cancelled.", { name })),
      standing && h("p", {}, standing),
      h("p", {}, retry),
    ];
  }
  if (!state.version)
    return [h("b", {}, t("ComfyUI has no word of how publishing “{name}” ended.", { name })), h("p", {}, retry)];
  return [
    h("p", {}, headline(state), " ", link(state.page, t("Open its page"))),
    [...state.warnings, ...state.gaps].map((warning) => h("small", {}, plainWords(warning))),
  ];
}
