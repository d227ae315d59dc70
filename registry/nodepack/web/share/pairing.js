// Pairing: the link's secret is traded for a cookie, and then leaves the address bar.

import { fill, h, labelled, muted, note, sentence } from "../dom.js";
import { t } from "../language.js";
import { post } from "../requests.js";
import { button } from "../widgets.js";

/** @typedef {import("./device.js").Device} Device */

const LONGEST_NAME = 40;

export const secretInLink = () => new URLSearchParams(location.hash.slice(1)).get("pair");

// This replaces the tab's entry, so that Back does not bring the secret up again.
const forgetSecret = () => history.replaceState(null, "", location.pathname + location.search);

export function plainHttpNotice() {
  const isPlain = location.protocol === "http:";
  return (
    isPlain && muted(t("This connection is not encrypted: others on the network could see what you send and get."))
  );
}

const usualName = () => /iPhone|iPad|Android|Windows|Mac|Linux(?!; Android)/.exec(navigator.userAgent)?.[0] ?? "";

/**
 * It waits for a tap, so that a messenger's preview of the link does not use it up.
 * @param {string} secret
 * @param {Device | null} paired What this browser is paired as already.
 * @param {(device: Device) => void} onpaired
 */
export function pairingForm(secret, paired, onpaired) {
  const name = h("input", { value: paired?.name ?? usualName(), maxlength: LONGEST_NAME, required: true });
  const trouble = h("div");
  const pair = h("button", { class: paired ? "" : "primary" }, t("Pair this device"));
  const stay = paired && button(t("Continue as “{name}”", paired), () => finish(paired), "primary");
  const form = h(
    "form",
    { class: "stack", onsubmit },
    h("p", {}, t("Pair this device to run the apps that are shared from the computer.")),
    stay,
    labelled(t("The name that the owner will see"), name),
    trouble,
    pair,
    plainHttpNotice(),
  );

  function finish(device) {
    forgetSecret();
    onpaired(device);
  }
  function refuse() {
    forgetSecret();
    fill(form, note(t("This link has expired or was used already. Ask the owner for a new one."), "error"), stay);
  }
  async function onsubmit(event) {
    event.preventDefault();
    pair.disabled = true;
    try {
      finish(await post("/pair", { secret, name: name.value }));
    } catch (error) {
      if (error.status === 403) refuse();
      else fill(trouble, note(sentence(error.message), "error"));
    }
    pair.disabled = false;
  }
  return form;
}
