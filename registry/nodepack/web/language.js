// The tab's words follow ComfyUI's language. A catalogue maps each English text to its own.

import { app } from "../../scripts/app.js";

const TRANSLATED = ["ru", "zh"];
let catalogue = {};

export const locale = () => app.extensionManager.setting.get("Comfy.Locale") || "en";
const base = () => locale().split("-")[0];

export async function loadLanguage() {
  const file = new URL(`locales/${base()}.json`, import.meta.url);
  catalogue = TRANSLATED.includes(base())
    ? await fetch(file)
        .then((reply) => reply.json())
        .catch(() => ({}))
    : {};
}

export const t = (text, values = {}) => (catalogue[text] ?? text).replace(/\{(\w+)\}/g, (_, name) => values[name]);

const own = (byLanguage) => byLanguage?.[locale()] ?? byLanguage?.[base()];

// An app's `name` or `description`, as its creator has translated it.
export const translated = (item, part) => own(item.translations)?.[part] ?? item[part];

export const taskTitle = (task) => own(task.titles) ?? task.titles.en ?? task.name;

export function size(bytes) {
  const [unit, divisor] = bytes >= 1e9 ? ["gigabyte", 1e9] : bytes >= 1e6 ? ["megabyte", 1e6] : ["kilobyte", 1e3];
  return (bytes / divisor).toLocaleString(locale(), { style: "unit", unit, maximumFractionDigits: 1 });
}
