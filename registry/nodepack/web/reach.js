// What an app does beyond ComfyUI's own folders, and the question by which its user allows that.

import { facts, h, row } from "./dom.js";
import { t } from "./language.js";
import { complain, say } from "./notices.js";

// Characters that show as nothing, or that reorder the text around them. Line breaks and tabs show as themselves.
const INVISIBLE = /(?![\n\t ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

/** @param {string} kind */
export function reachInWords(kind) {
  const words = {
    code: t("Runs code"),
    writes: t("Writes outside ComfyUI’s folders"),
    reads: t("Reads outside ComfyUI’s folders"),
    network: t("Contacts an address"),
  };
  return words[kind] ?? kind;
}

/** @param {string} text */
function spelledOut(text) {
  const lines = text.replaceAll("\r\n", "\n");
  return lines.replace(INVISIBLE, (character) => `\\u{${character.codePointAt(0).toString(16)}}`);
}

/** @param {Reach} finding */
function reachItem({ kind, class_type, canvas_id, input, value }) {
  const node = canvas_id ? `${class_type} #${canvas_id}` : class_type;
  const shown =
    value === null
      ? h("p", {}, t("Its value is put together during the run, so it cannot be shown."))
      : h("pre", { dir: "ltr" }, spelledOut(value));
  return h("li", {}, h("b", {}, reachInWords(kind)), facts(spelledOut(node), spelledOut(input)), shown);
}

/**
 * Returns each finding with its node and its whole value, or false if there is none.
 * @param {Reach[]} reach
 */
export const reachList = (reach) => reach.length > 0 && h("ul", { class: "list reach" }, reach.map(reachItem));

/**
 * Asks the user to allow what it shows. Its buttons come last, so that a long value is scrolled through first.
 * @param {{ name: string, reach: Reach[], also?: Content, label: string }} question `label` is on the button that allows.
 * @param {(identities: string[]) => Promise<unknown>} onallow It gets the identities of the findings that were shown.
 */
export function askToAllow({ name, reach, also, label }, onallow) {
  function allow() {
    notice.remove();
    onallow(reach.map((finding) => finding.identity)).catch((error) => complain(error, allow));
  }
  const title = h("b", { tabindex: -1 }, t("Allow “{name}” to do this?", { name }));
  const question = h(
    "div",
    { class: "stack question" },
    title,
    reach.length > 0 && h("p", {}, t("It acts with your rights on this computer. Allow only what you understand.")),
    reachList(reach),
    also,
    row(
      h("button", { type: "button", class: "danger", onclick: allow }, label),
      h("button", { type: "button", onclick: () => notice.remove() }, t("Do not allow")),
    ),
  );
  const notice = say(question, "warning", { closable: false });
  title.focus();
}
