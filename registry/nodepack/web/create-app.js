import { hidingWarning } from "./app-page.js";
import { bound, remembered } from "./browser-storage.js";
import { canvas, canvasName, withPrompt } from "./comfyui-frontend.js";
import { checkbox, h, labelled, note, ticked, tickedValues } from "./dom.js";
import { t } from "./language.js";
import { warn } from "./notices.js";
import { post } from "./requests.js";
import { actionBar, backLink, button, pictureChooser } from "./widgets.js";
import { announceUpdate, takeCanvas } from "./workflow-link.js";

const keyOf = (item) => `${item.nodeId}.${item.widget}`;
const offered = (draft) => [...draft.form.inputs, ...draft.others].map(keyOf);

/**
 * @param {object} _
 * @param {Here} here
 */
export async function createView(_, here) {
  const first = await withPrompt(canvas());
  const draft = await post("/draft", first, here.signal);
  const typed = remembered(`create/${first.workflow.id}`);
  const name = bound(h("input", { value: draft.name || canvasName(), maxlength: 120 }), typed, "name");
  const description = bound(h("textarea", { rows: 3, maxlength: 4000 }, draft.description), typed, "description");
  const hide = bound(checkbox(false), typed, "hide");
  const choice = (checked) => (item) =>
    ticked(
      [item.label, h("small", {}, ` ${item.nodeType} #${item.nodeId}`)],
      bound(checkbox(checked, { value: keyOf(item) }), typed, keyOf(item)),
    );
  const open = draft.others.some((item) => typed.data[keyOf(item)]);
  const inputs = h(
    "fieldset",
    {},
    h("legend", {}, t("Inputs on the form")),
    draft.form.inputs.map(choice(true)),
    draft.others.length > 0 &&
      h("details", { open }, h("summary", {}, t("More: {length}", draft.others)), draft.others.map(choice(false))),
  );

  // The canvas may have changed since this form was drawn. Its values are taken as they are now.
  async function currentCanvas() {
    const now = await withPrompt(canvas());
    if (now.workflow.id === first.workflow.id && String(offered(await post("/draft", now))) === String(offered(draft)))
      return now;
    await here.reload();
    throw new Error(t("The canvas has other inputs now. Look them over, and press again."));
  }
  async function create() {
    if (!name.value.trim()) throw new Error(t("Give the app a name."));
    const made = await post("/apps", {
      ...(await currentCanvas()),
      name: name.value,
      description: description.value,
      hideWorkflow: hide.checked,
      inputs: tickedValues(inputs),
      thumbnail_b64: typed.data.thumbnail_b64,
    });
    typed.clear();
    await here.go("appView", { id: made.id });
    warn(made.warnings);
  }
  const update =
    ({ id }) =>
    async () => {
      await currentCanvas();
      await announceUpdate(await takeCanvas(id), here.go("appView", { id }));
    };
  function existing(app) {
    const text = app.is_sure
      ? t("This workflow already has the app “{name}”. The form below makes a second one.", app)
      : t("This workflow looks like the one that “{name}” was made of. If it is another, use the form below.", app);
    return note(
      [h("p", {}, text), button(t("Bring “{name}” up to date", app), update(app), app.is_sure ? "primary" : "")],
      "warning",
    );
  }

  return [
    backLink(here, "myAppsView", undefined, t("My apps")),
    h("h2", {}, t("New app")),
    draft.existing.map(existing),
    draft.warnings.map((warning) => note(warning, "warning")),
    labelled(t("Name"), name),
    labelled(t("Description"), description),
    inputs,
    pictureChooser(typed),
    ticked(t("Hide the workflow"), hide),
    h("small", {}, hidingWarning()),
    actionBar(
      draft.existing.some((app) => app.is_sure)
        ? button(t("Create a second app"), create)
        : button(t("Create app"), create, "primary"),
    ),
  ];
}
