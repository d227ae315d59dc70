import { h, labelled, note, row } from "./dom.js";
import { formFields, moves, showSeed, startsEmpty, uploadsDone } from "./fields.js";
import { host } from "./host.js";
import { t } from "./language.js";
import { latestRuns } from "./latest-runs.js";
import { maskFields } from "./mask-fields.js";
import { plainWords, withLabel } from "./messages.js";
import { warn } from "./notices.js";
import { post } from "./requests.js";
import { startedHere } from "./run-card.js";
import { needsTheUser, runButton } from "./run-refusals.js";
import { typedInto } from "./typed-values.js";
import { actionBar, button } from "./widgets.js";

const MOST_RUNS = 100;

export const creditsNote = () =>
  note(t("It uses partner nodes, so each run spends credits of your Comfy account."), "warning");

/**
 * @param {LocalApp} app
 * @param {Here} here
 */
export async function runForm(app, here) {
  const typed = typedInto(app);
  const masks = maskFields(app, typed.values);
  const count = h("input", { type: "number", min: 1, max: MOST_RUNS, value: 1, required: true });
  const seeds = app.fields.filter((field) => field.kind === "seed").map((field) => field.key);
  const results = latestRuns(app, here, onlatest);

  function onlatest(run) {
    for (const { key, value, masked } of run.values) {
      if (masked) typed.keepSecret(key);
      if (seeds.includes(key)) showSeed(form, key, value);
    }
  }
  async function run() {
    if (!count.reportValidity()) return;
    await uploadsDone();
    const given = app.fields.map((field) => [field.key, valueToSend(field)]).filter(([, value]) => value !== undefined);
    const values = Object.fromEntries(given.filter(([, value]) => !Array.isArray(value)));
    const each = Object.fromEntries(given.filter(([, value]) => Array.isArray(value)));
    const body = { values, masks: masks.toSend(), login: app.spends_credits ? await host.login?.() : undefined };
    try {
      if (count.valueAsNumber > 1 || Object.keys(each).length)
        await runBatch(app, { ...body, each, count: count.valueAsNumber });
      else startedHere((await post(`/apps/${app.id}/run`, body)).prompt_id);
    } catch (error) {
      const unmasked = app.fields.find((field) => error.message.startsWith(`"${field.label}" needs a mask`));
      if (unmasked) focusOn(unmasked, ".mask button");
      const refused = app.fields.find((field) => error.message.startsWith(`"${field.key}"`));
      if (!refused || needsTheUser(error)) throw error;
      focusOn(refused);
      throw new Error(withLabel(error.message, app.fields));
    }
    await results.showNew();
  }
  const boxOf = (field) => form.querySelector(`[data-field="${CSS.escape(field.key)}"]`);
  function focusOn(field, selector = "input, select, textarea") {
    boxOf(field).closest("details")?.setAttribute("open", "");
    /** @type {HTMLElement} */
    const input = boxOf(field).querySelector(selector);
    input.focus();
    boxOf(field).scrollIntoView({ block: "center" }); // or the refusal above could cover it
  }
  function valueToSend(field) {
    const value = typed.values[field.key];
    if (value !== undefined || !field.required) return value;
    if (moves(field) || masks.standsInFor(field)) return undefined;
    if (!startsEmpty(field)) return field.value;
    focusOn(field);
    throw new Error(t("“{label}” is required.", field));
  }
  function onchange(key) {
    typed.changed(key);
    masks.refresh();
  }
  function onkeydown(event) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.stopPropagation(); // or ComfyUI would queue its canvas too
    start.click();
  }
  async function reset() {
    typed.clear();
    await here.reload();
  }

  const attributes = { "aria-keyshortcuts": "Control+Enter" };
  const start = runButton(app, here, { label: t("Run"), kind: "primary", attributes }, run);
  const form = h(
    "div",
    { class: "stack", onkeydown },
    formFields(app.fields, typed.values, onchange),
    app.fields.length > 0 && h("div", {}, button(t("Reset to the defaults"), reset, "plain")),
    app.spends_credits && !host.isDevice && creditsNote(),
    actionBar(row(start, !host.isDevice && h("div", { class: "count" }, labelled(t("Times"), count)))),
  );
  for (const [field, box] of masks.boxes) boxOf(field).append(box);
  for (const [field, question] of typed.questions(here)) {
    boxOf(field).append(question);
    boxOf(field).closest("details")?.setAttribute("open", "");
  }
  await results.loaded;
  return [form, results.element];
}

async function runBatch(app, body) {
  const path = `/apps/${app.id}/batch`;
  const started = await post(path, body).catch(async (error) => {
    if (error.status !== 409 || needsTheUser(error)) throw error;
    const runs = Object.values(body.each).reduce((product, values) => product * values.length, body.count);
    const question = t("Each run spends credits of your Comfy account. Runs in this batch: {runs}.", { runs });
    return (await host.confirm(t("Spend credits?"), question)) && post(path, { ...body, confirmed: true });
  });
  if (started) warn(started.refused.map(({ item, error }) => `${item}: ${plainWords(withLabel(error, app.fields))}`));
}
