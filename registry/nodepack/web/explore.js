import { remembered } from "./browser-storage.js";
import { checkbox, fill, h, muted, note, pause, row, select, ticked } from "./dom.js";
import { t, taskTitle } from "./language.js";
import { marksOf } from "./marks.js";
import { clearNotices, complain } from "./notices.js";
import { reachInWords } from "./reach.js";
import { ask, registryPicture } from "./registry-requests.js";
import { query } from "./requests.js";
import { button, card } from "./widgets.js";

const LINK = /^\s*https?:\/\//i;
let listed = {}; // the last search with all its pages, so that coming back finds the same place

/**
 * @param {RegistryApp} app
 * @param {AbortSignal} signal
 * @param {string} [registry]
 * @param {Attributes} [attributes]
 */
export const coverOf = (app, signal, registry, attributes) =>
  app.has_thumbnail === false
    ? undefined
    : registryPicture(
        `/explore/${app.id}/thumbnail?${query({ v: app.preview?.still ?? app.updated_at, registry })}`,
        signal,
        attributes,
      );

/**
 * @param {Record<string, string>} search
 * @param {Here} here
 */
export async function exploreView(search, here) {
  const asked = { sort: search.q ? "relevance" : "trending", ...search };
  const wanted = { ...search }; // choices add up, even those made before the registry has answered the last
  const change = (changes) => here.go("exploreView", { ...Object.assign(wanted, changes) });
  function searchFor(q) {
    delete wanted.sort;
    return change({ q });
  }
  if (!here.returning) remembered("search").clear(); // before the wait, so that what is typed during it stays
  const page = (cursor) => ask(`/explore?${query({ ...asked, cursor })}`, here.signal);
  if (!here.returning || listed.key !== JSON.stringify(search)) {
    const [{ tasks }, first] = await Promise.all([ask("/tasks", here.signal), page()]);
    listed = { key: JSON.stringify(search), tasks, pages: [first] };
  }
  const { tasks, pages } = listed;
  const first = pages[0];
  const grid = h("div", { class: "grid" });

  function add({ apps, next_cursor }) {
    const open = (app) => () => here.go("listingView", { id: app.id, search });
    const cards = apps.map((app) => {
      const element = card(app.id, app.name, `★ ${app.stars} · ${app.creator}`, coverOf(app, here.signal), open(app));
      element.append(...marksOf(app));
      for (const kind of app.reach ?? []) element.append(h("small", { class: "mark alarm" }, reachInWords(kind)));
      return element;
    });
    grid.append(...cards);
    if (document.activeElement === more) cards[0]?.focus();
    more.hidden = !next_cursor;
  }
  const more = button(t("More"), async () => {
    pages.push(await page(pages.at(-1).next_cursor));
    add(pages.at(-1));
  });
  pages.forEach(add);

  const choose = (name, label, options) =>
    select(options, search[name], { "aria-label": label, onchange: ({ target }) => change({ [name]: target.value }) });
  const tick = (name, value, label) =>
    ticked(
      label,
      checkbox(search[name] === value, {
        "data-key": name,
        onchange: ({ target }) => change({ [name]: target.checked ? value : "" }),
      }),
    );
  const filters = h(
    "details",
    { open: ["ready", "credits", "reach", "max_gb"].some((name) => name in search) },
    h("summary", {}, t("Will it run here?")),
    tick("ready", "1", t("Ready on this ComfyUI")),
    tick("credits", "0", t("No partner credits")),
    tick("reach", "0", t("No reach beyond ComfyUI found")),
    choose("max_gb", t("Download size"), [
      ["", t("Any download size")],
      ...["2", "8", "16", "32"].map((gb) => [gb, t("At most {gb} GB", { gb })]),
    ]),
  );
  const sorts = Object.entries({
    relevance: search.q && t("Best match"),
    trending: t("Trending"),
    new: t("New"),
    stars: t("Stars"),
  })
    .filter(([, label]) => label)
    .map(([sort, label]) =>
      button(label, () => change({ sort }), sort === asked.sort ? "chosen" : "plain", {
        "aria-pressed": String(sort === asked.sort),
      }),
    );
  const understood = first.understood && [
    ...tasks.filter((task) => first.understood.tasks.includes(task.name)).map(taskTitle),
    ...first.understood.words,
  ];
  return [
    searchBox(search, searchFor, here),
    tasks.length > 0 &&
      choose("task", t("Task"), [["", t("All tasks")], ...tasks.map((task) => [task.name, taskTitle(task)])]),
    filters,
    h("div", { class: "row sorts" }, sorts),
    first.corrected_query && note(t("Nothing matched, so these are for “{corrected_query}”.", first)),
    first.understood?.first === 0 && note(t("These are the nearest to: {words}.", { words: understood.join(", ") })),
    first.apps.length || first.next_cursor ? [grid, row(more)] : muted(t("No apps found.")),
  ];
}

export function noteStars({ id, stars }) {
  for (const app of listed.pages?.flatMap((page) => page.apps) ?? []) if (app.id === id) app.stars = stars;
}

/** @type {(signal: AbortSignal) => Promise<Task[]>} */
export const knownTasks = async (signal) => listed.tasks ?? (await ask("/tasks", signal)).tasks;

function searchBox(search, searchFor, here) {
  const typed = remembered("search");
  const offers = h("datalist", { id: "comfy-apps-suggestions" });
  const placeholder = t("Say what you want, or paste a link");
  const words = h("input", {
    type: "search",
    value: typed.data.q ?? search.q,
    list: offers.id,
    placeholder,
    "aria-label": t("Search apps"),
    oninput,
  });
  let suggesting;
  here.signal.addEventListener("abort", () => suggesting?.abort());

  async function onsubmit(event) {
    event.preventDefault();
    if (!LINK.test(words.value)) return searchFor(words.value.trim());
    await followLink();
  }
  async function followLink() {
    clearNotices();
    const found = await ask(`/link?${query({ url: words.value })}`, here.signal).catch(
      (error) => void complain(error, followLink),
    );
    if (found) await here.go("listingView", { ...found, search });
  }
  async function oninput() {
    typed.data.q = words.value;
    typed.save();
    suggesting?.abort();
    suggesting = new AbortController();
    const { signal } = suggesting;
    await pause(200);
    const found =
      !LINK.test(words.value) && (await ask(`/suggestions?${query({ q: words.value })}`, signal).catch(() => null));
    if (!found) return;
    const texts = [...found.tasks.map(taskTitle), ...found.tags, ...found.models, ...found.apps.map((app) => app.name)];
    fill(
      offers,
      [...new Set(texts)].map((value) => h("option", { value, label: words.value })),
    );
  }
  return h("form", { role: "search", onsubmit }, words, offers);
}
