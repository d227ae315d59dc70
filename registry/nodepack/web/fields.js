// A control for each kind of input. Each gives its elements, and `read`, which returns its value.
// A value is sent if it was changed, or if `isSet` says so: the run draws what is left out.

import { h, labelled, ticked } from "./dom.js";
import { upload, viewUrl } from "./server.js";

export function control(field) {
  if (field.upload) return file(field);
  if (field.choices?.length && ["combo", "model"].includes(field.kind)) return choice(field);
  return ({ toggle, number, seed, color }[field.kind] ?? text)(field);
}

const plain = (field, input, ...more) => ({ view: labelled(field.label, input, more), read: () => input.value });

function text(field) {
  const value = typeof field.value === "string" ? field.value : JSON.stringify(field.value);
  const long = field.multiline || value.includes("\n") || value.length > 60;
  return plain(field, long ? h("textarea", { rows: 4 }, value) : h("input", { value }));
}

function number(field) {
  const { min, max, step, value } = field;
  const input = h("input", { type: "number", min, max, step: step ?? "any", value });
  if (!((max - min) / (step || 1) <= 1000)) return plain(field, input);
  const slider = h("input", { type: "range", min, max, step: step ?? "any", value, tabindex: -1, "aria-hidden": "true" });
  slider.oninput = () => (input.value = slider.value);
  input.oninput = () => (slider.value = input.value);
  return { view: labelled(field.label, h("span", { class: "pair" }, input, slider)), read: () => input.value };
}

function seed(field) {
  const input = h("input", { inputmode: "numeric", value: field.value });
  const moves = ["randomize", "increment", "decrement"].includes(field.control);
  const fresh = h("input", { type: "checkbox", checked: moves });
  input.oninput = () => (fresh.checked = false);
  return {
    view: [labelled(field.label, input), ticked("A new seed for each run", fresh)],
    read: () => (fresh.checked ? (moves ? undefined : "random") : input.value),
    isSet: () => true,
    // A larger one has been rounded on its way here, and is the one that was typed.
    showUsed: (value) => Number.isSafeInteger(value) && (input.value = value),
  };
}

function toggle(field) {
  const box = h("input", { type: "checkbox", checked: field.value === true });
  return { view: ticked(field.label, box), read: () => box.checked };
}

function color(field) {
  const asNumber = /^\d+$/.test(field.value);
  const value = asNumber ? `#${Number(field.value).toString(16).padStart(6, "0")}` : field.value;
  return /^#[0-9a-f]{6}$/i.test(value) ? plain(field, h("input", { type: "color", value })) : text(field);
}

function options(field) {
  const listed = (field.choices ?? []).map(String);
  const current = listed.find((name) => name.replaceAll("\\", "/") === String(field.value).replaceAll("\\", "/"));
  const absent = current === undefined && h("option", { value: field.value }, `${field.value} (not in this ComfyUI)`);
  return [absent, listed.map((name) => h("option", { value: name, selected: name === current }, name))];
}

const choice = (field) => plain(field, h("select", {}, options(field)));

function file(field) {
  const select = h("select", {}, options(field));
  const accept = field.upload === "file" ? null : `${field.upload}/*`;
  const picker = h("input", { type: "file", accept, "aria-label": `Upload for ${field.label}` });
  const preview = h("img", { class: "preview", alt: "", hidden: true });
  const show = (source) => Object.assign(preview, source ? { src: source, hidden: false } : { hidden: true });
  const showSelected = () => {
    picker.value = "";
    show(field.upload === "image" && field.choices?.includes(select.value) && viewUrl({ filename: select.value, type: "input" }));
  };
  select.onchange = showSelected;
  picker.onchange = () => show(field.upload === "image" && picker.files[0] && URL.createObjectURL(picker.files[0]));
  showSelected();
  return {
    view: [labelled(field.label, select), picker, preview],
    async read() {
      if (picker.files[0]) {
        const name = await upload(picker.files[0]);
        select.append(h("option", { value: name }, name));
        [select.value, picker.value] = [name, ""];
      }
      return select.value;
    },
  };
}
