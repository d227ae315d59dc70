import { h, muted, row } from "./dom.js";
import { host } from "./host.js";
import { t } from "./language.js";
import { say } from "./notices.js";
import { ask, registryPicture } from "./registry-requests.js";
import { post, query } from "./requests.js";
import { backLink, button } from "./widgets.js";

/**
 * Under one output of a run. `before` is the picture that the run started from, if it had one.
 * @param {LocalApp} app
 * @param {Run} run
 * @param {number} index
 * @param {string} [before]
 */
export function offerAsExample(app, run, index, before) {
  const { kind } = run.outputs[index];
  if (app.from_registry || !["image", "video", "audio"].includes(kind)) return null;
  const add = (label, more) =>
    button(label, async () => {
      await post(`/apps/${app.id}/examples`, { run: run.id, index, ...more });
      say(t("It is now an example on the app’s page."));
    });
  return [
    add(t("Publish as an example")),
    kind === "image" && before && add(t("Publish with its input, as before and after"), { before }),
  ];
}

/** @param {Example[]} examples */
export function inGroups(examples) {
  const groups = [];
  for (const example of examples) {
    if (example.pair === "after") groups.at(-1).push(example);
    else groups.push([example]);
  }
  return groups;
}

export function exampleGroup(appId, group, signal, registry) {
  const captions = { before: t("Before"), after: t("After"), video: t("Video"), audio: t("Audio") };
  function shown(example) {
    const path = `/explore/${appId}/examples/${example.id}?${query({ registry })}`;
    const caption = captions[example.pair ?? example.kind];
    return h(
      "figure",
      {},
      example.still && registryPicture(path, signal, { alt: caption ?? t("Example") }),
      caption && h("figcaption", {}, caption),
    );
  }
  return h("div", { class: group.length > 1 ? "example both" : "example" }, group.map(shown));
}

/**
 * @param {{ id: string }} params
 * @param {Here} here
 */
export async function examplesView({ id }, here) {
  const path = `/apps/${id}/examples`;
  const published = await ask(path, here.signal);
  const change = (group, remove) => async () => {
    if (
      remove &&
      !(await host.confirm(
        t("Remove the example"),
        t("Remove this example from the app’s page? It cannot be brought back."),
      ))
    )
      return;
    await post(`${path}/arrange`, { ids: group.map((example) => example.id), remove });
    await here.reload();
  };
  const item = (group, place) => [
    exampleGroup(published.id, group, here.signal),
    row(
      place > 0 && button(t("Move to the front"), change(group, false)),
      button(t("Remove"), change(group, true), "danger"),
    ),
  ];
  return [
    backLink(here, "appView", { id }),
    h("h2", {}, t("Examples")),
    muted(t("The first is on the app’s card. To add one, run the app and publish an output.")),
    inGroups(published.examples).map(item),
  ];
}
