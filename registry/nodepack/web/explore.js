import { appView } from "./app-page.js";
import { button, card, h, note, present } from "./dom.js";
import { get, post, url } from "./server.js";

const SORTS = { relevance: "Best match", trending: "Trending", new: "New", stars: "Stars" };
const thumbnail = (app) => app.has_thumbnail !== false && url(`/explore/${app.id}/thumbnail?v=${app.version}`);

export async function exploreView(go, query = { q: "", sort: "trending" }) {
  const words = h("input", { type: "search", value: query.q, placeholder: "Search apps, models, nodes", "aria-label": "Search apps" });
  function onsubmit(event) {
    event.preventDefault();
    go(exploreView, { q: words.value, sort: words.value.trim() ? "relevance" : "trending" });
  }
  const sorts = Object.entries(SORTS)
    .filter(([sort]) => sort !== "relevance" || query.q)
    .map(([sort, label]) => button(label, () => go(exploreView, { ...query, sort }), sort === query.sort ? "chosen" : "plain"));
  const grid = h("div", { class: "grid" });
  const more = h("div", { class: "row" });

  async function load(cursor = "") {
    const page = await get(`/explore?${new URLSearchParams({ ...query, cursor })}`);
    const open = (app) => () => go(installView, app.id, query);
    grid.append(...page.apps.map((app) => card(app.name, `★ ${app.stars} · ${app.creator}`, thumbnail(app), open(app))));
    more.replaceChildren(...present([page.next_cursor && button("More", () => load(page.next_cursor))]));
    return page;
  }

  const first = await load();
  return [
    h("form", { role: "search", onsubmit }, words),
    h("div", { class: "row sorts" }, sorts),
    first.corrected_query && note(`Nothing matched, so these are for “${first.corrected_query}”.`),
    first.apps.length ? [grid, more] : h("p", { class: "muted" }, "No apps found."),
  ];
}

async function installView(go, id, query) {
  const app = await get(`/explore/${id}`);
  const { models, node_packs: packs } = app.requirements;
  const lacks = (part, name) => app.missing?.[part].some((item) => item.name === name);
  const state = (absent) => app.missing && h("span", { class: absent ? "failed" : "created" }, absent ? "missing" : "here");
  const source = (model) => /^https?:\/\//i.test(model.url) && h("a", { href: model.url, target: "_blank", rel: "noopener noreferrer" }, model.url);
  const rows = [
    models.map((model) =>
      h("li", {}, h("b", {}, model.name), state(lacks("models", model.name)), h("small", {}, `Model${model.directory ? `, in models/${model.directory}` : ""} `, source(model))),
    ),
    packs.map((pack) =>
      h("li", {}, h("b", {}, pack.name), state(lacks("node_packs", pack.name)), h("small", {}, `Node pack ${pack.version ?? ""}`)),
    ),
    (app.missing?.node_classes ?? []).map((name) => h("li", {}, h("b", {}, name), state(true), h("small", {}, "Node class"))),
  ].flat();

  async function install() {
    await post(`/explore/${id}/install`, { version: app.version });
    await go(appView, id, [note("Installed.")]);
  }

  const leave = () => go(exploreView, query);
  return [
    h("div", {}, button("‹ Explore", leave, "plain")),
    thumbnail(app) && h("img", { class: "preview", src: thumbnail(app), alt: "", onerror: (event) => event.target.remove() }),
    h("h2", {}, app.name),
    h("small", {}, `${app.slug} · version ${app.version} · ★ ${app.stars}${app.license ? ` · ${app.license}` : ""}`),
    app.description && h("p", { class: "description" }, app.description),
    h("h3", {}, "What it needs"),
    rows.length ? h("ul", { class: "list" }, rows) : h("p", {}, "No model and no node pack. This ComfyUI has all its nodes."),
    (packs.length > 0 || app.missing?.node_classes.length > 0) &&
      note("Node packs run code on this computer. Install only those you trust.", "warning"),
    app.installed
      ? button("Open the installed app", () => go(appView, id), "primary")
      : [
          h("p", {}, h("b", {}, "Install this app? "), "No model or node pack is installed with it."),
          h("div", { class: "row" }, button("Install", install, "primary"), button("Cancel", leave)),
        ],
  ];
}
