import { fill, h, labelled } from "./dom.js";
import { size, t } from "./language.js";
import { clearNotices, complain } from "./notices.js";

const PICTURE_SIDE = 768;

/**
 * While its action runs it ignores presses. It is not disabled, which would take the keyboard's focus from it.
 * @param {Content} label
 * @param {() => unknown} action
 * @param {string} [kind] Its class, such as "primary" or "danger".
 * @param {Attributes} [more]
 */
export function button(label, action, kind = "", more = {}) {
  async function onclick() {
    if (element.ariaDisabled === "true") return;
    clearNotices();
    element.ariaDisabled = "true";
    try {
      await action();
    } catch (error) {
      complain(error, () => element.isConnected && onclick());
    } finally {
      element.ariaDisabled = null;
    }
  }
  const element = h("button", { type: "button", class: kind, onclick, ...more }, label);
  return element;
}

/**
 * @param {Here} here
 * @param {string} view
 * @param {object} [params]
 * @param {string} [label]
 */
export const backLink = (here, view, params, label = t("Back")) =>
  h(
    "div",
    {},
    button(`‹ ${label}`, () => here.back(view, params), "plain"),
  );

/**
 * A view's main actions, which stay in sight on a long form.
 * @param {...Content} children
 */
export const actionBar = (...children) => h("div", { class: "actions" }, children);

// `picture` is an `img`, or nothing.
export function card(id, name, line, picture, onclick) {
  const hue = [...name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 360, 0);
  picture?.addEventListener("error", () => picture.remove());
  const cover = h("span", { class: "cover", "aria-hidden": "true" }, [...name][0].toUpperCase(), picture);
  cover.style.background = `linear-gradient(140deg, hsl(${hue} 35% 38%), hsl(${hue + 40} 40% 22%))`;
  return h(
    "button",
    { type: "button", class: "card", "data-key": id, onclick },
    cover,
    h("b", {}, name),
    h("small", {}, line),
  );
}

/** @param {ProgressStep[]} steps */
export const progressBars = (steps) =>
  steps.map(({ activity, done, total }) => [
    h("small", {}, activity, total > 0 && `: ${t("{done} of {total}", { done: size(done), total: size(total) })}`),
    h("progress", { "aria-label": activity, max: total, value: total && done }),
  ]);

/**
 * It is shrunk at once, so that it can be remembered with the rest of the form, as `thumbnail_b64`.
 * @param {Pick<Remembered, "data" | "save">} entry
 * @param {string} [current] The address of the picture that the app has.
 */
export function pictureChooser({ data, save }, current) {
  const shown = h("div");
  const show = () =>
    fill(
      shown,
      (data.thumbnail_b64 ?? current) && h("img", { class: "preview", src: data.thumbnail_b64 ?? current, alt: "" }),
    );
  async function onchange({ target }) {
    if (!target.files[0]) return;
    try {
      data.thumbnail_b64 = shrunk(await createImageBitmap(target.files[0]));
      save();
      show();
    } catch {
      complain(new Error(t("That file is not a picture.")));
    }
    target.value = "";
  }
  show();
  return [labelled(t("Picture"), h("input", { type: "file", accept: "image/*", onchange })), shown];
}

function shrunk(bitmap) {
  const scale = Math.min(1, PICTURE_SIDE / Math.max(bitmap.width, bitmap.height));
  const canvas = h("canvas", { width: Math.ceil(bitmap.width * scale), height: Math.ceil(bitmap.height * scale) });
  canvas.getContext("2d").drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL("image/webp", 0.9);
}
