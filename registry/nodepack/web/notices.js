// The answer to an action. It stands above the part that scrolls, so it is always in view.

import { codeForm } from "./access-code.js";
import { h, note, sentence } from "./dom.js";
import { t } from "./language.js";
import { plainWords } from "./messages.js";

export const noticeBar = h("div", { class: "notices" });
const keyed = new Map();

/**
 * One with a `key` replaces the last of that key, and stays until it is closed.
 * @param {Content} content
 * @param {NoteKind} [kind]
 * @param {{ key?: string, onclose?: () => void, closable?: boolean }} [options]
 */
export function say(content, kind = "info", { key, onclose, closable = true } = {}) {
  const close = h("button", { type: "button", class: "plain", "aria-label": t("Close"), onclick }, "✕");
  const notice = note([h("div", { class: "stack" }, content), closable && close], kind);
  function onclick() {
    notice.remove();
    onclose?.();
  }
  keyed.get(key)?.remove();
  if (key) keyed.set(key, notice);
  noticeBar.append(notice);
  // To its start, where a long one has its point and its way to close.
  noticeBar.scrollBy(0, notice.getBoundingClientRect().top - noticeBar.getBoundingClientRect().top);
  return notice;
}

/** @param {string[]} warnings */
export function warn(warnings) {
  for (const warning of warnings) say(plainWords(warning), "warning");
}

/**
 * `retry` is called if the error was for want of the user's code, once that is given.
 * @param {RequestError} error
 * @param {() => void} [retry]
 */
export function complain(error, retry) {
  if (error.name === "AbortError") return;
  if (!error.needsCode) return say(sentence(error.message), "error");
  function onaccepted() {
    notice.remove();
    retry?.();
  }
  const notice = say(codeForm(onaccepted), "warning");
  notice.querySelector("input").focus();
}

export function clearNotices() {
  const lasting = [...keyed.values()];
  for (const notice of [...noticeBar.children]) if (!lasting.includes(notice)) notice.remove();
}
