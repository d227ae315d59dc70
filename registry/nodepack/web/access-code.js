// The question for the code that shows this browser to be the user's own. It is asked once.

import { remembered } from "./browser-storage.js";
import { fill, h, labelled, note, sentence } from "./dom.js";
import { t } from "./language.js";
import { get, post } from "./requests.js";

export function codeForm(onaccepted) {
  const input = h("input", { autocomplete: "off", spellcheck: "false", required: true });
  const place = h("small");
  const trouble = h("div");
  const showTrouble = (text) => fill(trouble, note(text, "error"));

  async function onsubmit(event) {
    event.preventDefault();
    const kept = remembered("code");
    // The console's whole line may be pasted, and a header takes only Latin letters.
    kept.data.code = input.value
      .split(":")
      .at(-1)
      .replace(/[^0-9a-z]/gi, "");
    try {
      await get("/code/check");
    } catch (error) {
      delete kept.data.code;
      return showTrouble(error.needsCode ? t("That is not the code.") : sentence(error.message));
    }
    kept.save();
    onaccepted();
  }

  post("/code/print").then(
    (printed) => fill(place, t("It is also in the file {file}", printed)),
    (error) => showTrouble(sentence(error.message)),
  );
  return h(
    "form",
    { class: "stack", onsubmit },
    h(
      "p",
      {},
      t(
        "Only this computer’s user may do that. Enter the code that is now in the window where ComfyUI was started. This browser will remember it.",
      ),
    ),
    labelled(t("Code"), input),
    trouble,
    h("button", { class: "primary" }, t("Continue")),
    place,
  );
}
