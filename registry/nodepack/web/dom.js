// Elements are built, never parsed, so that a creator's text cannot become markup.

import { plainWords } from "./messages.js";

/**
 * Returns a new element.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...Content} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, String(value));
  }
  return fill(element, children);
}

/**
 * Replaces what an element holds, and returns the element.
 * @template {Element} Parent
 * @param {Parent} element
 * @param {...Content} children
 */
export function fill(element, ...children) {
  const shown = /** @type {Json[]} */ (children).flat(Infinity).filter(Boolean);
  element.replaceChildren(...shown);
  return element;
}

/**
 * A message from Python, as the user reads it.
 * @param {string} message
 */
export function sentence(message) {
  const text = plainWords(message);
  return text[0].toUpperCase() + text.slice(1) + (/[.!?。]$/.test(text) ? "" : ".");
}

/** @type {(content: Content, kind?: NoteKind) => HTMLDivElement} */
export const note = (content, kind = "info") =>
  h("div", { class: `note ${kind}`, role: kind === "error" ? "alert" : "status" }, content);

/** @param {...Content} children */
export const stack = (...children) => h("div", { class: "stack" }, children);

/** @param {...Content} children */
export const row = (...children) => h("div", { class: "row" }, children);

/** @param {string} text */
export const muted = (text) => h("p", { class: "muted" }, text);

/**
 * Returns a line of small print, or false if there is nothing to say.
 * @param {...Content} parts
 */
export const facts = (...parts) => parts.some(Boolean) && h("small", {}, parts.filter(Boolean).join(" · "));

/** @type {(label: Content, ...controls: Content[]) => HTMLLabelElement} */
export const labelled = (label, ...controls) => h("label", {}, h("span", {}, label), controls);

/** @type {(label: Content, box: HTMLInputElement) => HTMLLabelElement} */
export const ticked = (label, box) => h("label", { class: "tick" }, box, h("span", {}, label));

/** @type {(checked: unknown, more?: Attributes) => HTMLInputElement} */
export const checkbox = (checked, more = {}) => h("input", { type: "checkbox", checked: Boolean(checked), ...more });

/**
 * @param {string[][]} options The value and the text of each.
 * @param {string} [chosen]
 * @param {Attributes} [more]
 */
export const select = (options, chosen, more = {}) =>
  h(
    "select",
    more,
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );

/**
 * Returns a link, or false if the address is not of the web.
 * @param {string} href
 * @param {Content} [text]
 */
export const link = (href, text = href) =>
  /^https?:\/\//i.test(href) && h("a", { href, target: "_blank", rel: "noopener noreferrer" }, text);

/**
 * Returns the value of each ticked box inside an element.
 * @param {Element} element
 */
export function tickedValues(element) {
  const boxes = [...element.querySelectorAll("input")];
  return boxes.filter((box) => box.checked).map((box) => box.value);
}

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
