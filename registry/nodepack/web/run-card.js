// One run of the history.

import { remembered, typedValues } from "./browser-storage.js";
import { facts, fill, h, muted, note, row, sentence } from "./dom.js";
import { offerAsExample } from "./examples.js";
import { host } from "./host.js";
import { locale, t, withUnit } from "./language.js";
import { plainWords, withLabel } from "./messages.js";
import { post, remove, url } from "./requests.js";
import { runButton } from "./run-refusals.js";
import { asText } from "./typed-values.js";
import { button } from "./widgets.js";

/** @param {Run} run */
export const isOver = (run) => !["pending", "running"].includes(run.state);

// Only these are listened to, since a run's events go to one listener, and the command line may be that.
export function startedHere(id) {
  const { data, save } = remembered("runs");
  data.ids = [id, ...(data.ids ?? []).slice(0, 20)];
  save();
}

export const cancelBatchButton = (batch) => button(t("Cancel the batch"), () => post(`/batches/${batch}/cancel`));

const states = () => ({
  pending: t("Waiting in the queue"),
  running: t("Running"),
  done: t("Done"),
  failed: t("Failed"),
  cancelled: t("Cancelled"),
  lost: t("Lost"),
});

/**
 * `app` is given on its own page. `onchange` is told whether a run was added, or else deleted.
 * @param {Run} first
 * @param {Here} here
 * @param {(isAdded: boolean) => unknown} onchange
 * @param {LocalApp} [app]
 */
export function runCard(first, here, onchange, app) {
  const path = `/runs/${first.id}`;
  const element = h("article", { class: "run stack", "data-run": first.id });
  const bar = h("progress", { "aria-label": t("Progress") });
  const activity = h("small");
  const placeInQueue = h("small", { class: "place" });
  const cancel = button(t("Cancel"), () => post(`${path}/cancel`));
  const cancelAll = !app && first.batch && cancelBatchButton(first.batch); // an app's page has it above the batch
  const stop =
    app && !isOver(first) && remembered("runs").data.ids?.includes(first.id)
      ? host.listen?.(first.id, onEvent)
      : undefined;
  here.signal.addEventListener("abort", () => stop?.());
  let state;

  function onEvent({ type, data }) {
    if (!["executing", "progress"].includes(type) || !app.titles[data.node]) return;
    showProgress({ title: app.titles[data.node], done: data.value, total: data.max });
  }
  /** @param {Run["progress"]} progress */
  function showProgress({ title, done, total }) {
    const count = total && t("{done} of {total}", { done, total });
    activity.textContent = [title, count].filter(Boolean).join(": ");
    if (total) Object.assign(bar, { max: total, value: done });
    else bar.removeAttribute("value");
  }
  async function again() {
    // The history keeps no credential, but the form may still hold it.
    const values = Object.fromEntries(
      first.values.filter(({ masked }) => masked).map(({ key }) => [key, typedValues(first.app_id).data[key]]),
    );
    const queued = await post(`${path}/again`, { values, login: await host.login?.() }).catch((error) => {
      error.message = withLabel(error.message, first.values);
      throw error;
    });
    startedHere(queued.prompt_id);
    await onchange(true);
  }
  async function forget() {
    if (
      !(await host.confirm(
        t("Delete the run"),
        t("Delete this run from the history? Its files stay in ComfyUI’s output folder."),
      ))
    )
      return;
    await remove(path);
    await onchange(false);
  }
  /** @param {Run} run */
  function outcome(run) {
    const picture = app?.fields.find((field) => field.upload && field.kind === "image");
    const before = picture && (run.values.find(({ key }) => key === picture.key)?.value ?? picture.value);
    const send = (index) => button(t("Send to an app"), () => here.go("sendView", { run: run.id, index }));
    return [
      run.failure && (run.state === "failed" ? note(sentence(run.failure), "error") : muted(sentence(run.failure))),
      run.outputs.map((made, index) => [
        output(made, url(`${path}/outputs/${index}`)),
        row(
          host.outputActions?.(made, url(`${path}/outputs/${index}`)),
          send(index),
          !host.isDevice && app?.published && offerAsExample(app, run, index, before),
        ),
      ]),
      run.state === "done" && !run.outputs.length && muted(t("It finished, and made no output.")),
      run.notes.map((text) => note(plainWords(text))),
      run.values.length > 0 &&
        h("details", {}, h("summary", {}, t("Values used")), h("dl", {}, run.values.map(valueUsed))),
      row(
        runButton({ id: run.app_id, name: run.app_name }, here, { label: t("Run again") }, again),
        button(t("Delete"), forget, "danger", { "aria-label": t("Delete the run") }),
      ),
    ];
  }
  /** @param {Run} run */
  function update(run) {
    // The card says that it is running, and in the user's language.
    if (run.progress) showProgress({ ...run.progress, title: run.progress.title.replace(/^Running ?/, "") });
    fill(placeInQueue, run.queue_position && t("Place in the queue: {queue_position}", run));
    if (run.state === state) return;
    state = run.state;
    if (isOver(run)) stop?.();
    const title = app ? run.item : button(run.app_name, () => here.go("appView", { id: run.app_id }), "plain");
    const when = new Date(run.started_at).toLocaleString(locale(), { dateStyle: "medium", timeStyle: "short" });
    const took = run.ended_at && withUnit((run.ended_at - run.started_at) / 1000, "second");
    const hadFocus = document.activeElement === cancel;
    fill(
      element,
      h("header", {}, title && h("b", {}, title), h("span", { class: state }, states()[state])),
      facts(!app && run.item, run.version && t("version {version}", run), when, took),
      isOver(run) ? outcome(run) : [state === "running" ? [bar, activity] : placeInQueue, row(cancelAll, cancel)],
    );
    if (hadFocus) [...element.querySelectorAll("button")].at(isOver(run) ? -2 : -1).focus();
  }

  update(first);
  return { element, update };
}

const valueUsed = ({ label, value, masked }) => [
  h("dt", {}, label),
  h("dd", {}, masked ? t("(not kept)") : asText(value)),
];

/**
 * @param {RunOutput} output
 * @param {string} src
 */
function output({ kind, medium, text, filename }, src) {
  if (kind === "text") return h("pre", {}, text);
  const onerror = ({ target }) => target.replaceWith(notShown(target));
  const media =
    kind === "image"
      ? h("img", { src, alt: filename, loading: "lazy", onerror })
      : kind !== "file" && h(kind, { src, controls: true, preload: "metadata", onerror });
  const name = medium === "3d" ? t("3D model: {filename}", { filename }) : filename;
  return h("figure", {}, media, h("figcaption", {}, h("a", { href: src, download: filename }, name)));
}

/**
 * On a phone the usual cause is a lost connection, so the file can be asked for again.
 * @param {HTMLImageElement | HTMLMediaElement} media
 */
function notShown(media) {
  if (!host.isDevice) return muted(t("ComfyUI no longer has this file, or the browser cannot show it."));
  function retry() {
    standIn.replaceWith(media);
    media.setAttribute("src", media.getAttribute("src"));
  }
  const standIn = row(muted(t("This file did not load.")), button(t("Try again"), retry));
  window.addEventListener("online", retry, { once: true });
  return standIn;
}
