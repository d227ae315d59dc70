// The two refusals of a run that the user can lift: reach that is not allowed yet, and a harmful app.

import { advisoryText } from "./advisories.js";
import { h } from "./dom.js";
import { host } from "./host.js";
import { t } from "./language.js";
import { say } from "./notices.js";
import { askToAllow } from "./reach.js";
import { get, post } from "./requests.js";
import { button } from "./widgets.js";

/** @param {RequestError} error */
export const needsTheUser = (error) => Boolean(error.reach || error.isHarmful);

/**
 * Returns a button that starts runs of an app. If the app's reach needs consent it asks, and then starts them.
 * @param {{ id: string, name: string }} app
 * @param {Here} here
 * @param {{ label: string, kind?: string, attributes?: Attributes }} look
 * @param {() => Promise<unknown>} start
 */
export function runButton(app, here, { label, kind, attributes }, start) {
  async function allowAndStart(identities) {
    await post(`/apps/${app.id}/allow`, { allow_reach: identities });
    element.focus();
    element.click();
  }
  async function startOrAsk() {
    try {
      await start();
    } catch (error) {
      if (host.isDevice) throw error; // these are lifted at the desk
      if (error.reach) askToAllow({ name: app.name, reach: error.reach, label: t("Allow and run") }, allowAndStart);
      else if (error.isHarmful) await explainHarm(app.id, here);
      else throw error;
    }
  }
  const element = button(label, startOrAsk, kind, attributes);
  return element;
}

/**
 * @param {string} id
 * @param {Here} here
 */
async function explainHarm(id, here) {
  const { advisory } = await get(`/apps/${id}`);
  const openPage = button(t("Open the installed app"), () => here.anywhere("appView", { id }));
  say([advisory && advisoryText(advisory), h("p", {}, t("Nothing was queued.")), openPage], "error");
}
