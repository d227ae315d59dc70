// Elements are built, never parsed, so that a creator's text cannot become markup.

import { plainWords } from "./messages.js";

export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

// A message from Python, as the user reads it.
export function sentence(message) {
  const text = plainWords(message);
  return text[0].toUpperCase() + text.slice(1) + (/[.!?。]$/.test(text) ? "" : ".");
}

export const note = (content, kind = "info") =>
  h("div", { class: `note ${kind}`, role: kind === "error" ? "alert" : "status" }, content);

export const stack = (...children) => h("div", { class: "stack" }, children);

export const row = (...children) => h("div", { class: "row" }, children);

export const muted = (text) => h("p", { class: "muted" }, text);

export const facts = (...parts) => parts.some(Boolean) && h("small", {}, parts.filter(Boolean).join(" · "));

export const labelled = (label, ...controls) => h("label", {}, h("span", {}, label), controls);

export const ticked = (label, box) => h("label", { class: "tick" }, box, h("span", {}, label));

export const checkbox = (checked, more = {}) => h("input", { type: "checkbox", checked: Boolean(checked), ...more });

export const select = (options, chosen, more = {}) =>
  h(
    "select",
    more,
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );

export const link = (href, text = href) =>
  /^https?:\/\//i.test(href) && h("a", { href, target: "_blank", rel: "noopener noreferrer" }, text);

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
