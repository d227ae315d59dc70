// ComfyUI's renderer parses a description. Only text, its structure and web links are taken from the result.

import { h, link } from "./dom.js";
import { host } from "./host.js";

const KEPT = "p br ul ol li strong em del code pre blockquote hr table thead tbody tr th td".split(" ");
const OPENING = "\uE000"; // stands in for "<", so that <lora:name> or <b> stays as it was typed

export function markdown(text) {
  if (!text) return null;
  const html = host.markdownToHtml?.(text.replaceAll("<", OPENING));
  const content = html ? inside(new DOMParser().parseFromString(html, "text/html").body) : h("pre", {}, text);
  return h("div", { class: "description", tabindex: 0 }, content);
}

const inside = (parent) => [...parent.childNodes].map(rebuilt);

function rebuilt(node) {
  const tag = node.localName;
  if (node.nodeType === Node.TEXT_NODE) return node.data.replaceAll(OPENING, "<");
  if (tag === "a") return link(node.getAttribute("href"), inside(node)) || inside(node);
  if (tag === "img") return node.alt;
  if (/^h\d$/.test(tag)) return h("p", {}, h("strong", {}, inside(node)));
  return KEPT.includes(tag) ? h(tag, {}, inside(node)) : inside(node);
}
