// What the user has typed into an app's form, and the default that each value took the place of.
// An input with no typed value follows its default. If a typed one's default changes, the form shows both.

import { paintedMasks, remembered, typedValues } from "./browser-storage.js";
import { h, note, row } from "./dom.js";
import { moves, startsEmpty } from "./fields.js";
import { t } from "./language.js";
import { say } from "./notices.js";
import { button } from "./widgets.js";

const LONGEST_SHOWN = 200;

const replacedDefaults = (appId) => remembered(`defaults/${appId}`);
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const hasDefault = (field) => !moves(field) && !startsEmpty(field);

export function giveValue(appId, key, value) {
  typedValues(appId).data[key] = value;
  delete replacedDefaults(appId).data[key];
  saveTyped(appId);
}

export function forgetTyped(appId) {
  typedValues(appId).clear();
  replacedDefaults(appId).clear();
  paintedMasks(appId).clear();
}

function saveTyped(appId) {
  typedValues(appId).save();
  replacedDefaults(appId).save();
}

/**
 * `values` is what the form shows and a run gets. Call `changed` with each key that is set in it.
 * @param {LocalApp} app
 */
export function typedInto(app) {
  const typed = typedValues(app.id);
  const replaced = replacedDefaults(app.id);
  const fields = new Map(app.fields.map((field) => [field.key, field]));
  const outdated = new Map(); // the inputs whose default is newer than their typed value, with the question for each

  function settle(key, value) {
    const field = fields.get(key);
    typed.data[key] = value;
    replaced.data[key] = value !== undefined && hasDefault(field) ? asText(field.value) : undefined;
    outdated.get(key)?.remove();
    saveTyped(app.id);
  }
  function shown(key, value) {
    const text = typed.secrets.has(key) ? "…" : asText(value);
    return text.length > LONGEST_SHOWN ? `${text.slice(0, LONGEST_SHOWN)}…` : text;
  }
  function question(field, here) {
    const { key } = field;
    const choose = (label, value) =>
      button(label, async () => {
        settle(key, value);
        await here.reload();
      });
    const text = app.from_registry
      ? t("The default is now: {value}", { value: shown(key, field.value) })
      : t("This is the new default. You had given: {value}", { value: shown(key, typed.data[key]) });
    outdated.set(
      key,
      note([
        h("p", {}, text),
        row(choose(t("Use the default"), undefined), choose(t("Use my value"), typed.data[key])),
      ]),
    );
    return [field, outdated.get(key)];
  }
  function keepSecret(key) {
    typed.secrets.add(key);
    replaced.secrets.add(key);
    saveTyped(app.id);
  }

  for (const field of app.fields) if (field.is_credential) keepSecret(field.key);
  for (const [key, value] of Object.entries(typed.data)) {
    if (value === undefined) continue;
    const field = fields.get(key);
    if (!field) {
      say(
        t("The form no longer has the input {key}, for which you had given: {value}", {
          key,
          value: typed.secrets.has(key) ? "…" : value,
        }),
        "warning",
      );
      settle(key, undefined);
    } else if (!hasDefault(field)) settle(key, value);
    else if (asText(value) === asText(field.value)) settle(key, undefined);
    else if ([undefined, asText(field.value)].includes(replaced.data[key])) settle(key, value);
    else outdated.set(key, null);
  }
  // The user's own last word holds until they choose: in their own app, that is the new default.
  const values = { ...typed.data };
  if (!app.from_registry) for (const key of outdated.keys()) delete values[key];

  return {
    values,
    changed: (key) => settle(key, values[key]),
    questions: (here) => [...outdated.keys()].map((key) => question(fields.get(key), here)),
    keepSecret,
    clear: () => forgetTyped(app.id),
  };
}
