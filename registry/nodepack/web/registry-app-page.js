// An app of the registry, and the question before it is installed.

import { facts, h, link, note, row } from "./dom.js";
import { exampleGroup, inGroups } from "./examples.js";
import { coverOf, knownTasks, noteStars } from "./explore.js";
import { size, t, taskTitle, translated } from "./language.js";
import { markdown } from "./markdown.js";
import { marksOf } from "./marks.js";
import { plainWords } from "./messages.js";
import { say } from "./notices.js";
import { askToAllow, reachList } from "./reach.js";
import { ask } from "./registry-requests.js";
import { post, query } from "./requests.js";
import { creditsNote } from "./run-form.js";
import { actionBar, backLink, button } from "./widgets.js";

/**
 * `version` is one that a link has named. It is pinned, as on the command line.
 * @typedef {{ id: string, search?: object, registry?: string, version?: number, showsNsfw?: boolean }} ListingParams
 * @typedef {(app: Json, params: ListingParams, here: Here) => Content} ListingPart
 */

/** @type {(params: ListingParams, here: Here) => Promise<Content>} */
export const listingView = (params, here) =>
  listing(params, here, { beside: starButton, pageLink: (app) => link(app.page, t("Open its page")), offer });

/**
 * Describes an app. The tab and the phone's page differ in what stands `beside` its name, and in what they `offer`.
 * @param {ListingParams} params
 * @param {Here} here
 * @param {{ beside?: ListingPart, pageLink: ListingPart, offer: ListingPart }} parts
 */
export async function listing(params, here, parts) {
  const { id, search, registry, version, showsNsfw } = params;
  const back = backLink(here, "exploreView", search, t("Explore"));
  const [app, tasks] = await Promise.all([
    ask(`/explore/${id}?${query({ registry, version })}`, here.signal),
    knownTasks(here.signal).catch(() => []),
  ]);
  const nsfwMark = app.nsfw && note(t("This app is for adults only (NSFW)."), "warning");
  if (app.nsfw && !showsNsfw)
    return [back, nsfwMark, button(t("Show the app"), () => here.go("listingView", { ...params, showsNsfw: true }))];
  const cover =
    !app.examples.length &&
    coverOf(app, here.signal, registry, { class: "preview", onerror: ({ target }) => target.remove() });

  const byTask = (task) => button(taskTitle(task), () => here.go("exploreView", { task: task.name }), "chip");
  return [
    back,
    nsfwMark,
    cover,
    h("header", {}, h("h2", {}, translated(app, "name")), parts.beside?.(app, params, here)),
    facts(app.slug, t("version {version}", app), app.license, registry && t("from {registry}", { registry })),
    (app.verified || app.featured) && row(app.verified && h("bdi", {}, app.creator), marksOf(app)),
    app.based_on &&
      row(
        button(
          t("Based on {slug}, version {version}", app.based_on),
          () => here.go("listingView", { id: app.based_on.id, registry, search }),
          "chip",
        ),
      ),
    row(tasks.filter((task) => app.tasks.includes(task.name)).map(byTask)),
    app.examples.length > 0 &&
      h(
        "div",
        { class: "examples" },
        inGroups(app.examples).map((group) => exampleGroup(id, group, here.signal, registry)),
      ),
    markdown(translated(app, "description")),
    app.page && h("p", {}, parts.pageLink(app, params, here)),
    note([h("p", {}, plainWords(app.verdict)), reachList(app.reach)], app.reach.length ? "warning" : "info"),
    h("h3", {}, t("What it needs")),
    needs(app),
    actionBar(parts.offer(app, params, here)),
  ];
}

/** @type {ListingPart} */
function starButton(app, { id, registry }) {
  async function toggleStar() {
    app.starred = (await post(`/explore/${id}/star?${query({ registry })}`, { starred: !app.starred })).starred;
    app.stars += app.starred ? 1 : -1;
    showStar();
    noteStars(app);
  }
  const star = button("", toggleStar, "", { "data-key": "star" });
  const showStar = () =>
    Object.assign(star, {
      textContent: `${t("Star")} ${app.starred ? "★" : "☆"} ${app.stars}`,
      ariaPressed: app.starred,
    });
  showStar();
  return star;
}

/** @type {ListingPart} */
function offer(app, { id, search, registry, version }, here) {
  async function install(allowed = []) {
    try {
      const body = { version: app.version, pin: Boolean(version), allow_reach: allowed };
      await post(`/explore/${id}/install?${query({ registry })}`, body);
    } catch (error) {
      if (!error.reach) throw error;
      return askToAllow({ name: app.name, reach: error.reach, label: t("Allow and install") }, install);
    }
    await here.go("appView", { id });
    say(t("“{name}” is installed.", app));
  }
  if (app.installed) {
    return [
      version &&
        button(t("Switch to version {version}", app), () => here.go("versionView", { id, chosen: version }), "primary"),
      button(t("Open the installed app"), () => here.go("appView", { id }), version ? "" : "primary"),
    ];
  }
  return installQuestion(install, search, here);
}

/** @type {(install: () => Promise<void>, search: object, here: Here) => Content} */
export const installQuestion = (install, search, here) => [
  h("p", {}, h("b", {}, t("Install this app?")), " ", t("No model or node pack is installed with it.")),
  row(
    button(t("Install"), install, "primary"),
    button(t("Cancel"), () => here.back("exploreView", search)),
  ),
];

/** @param {RegistryApp} app */
function needs(app) {
  const { models, node_packs: packs } = app.requirements;
  const classes = app.missing?.node_classes ?? [];
  const marks = { failed: t("missing"), done: t("here"), unused: t("not needed") };
  const mark = (part, name, otherwise = "done") =>
    app.missing?.[part].some((item) => item.name === name) ? "failed" : otherwise;
  const modelMark = ({ name }) => mark("models", name, app.unused_models.includes(name) ? "unused" : "done");
  const item = (name, state, ...about) =>
    h("li", {}, h("b", {}, name), app.missing && h("span", { class: state }, marks[state]), h("small", {}, about));
  const rows = [
    ...models.map((model) =>
      item(
        model.name,
        modelMark(model),
        t("Model"),
        model.directory && ` · models/${model.directory}`,
        " ",
        link(model.url),
      ),
    ),
    ...packs.map((pack) => item(pack.name, mark("node_packs", pack.name), `${t("Node pack")} ${pack.version ?? ""}`)),
    ...classes.map((name) => item(name, "failed", t("Node class"))),
  ];
  return [
    rows.length ? h("ul", { class: "list" }, rows) : h("p", {}, t("No model, and this ComfyUI has all its nodes.")),
    app.download_size > 0 && h("p", {}, t("Its models are {size} in all.", { size: size(app.download_size) })),
    app.vram_gb && h("p", {}, t("Its creator says that it needs {vram_gb} GB of VRAM.", app)),
    app.spends_credits && creditsNote(),
  ];
}
