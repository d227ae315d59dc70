// A phone's photo goes up as it is, unless ComfyUI could not read it or it is over the device's limit.

import { h } from "../dom.js";
import { t } from "../language.js";
import { say } from "../notices.js";

const MOST_PIXELS = 4096 * 4096; // the largest canvas of iOS
const SMALLEST_SIDE = 512;
const QUALITY = 0.92;

/**
 * @param {File} file
 * @param {number} limit In bytes.
 * @returns {Promise<File>}
 */
export async function uploadable(file, limit) {
  const isHeic = /^image\/hei[cf]/.test(file.type) || /\.hei[cf]$/i.test(file.name);
  const isLargePhoto = file.type === "image/jpeg" && file.size > limit;
  if (!isHeic && !isLargePhoto) return file;

  const photo = await createImageBitmap(file).catch(() => null);
  if (photo) return asJpeg(photo, file.name, limit);
  if (!isHeic) throw new Error(t("That file is not a picture."));
  throw new Error(t("This browser cannot read HEIC photos. Choose a JPEG, or set the camera to save JPEG."));
}

/** @type {(photo: ImageBitmap, name: string, limit: number) => Promise<File>} */
async function asJpeg(photo, name, limit) {
  let scale = Math.min(1, Math.sqrt(MOST_PIXELS / (photo.width * photo.height)));
  let drawn = await draw(photo, scale);
  while (drawn.content.size > limit && drawn.width > SMALLEST_SIDE) {
    scale *= 0.75;
    drawn = await draw(photo, scale);
  }
  photo.close();
  if (scale < 1) say(t("The photo was made smaller, to {width} × {height}.", drawn));
  return new File([drawn.content], `${name.replace(/\.[^.]*$/, "")}.jpg`, { type: "image/jpeg" });
}

/** @type {(photo: ImageBitmap, scale: number) => Promise<{ content: Blob, width: number, height: number }>} */
async function draw(photo, scale) {
  const width = Math.floor(photo.width * scale);
  const height = Math.floor(photo.height * scale);
  const canvas = h("canvas", { width, height });
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.drawImage(photo, 0, 0, width, height);
  const content = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", QUALITY));
  return { content, width, height };
}
