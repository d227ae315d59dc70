// What outlives a view and a reload: the place, typed values, and unfinished edits. It is kept in this browser.

import { host } from "./host.js";
import { t } from "./language.js";
import { say } from "./notices.js";

const opened = new Map();
const nameOf = (key) => `comfy-apps/${host.user()}/${key}`;

/**
 * Change `data`, then call `save`. The keys in `secrets` are never written down.
 * @param {string} key
 * @returns {Remembered}
 */
export function remembered(key) {
  if (!opened.has(key)) opened.set(key, open(nameOf(key)));
  return opened.get(key);
}

export const typedValues = (appId) => remembered(`values/${appId}`);
export const paintedMasks = (appId) => remembered(`masks/${appId}`);

/** @returns {Remembered} */
function open(name) {
  const data = read(name);
  const secrets = new Set();
  function save() {
    const kept = Object.entries(data).filter(([key, value]) => value !== undefined && !secrets.has(key));
    try {
      if (kept.length) localStorage.setItem(name, JSON.stringify(Object.fromEntries(kept)));
      else localStorage.removeItem(name);
    } catch {
      say(t("The browser’s storage is full, so a reload will lose what you typed."), "warning", { key: "storage" });
    }
  }
  function clear() {
    for (const key of Object.keys(data)) delete data[key];
    save();
  }
  return { data, secrets, save, clear };
}

function read(name) {
  try {
    return JSON.parse(localStorage.getItem(name)) ?? {};
  } catch {
    return {};
  }
}

/**
 * Ties an input to one key of what is remembered. The key is absent while the input is as it began.
 * @template {HTMLInputElement | HTMLTextAreaElement} Input
 * @param {Input} input
 * @param {Pick<Remembered, "data" | "save">} entry
 * @param {string} key
 */
export function bound(input, { data, save }, key) {
  const property = input.type === "checkbox" ? "checked" : "value";
  const initial = input[property];
  input[property] = data[key] ?? initial;
  input.addEventListener("input", () => {
    data[key] = input[property] === initial ? undefined : input[property];
    save();
  });
  return input;
}
