import { HIDING, appView } from "./app-page.js";
import { button, h, labelled, note, ticked } from "./dom.js";
import { back } from "./my-apps.js";
import { canvas, confirm, post } from "./server.js";

export async function createView(go) {
  const { graphs, saved, fileName } = await canvas();
  const draft = await post("/draft", graphs);
  const name = h("input", { value: draft.name || fileName, maxlength: 120 });
  const description = h("textarea", { rows: 3, maxlength: 4000 }, draft.description);
  const picture = h("input", { type: "file", accept: "image/png,image/jpeg,image/webp" });
  const hide = h("input", { type: "checkbox" });
  const choice = (checked) => (item) =>
    ticked(
      [item.label, h("small", {}, ` ${item.nodeType} #${item.nodeId}`)],
      h("input", { type: "checkbox", value: `${item.nodeId}.${item.widget}`, checked }),
    );
  const inputs = h(
    "fieldset",
    {},
    h("legend", {}, "Inputs on the form"),
    draft.form.inputs.map(choice(true)),
    draft.others.length > 0 &&
      h("details", {}, h("summary", {}, `${draft.others.length} more`), draft.others.map(choice(false))),
  );

  async function create() {
    if (!name.value.trim()) throw new Error("give the app a name");
    const body = {
      ...graphs,
      name: name.value,
      description: description.value,
      hideWorkflow: hide.checked,
      inputs: [...inputs.querySelectorAll(":checked")].map((box) => box.value),
      thumbnail_b64: picture.files[0] && (await asDataUrl(picture.files[0])),
      saved_workflow: saved,
    };
    const made = await post("/apps", body).catch(async (error) => {
      if (error.status !== 409) throw error;
      const question = `There is already an app called “${name.value}”. Replace it with the open workflow?`;
      return (await confirm("Replace the app", question)) && post("/apps", { ...body, replace: true });
    });
    if (made) await go(appView, made.id, made.warnings.map((warning) => note(warning, "warning")));
  }

  return [
    back(go),
    h("h2", {}, "New app"),
    draft.warnings.map((warning) => note(warning, "warning")),
    labelled("Name", name),
    labelled("Description", description),
    inputs,
    labelled("Thumbnail", picture),
    ticked("Hide the workflow", hide),
    h("small", {}, HIDING),
    button("Create app", create, "primary"),
  ];
}

function asDataUrl(file) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result) });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}
