// Saving and sharing an output. Browsers offer their share sheet only over HTTPS.

import { h } from "../dom.js";
import { t } from "../language.js";
import { say } from "../notices.js";
import { button } from "../widgets.js";

/**
 * @param {RunOutput} output
 * @param {string} address
 */
export function outputActions(output, address) {
  const canShare = Boolean(navigator.share);
  if (output.kind === "text") return canShare && button(t("Share"), () => navigator.share({ text: output.text }));

  const save = h("a", { class: "save primary", href: address, download: output.filename }, t("Save"));
  if (canShare) return [save, shareButton(output.filename, address)];
  const hint = h("small", { class: "hint" }, t("Touch and hold the picture to share it or add it to your photos."));
  return [save, output.kind === "image" && hint];
}

/** @type {(name: string, address: string) => HTMLButtonElement} */
function shareButton(name, address) {
  let file;
  async function share() {
    const wasFetched = Boolean(file);
    file ??= await fetchFile(name, address);
    try {
      await navigator.share({ files: [file] });
    } catch (error) {
      if (error.name === "AbortError") return; // the user closed the sheet
      if (wasFetched) throw new Error(t("This browser cannot share that file. Save it instead."));
      say(t("The file is ready. Press Share again.")); // a tap does not outlast a long download
    }
  }
  return button(t("Share"), share);
}

/** @type {(name: string, address: string) => Promise<File>} */
async function fetchFile(name, address) {
  const reply = await fetch(address).catch(() => null);
  const content = reply?.ok && (await reply.blob().catch(() => null));
  if (!content) throw new Error(t("This file did not load."));
  return new File([content], name, { type: content.type });
}
