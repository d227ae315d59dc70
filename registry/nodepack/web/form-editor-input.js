// One input in the form editor.

import { checkbox, h, labelled, row, select, stack, ticked } from "./dom.js";
import { control } from "./fields.js";
import { t } from "./language.js";
import { button } from "./widgets.js";

/**
 * The field as the run form would get it.
 * @param {Field} field
 * @param {Record<string, Json>} [changes]
 */
export function changed(field, changes = {}) {
  const merged = {
    ...field,
    ...changes,
    value: changes.default ?? field.value,
    control: changes.seed_behavior ?? field.control,
  };
  const present = Object.entries(merged).filter(([, value]) => value !== null);
  return /** @type {Field} */ (Object.fromEntries(present));
}

export function inputEditor(field, earlier, { set, move, remove, reveal }) {
  const changes = { ...earlier };
  const now = changed(field, changes);
  const title = h("span", {}, now.label);
  function change(name, value) {
    changes[name] = value;
    if (value === undefined) delete changes[name];
    title.textContent = changes.label ?? field.label;
    set(changes);
  }
  const typed = (name, more) =>
    h("input", {
      value: now[name],
      oninput: ({ target }) => change(name, target.value || (name === "label" ? "" : null)),
      ...more,
    });
  const flag = (name, label) =>
    ticked(label, checkbox(now[name], { oninput: ({ target }) => change(name, target.checked) }));
  const bound = (name, label) => labelled(label, typed(name, { type: "number", step: "any" }));
  const isNumber = ["number", "seed"].includes(field.kind);
  const asDefault = {
    ...field,
    label: t("Default"),
    help: null,
    required: false,
    kind: field.kind === "seed" ? "text" : field.kind,
  };
  const behaviours = [
    ["fixed", t("Stays the same")],
    ["randomize", t("Is random")],
    ["increment", t("Goes up")],
    ["decrement", t("Goes down")],
  ];
  return h(
    "details",
    { class: "input-editor", onfocusin: reveal },
    h("summary", {}, title, h("small", {}, ` ${field.node}`)),
    stack(
      labelled(t("Label"), typed("label", { maxlength: 120 })),
      labelled(t("Help text"), typed("help", { maxlength: 500 })),
      control(asDefault, changes.default, (value) => change("default", value)),
      field.kind === "seed" &&
        labelled(
          t("For each run it"),
          select(behaviours, now.control ?? "fixed", {
            oninput: ({ target }) => change("seed_behavior", target.value),
          }),
        ),
      isNumber &&
        h("div", { class: "bounds" }, bound("min", t("Minimum")), bound("max", t("Maximum")), bound("step", t("Step"))),
      row(flag("required", t("Required")), flag("advanced", t("Advanced"))),
      row(
        button(t("Move up"), () => move(-1)),
        button(t("Move down"), () => move(1)),
        button(t("Remove"), remove, "danger"),
      ),
    ),
  );
}
