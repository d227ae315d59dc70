// The tab's words follow ComfyUI's language, and a device's follow its own.
// A catalogue maps each English text to its own.

import { host } from "./host.js";

export const TRANSLATED = ["ru", "zh"];
let catalogue = {};

export const locale = () => host.locale();
const base = () => locale().split("-")[0];

export async function loadLanguage() {
  const file = new URL(`locales/${base()}.json`, import.meta.url);
  catalogue = TRANSLATED.includes(base())
    ? await fetch(file)
        .then((reply) => reply.json())
        .catch(() => ({}))
    : {};
}

/**
 * Returns an English text in the user's language, with each {blank} filled from `values`.
 * @param {string} text
 * @param {Record<string, Json>} [values]
 * @returns {string}
 */
export const t = (text, values = {}) => (catalogue[text] ?? text).replace(/\{(\w+)\}/g, (_, name) => values[name]);

const inOurLanguage = (byLanguage) => byLanguage?.[locale()] ?? byLanguage?.[base()];

/**
 * An app's `name` or `description`, as its creator has translated it.
 * @param {Translatable} item
 * @param {"name" | "description"} part
 * @returns {string}
 */
export const translated = (item, part) => inOurLanguage(item.translations)?.[part] ?? item[part];

/** @type {(task: Task) => string} */
export const taskTitle = (task) => inOurLanguage(task.titles) ?? task.titles.en ?? task.name;

/** @param {number} bytes */
export function size(bytes) {
  if (bytes >= 1e9) return withUnit(bytes / 1e9, "gigabyte");
  if (bytes >= 1e6) return withUnit(bytes / 1e6, "megabyte");
  return withUnit(bytes / 1e3, "kilobyte");
}

/** @type {(amount: number, unit: string) => string} */
export const withUnit = (amount, unit) =>
  amount.toLocaleString(locale(), { style: "unit", unit, maximumFractionDigits: 1 });
