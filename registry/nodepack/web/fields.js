// A control for each kind of input. Each shows `given`, or else the default, and calls `set` with what the run
// is to get. Undefined leaves it to the app, which draws a new seed or makes a text's choices.

import { checkbox, fill, h, labelled, row, stack, ticked } from "./dom.js";
import { host } from "./host.js";
import { t } from "./language.js";
import { complain } from "./notices.js";

const MOVING = ["randomize", "increment", "decrement"];
const uploads = new Set();
let helpTexts = 0;

/**
 * Such an input gets a new value for each run, unless the user gives one.
 * @param {Field} field
 */
export const moves = (field) => MOVING.includes(field.control);

export const uploadsDone = () => Promise.all(uploads);

/**
 * `values` is changed in place, and `onchange` is told the key.
 * @param {Field[]} fields
 * @param {Record<string, Json>} values
 * @param {(key: string) => void} onchange
 */
export function formFields(fields, values, onchange) {
  const one = (field) =>
    control({ ...field, several: !host.isDevice }, values[field.key], (value) => {
      values[field.key] = value;
      onchange(field.key);
    });
  const isAdvanced = (field) => field.advanced && !field.required;
  const usual = fields.filter((field) => !isAdvanced(field));
  const advanced = fields.filter(isAdvanced);
  const open = advanced.some((field) => values[field.key] !== undefined);
  return [
    usual.map(one),
    advanced.length > 0 && h("details", { open }, h("summary", {}, t("Advanced")), stack(advanced.map(one))),
  ];
}

/**
 * A required text or file has no default to fall back on.
 * @param {Field} field
 */
export const startsEmpty = (field) => Boolean(field.required && (field.upload || field.kind === "text"));

/**
 * @param {Field} field
 * @param {Json} given
 * @param {(value: Json) => void} set
 */
export function control(field, given, set) {
  const make = controlFor(field);
  const help = field.help && h("small", { id: `comfy-apps-help-${++helpTexts}` }, field.help);
  const element = h(
    "div",
    { class: field.required ? "field required" : "field", "data-field": field.key },
    make(field, given, set),
    help,
  );
  const input = element.querySelector("input, select, textarea");
  if (help) input.setAttribute("aria-describedby", help.id);
  if (field.required && field.kind !== "toggle") input.ariaRequired = "true";
  return element;
}

/** @param {Field} field */
function controlFor(field) {
  if (field.upload) return file;
  if (field.choices?.length && ["combo", "model"].includes(field.kind)) return choice;
  return { toggle, number, seed, color }[field.kind] ?? text;
}

function typed(field, input, given, set, initial = input.value) {
  input.value = given ?? initial;
  input.addEventListener("input", () => set(input.value === initial ? undefined : input.value));
  return labelled(field.label, input);
}

/** @param {Field} field */
function text(field, given, set) {
  const value = typeof field.value === "string" ? field.value : JSON.stringify(field.value);
  const isLong = field.multiline || [value, given ?? ""].some((one) => one.includes("\n") || one.length > 60);
  const input = h(isLong ? "textarea" : "input", { rows: isLong && 4, placeholder: startsEmpty(field) && value });
  return typed(field, input, given, set, startsEmpty(field) ? "" : value);
}

function number(field, given, set) {
  const { min, max, value, step = "any" } = field;
  const input = h("input", { type: "number", min, max, step, value });
  const label = typed(field, input, given, set);
  const stepCount = (max - min) / (Number(step) || 1);
  const fitsSlider = stepCount <= 1000; // false without both bounds
  if (!fitsSlider) return label;
  const slider = h("input", { type: "range", min, max, step, value: input.value, tabindex: -1, "aria-hidden": "true" });
  slider.oninput = () => Object.assign(input, { value: slider.value }).dispatchEvent(new Event("input"));
  input.oninput = () => (slider.value = input.value);
  label.append(h("span", { class: "pair" }, input, slider));
  return label;
}

/** @param {Field} field */
function seed(field, given, set) {
  const input = h("input", { inputmode: "numeric", value: given === "random" ? field.value : (given ?? field.value) });
  const fresh = checkbox(given === undefined ? moves(field) : given === "random");
  function update() {
    if (moves(field)) return set(fresh.checked ? undefined : input.value);
    if (fresh.checked) return set("random");
    set(input.value === field.value ? undefined : input.value);
  }
  fresh.oninput = update;
  input.oninput = () => {
    fresh.checked = false;
    update();
  };
  return [labelled(field.label, input), ticked(t("A new seed for each run"), fresh)];
}

// Unticking the box then keeps the seed of the last run.
export function showSeed(form, key, used) {
  const [input, fresh] = form.querySelectorAll(`[data-field="${CSS.escape(key)}"] input`);
  if (fresh?.checked) input.value = used;
}

/** @param {Field} field */
function toggle(field, given, set) {
  const oninput = ({ target }) => set(target.checked === field.value ? undefined : target.checked);
  return ticked(field.label, checkbox(given ?? field.value === true, { oninput }));
}

/** @param {Field} field */
function color(field, given, set) {
  const hex = (value) => (/^\d+$/.test(value) ? `#${Number(value).toString(16).padStart(6, "0")}` : value);
  if (!/^#[0-9a-f]{6}$/i.test(hex(field.value))) return text(field, given, set);
  return typed(field, h("input", { type: "color", value: hex(field.value) }), given && hex(given), set);
}

/**
 * The default and the user's choice are listed even if this ComfyUI lacks them.
 * @param {Field} field
 * @returns {[HTMLSelectElement, string]} The list, and the value that it starts at.
 */
function listOf(field, given) {
  const listed = (field.choices ?? []).map(String);
  const plain = (name) => String(name).replaceAll("\\", "/");
  const own = field.has_sample ? undefined : listed.find((name) => plain(name) === plain(field.value));
  const initial = startsEmpty(field) ? "" : (own ?? String(field.value));
  const absent = (name) =>
    `${name} (${field.has_sample && name === initial ? t("the creator’s sample") : t("not in this ComfyUI")})`;
  const unlisted = [...new Set([initial, given ?? initial])].filter(
    (name) => !listed.includes(name) || (field.has_sample && name === initial),
  );
  const options = [
    ...unlisted.map((name) => [name, name ? absent(name) : t("Choose a file")]),
    ...listed.map((name) => [name, name]),
  ];
  return [
    h(
      "select",
      {},
      options.map(([value, label]) => h("option", { value }, label)),
    ),
    initial,
  ];
}

function choice(field, given, set) {
  const [list, initial] = listOf(field, given);
  return typed(field, list, given, set, initial);
}

/**
 * Files are uploaded when they are picked, so that their names can be remembered. Several make a batch.
 * @param {Field} field
 */
function file(field, given, set) {
  const known = new Set(field.choices);
  if (host.isDevice) {
    // A device is not told which files ComfyUI has, so it calls none of them absent.
    const hasOwnDefault = !field.has_sample && !startsEmpty(field);
    for (const name of [hasOwnDefault && field.value, given]) if (name) known.add(name);
  }
  const [list, initial] = listOf({ ...field, choices: [...known] }, given && [given].flat()[0]);
  const accept = ["file", "3d"].includes(field.upload) ? null : `${field.upload}/*`;
  const picker = h("input", {
    type: "file",
    accept,
    multiple: field.several,
    "aria-label": t("Upload for {label}", field),
    onchange,
  });
  const shown = h("div");

  // The names of a device's uploads are random, so they are numbered instead.
  function numberUploads() {
    const uploaded = [...list.options].filter((option) => option.value !== initial);
    for (const [index, option] of uploaded.entries()) option.text = t("Your file {number}", { number: index + 1 });
  }
  function show(value = initial) {
    if (host.isDevice) numberUploads();
    const tag = { image: "img", video: "video", audio: "audio" }[field.upload];
    const src = host.uploadUrl(list.value);
    const onerror = ({ target }) => host.isDevice && target.remove(); // a device is shown only its own uploads
    if (Array.isArray(value))
      fill(shown, h("small", {}, t("A run for each of these files: {names}", { names: value.join(", ") })));
    else
      fill(
        shown,
        tag &&
          known.has(value) &&
          h(tag, { class: "preview", src, onerror, ...(tag === "img" ? { alt: "" } : { controls: true }) }),
      );
  }
  async function take(files) {
    const names = [];
    for (const one of files) {
      fill(shown, h("small", {}, t("Uploading {name}", one)));
      names.push(await host.upload(one, field.upload === "3d" ? "3d" : ""));
    }
    for (const name of names) {
      if (known.has(name)) continue;
      known.add(name);
      list.append(h("option", { value: name }, name));
    }
    list.value = names[0];
    given = names.length > 1 ? names : names[0];
    set(given);
  }
  function onchange({ target }) {
    const taking = target.files.length > 0 && take([...target.files]);
    if (!taking) return;
    target.value = "";
    uploads.add(taking);
    taking.catch(complain).then(() => uploads.delete(taking) && show(given));
  }
  function choose(value) {
    given = value;
    set(given);
    show(given);
  }

  const label = typed(field, list, given && [given].flat()[0], choose, initial);
  show(given);
  return [label, host.isDevice ? pickerButtons(field, picker, onchange) : picker, shown];
}

/**
 * The camera has a button of its own, since Android's chooser of pictures does not offer it.
 * @param {Field} field
 * @param {HTMLInputElement} picker
 * @param {(event: Json) => void} onchange
 */
function pickerButtons(field, picker, onchange) {
  function opener(label, input) {
    input.hidden = true;
    return [h("button", { type: "button", onclick: () => input.click() }, label), input];
  }
  if (field.upload !== "image") return row(opener(t("Upload a file"), picker));
  const camera = h("input", { type: "file", accept: "image/*", capture: "environment", onchange });
  return row(opener(t("Take a photo"), camera), opener(t("From the gallery"), picker));
}
