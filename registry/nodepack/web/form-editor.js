// The form editor. It remembers and sends only what was changed, so the rest goes on following the workflow.

import { bound, remembered } from "./browser-storage.js";
import { confirm } from "./comfyui-frontend.js";
import { checkbox, fill, h, labelled, note, row, select, stack, ticked, tickedValues } from "./dom.js";
import { formFields, uploadsDone } from "./fields.js";
import { changed, inputEditor } from "./form-editor-input.js";
import { t } from "./language.js";
import { markdown } from "./markdown.js";
import { thumbnailOf } from "./my-apps.js";
import { say } from "./notices.js";
import { get, post } from "./requests.js";
import { actionBar, backLink, button, pictureChooser } from "./widgets.js";

/**
 * @param {{ id: string }} params
 * @param {Here} here
 */
export async function editorView({ id }, here) {
  const [app, form] = await Promise.all([get(`/apps/${id}`, here.signal), get(`/apps/${id}/form`, here.signal)]);
  const kept = remembered(`edits/${id}`);
  const { data: edits } = kept;
  const draft = { data: edits, save };
  const fields = new Map(form.inputs.map((field) => [field.key, field]));
  const list = stack();
  const adder = h("div");
  const preview = h("div", { class: "preview-pane stack", tabindex: 0, role: "region", "aria-label": t("Preview") });
  const name = bound(h("input", { value: app.name, maxlength: 120 }), draft, "name");
  const description = bound(h("textarea", { rows: 4, maxlength: 4000 }, app.description), draft, "description");
  const editors = new Map();

  function order() {
    const keys = [...form.order, ...Object.keys(edits.inputs ?? {})].filter(
      (key) => fields.has(key) && !edits.removed?.includes(key),
    );
    return [...new Set([...(edits.order ?? []).filter((key) => keys.includes(key)), ...keys])];
  }
  function save(key) {
    kept.save();
    const shown = order().map((one) => changed(fields.get(one), edits.inputs?.[one]));
    fill(
      preview,
      h("b", {}, name.value),
      markdown(description.value),
      formFields(shown, {}, () => {}),
    );
    reveal(key);
  }
  function reveal(key) {
    /** @type {HTMLElement} */
    const field = key && preview.querySelector(`[data-field="${CSS.escape(key)}"]`);
    if (field && preview.contains(field.closest("details"))) field.closest("details").open = true;
    preview.scrollTop = field ? field.offsetTop - 8 : 0;
  }
  function arrange(key) {
    const focused = /** @type {HTMLElement} */ (document.activeElement);
    for (const one of order())
      if (!editors.has(one)) editors.set(one, inputEditor(fields.get(one), edits.inputs?.[one], actionsFor(one)));
    fill(
      list,
      order().map((one) => editors.get(one)),
    );
    const others = [...fields.values()].filter((field) => !order().includes(field.key));
    const choices = select(
      others.map((field) => [field.key, `${field.label} (${field.node})`]),
      null,
      { "aria-label": t("Another input") },
    );
    fill(
      adder,
      others.length > 0 &&
        h(
          "div",
          { class: "adder" },
          choices,
          button(t("Add"), () => add(choices.value)),
        ),
    );
    if (list.contains(focused)) focused.focus();
    save(key);
  }
  function add(key) {
    edits.order = [...order(), key];
    edits.removed = edits.removed?.filter((one) => one !== key);
    edits.inputs = { [key]: {}, ...edits.inputs };
    arrange(key);
    Object.assign(editors.get(key), { open: true }).querySelector("input").focus();
  }
  const actionsFor = (key) => ({
    reveal: () => reveal(key),
    set(changes) {
      edits.inputs = { ...edits.inputs, [key]: changes };
      save(key);
    },
    move(places) {
      const keys = order();
      const from = order().indexOf(key);
      keys.splice(Math.max(from + places, 0), 0, ...keys.splice(from, 1));
      edits.order = keys;
      arrange(key);
    },
    remove() {
      edits.removed = [...(edits.removed ?? []), key];
      arrange();
      adder.querySelector("select").focus();
    },
  });

  function oninput() {
    edits.outputs = tickedValues(outputs).map(Number);
    kept.save();
  }
  const output = ({ id: node, title }) =>
    ticked(title, checkbox((edits.outputs ?? form.counting).includes(node), { value: node }));
  const outputs = h("fieldset", { oninput }, h("legend", {}, t("Outputs that count")), form.outputs.map(output));

  async function commit() {
    await uploadsDone();
    await post(`/apps/${id}/form`, edits);
    kept.clear();
    await here.go("appView", { id });
    say(t("The form is saved."));
  }
  const hasEdits = () => Object.values(edits).some((value) => value !== undefined);
  async function discard() {
    if (hasEdits() && !(await confirm(t("Discard the changes"), t("The form stays as it was last saved.")))) return;
    kept.clear();
    await here.back("appView", { id });
  }

  arrange();
  return [
    backLink(here, "appView", { id }),
    h("h2", {}, t("Edit the form")),
    hasEdits() && note(t("These are your changes from before. They are not saved yet.")),
    labelled(t("Name"), name),
    labelled(t("Description"), description),
    pictureChooser(draft, thumbnailOf(app)),
    app.published
      ? button(t("Examples"), () => here.go("examplesView", { id }))
      : h("small", {}, t("Examples can be added once the app is published.")),
    h("h3", {}, t("Inputs")),
    list,
    adder,
    form.outputs.length > 0 && outputs,
    actionBar(
      h("details", { open: true }, h("summary", {}, t("Preview")), preview),
      row(button(t("Save"), commit, "primary"), button(t("Discard"), discard)),
    ),
  ];
}
