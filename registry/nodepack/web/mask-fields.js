// The masks of a run form. Each is uploaded when it is painted, and belongs to the picture that it was painted on.

import { paintedMasks } from "./browser-storage.js";
import { fill, h, row } from "./dom.js";
import { startsEmpty, uploadsDone } from "./fields.js";
import { host } from "./host.js";
import { t } from "./language.js";
import { paintMask } from "./mask-painter.js";
import { query, url } from "./requests.js";
import { button } from "./widgets.js";

const MASK_FOLDER = "masks"; // a subfolder keeps them out of the lists of pictures

async function getFile(address) {
  const reply = await fetch(address).catch(() => null);
  if (reply?.ok) return reply.blob();
  const refusal = await reply?.json().catch(() => null);
  throw new Error(refusal?.error ?? host.noAnswer());
}

/**
 * `values` are the form's. Call `refresh` when one of them has changed.
 * @param {LocalApp} app
 * @param {Record<string, Json>} values
 */
export function maskFields(app, values) {
  const painted = paintedMasks(app.id);
  const fields = app.fields.filter((field) => field.mask);
  const boxes = new Map(fields.map((field) => [field, h("div", { class: "stack mask" })]));

  // An input that is nothing but a mask is painted over the form's picture.
  function backdropOf(field) {
    if (!field.mask.is_mask_only) return field;
    return app.fields.find((other) => other.upload === "image" && !other.mask?.is_mask_only) ?? field;
  }
  const picturesOf = (field) => JSON.stringify([field, backdropOf(field)].map((one) => values[one.key] ?? one.value));
  function maskOf(field) {
    const mask = painted.data[field.key];
    return mask?.pictures === picturesOf(field) ? mask.name : undefined;
  }
  function keep(field, mask) {
    painted.data[field.key] = mask;
    painted.save();
    show(field);
    boxes.get(field).querySelector("button").focus();
  }
  function pathOf(part, field, name = [values[field.key]].flat()[0]) {
    return `/apps/${app.id}/${part}?${query({ key: field.key, value: name })}`;
  }

  async function paint(field) {
    await uploadsDone();
    const backdrop = backdropOf(field);
    if (startsEmpty(backdrop) && !values[backdrop.key]) throw new Error(t("Choose a file for “{label}”.", backdrop));
    const pictures = picturesOf(field);
    const picture = await getFile(url(pathOf("backdrop", backdrop)));
    const earlier = maskOf(field) ? host.uploadUrl(maskOf(field)) : url(pathOf("own_mask", field));
    const mask = await getFile(earlier).catch(() => null); // with none to start from, the sheet is blank
    const title = t("Mask for {label}", field);
    async function save(result) {
      const name = await host.upload(new File([result], `mask-${Date.now()}.png`), MASK_FOLDER);
      keep(field, { name, pictures });
    }
    await paintMask(boxes.get(field).parentElement, { title, picture, mask }, save, t);
    boxes.get(field).querySelector("button").focus();
  }
  function show(field) {
    const mask = maskOf(field);
    const isForSeveral = Array.isArray(values[backdropOf(field).key]);
    fill(
      boxes.get(field),
      mask &&
        h(
          "div",
          { class: "masked" },
          h("img", { class: "preview", src: url(pathOf("backdrop", backdropOf(field))), alt: "" }),
          h("img", { src: host.uploadUrl(mask), alt: t("Mask for {label}", field) }),
        ),
      mask && isForSeveral && h("small", {}, t("Each of the files gets this mask.")),
      row(
        button(mask ? t("Edit the mask") : t("Paint the mask"), () => paint(field)),
        mask && button(t("Remove the mask"), () => keep(field, undefined)),
      ),
    );
  }
  function refresh() {
    for (const field of fields) show(field);
  }

  refresh();
  return {
    boxes,
    refresh,
    /** @param {Field} field */
    standsInFor: (field) => Boolean(field.mask?.is_mask_only && maskOf(field)),
    toSend: () => Object.fromEntries(fields.filter(maskOf).map((field) => [field.key, maskOf(field)])),
  };
}
