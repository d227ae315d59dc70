import { h, muted, note, row } from "./dom.js";
import { t } from "./language.js";
import { say } from "./notices.js";
import { askToAllow, reachList } from "./reach.js";
import { ask } from "./registry-requests.js";
import { get, post, query } from "./requests.js";
import { creditsNote } from "./run-form.js";
import { actionBar, backLink, button } from "./widgets.js";

/**
 * Calls `show` for each app at once, with its last known advisory, and again when the registries have answered.
 * @param {LocalApp[]} apps
 * @param {Here} here
 * @param {(app: LocalApp, news: string | undefined, advisory?: Advisory) => void} show
 */
export async function markApps(apps, here, show) {
  for (const app of apps) show(app, undefined, app.advisory);
  const answer = await ask("/standings", here.signal).catch(() => null);
  if (!answer) return;
  for (const app of apps) {
    const advisory = answer.advisories[app.id];
    const news = newsOf(answer.standings[app.id] ?? {}, advisory);
    if (news || JSON.stringify(advisory) !== JSON.stringify(app.advisory)) show(app, news, advisory);
  }
}

// An advisory says better why a version is gone, so beside one only another version is news.
function newsOf({ mark, latest }, advisory) {
  if (advisory) return latest && latest !== advisory.version ? t("Version {latest} is out", { latest }) : undefined;
  const marks = {
    update: t("Version {latest} is out", { latest }),
    yanked: t("Its creator has yanked this version"),
    removed: t("Removed from its registry"),
  };
  return marks[mark];
}

/** @param {VersionChange} change */
function changeItem({ topic, action, subject, before, after }) {
  const topics = {
    reach: t("Reach beyond ComfyUI"),
    credits: t("Spending of credits"),
    pack: t("Node pack"),
    model: t("Model"),
    form: t("Form input"),
    output: t("Output"),
    node: t("Node"),
    value: t("Fixed value"),
    wire: t("Link between nodes"),
  };
  const actions = { added: t("added"), removed: t("removed"), changed: t("changed") };
  const values = action === "changed" ? `${before ?? "∅"} → ${after ?? "∅"}` : (after ?? before);
  return [
    h("b", {}, topics[topic]),
    h("span", {}, actions[action]),
    topic !== "credits" && h("small", {}, subject),
    h("small", {}, values),
  ];
}

/**
 * The question before another version replaces the installed one. Choosing a version by its number pins it.
 * @param {{ id: string, chosen?: number }} params
 * @param {Here} here
 */
export async function versionView({ id, chosen }, here) {
  const path = `/apps/${id}`;
  const [app, news] = await Promise.all([
    get(path, here.signal),
    ask(`${path}/versions?${query({ version: chosen })}`, here.signal),
  ]);
  const { version, versions, changelogs, changes, omitted, reach } = news;
  const list = (title, items) =>
    items.length > 0 && [
      h("h3", {}, title),
      h(
        "ul",
        { class: "list" },
        items.map((item) => h("li", {}, item)),
      ),
    ];
  function askOrInstall() {
    const also = [
      ...news.new_packs.map((name) => h("p", {}, t("It needs another node pack: {name}.", { name }))),
      news.starts_spending && creditsNote(),
    ].filter(Boolean);
    if (!reach.length && !also.length) return install([]);
    askToAllow({ name: app.name, reach, also, label: t("Allow and update") }, install);
  }
  async function install(allowed) {
    await post(`${path}/update`, { version, pin: Boolean(chosen), allow_reach: allowed });
    await here.go("appView", { id });
    say(
      chosen
        ? t("Version {version} is installed, and stays until you update it.", news)
        : t("Updated to version {version}.", news),
    );
  }
  const others = versions.filter((other) => other.version !== version && other.version !== app.installed_version);
  const other = (one) =>
    button(one.yanked ? t("Version {version} (yanked)", one) : t("Version {version}", one), () =>
      here.go("versionView", { id, chosen: one.version }),
    );
  const isInstalled = version === app.installed_version;
  return [
    backLink(here, "appView", { id }),
    h("h2", {}, `${app.name}, ${t("version {version}", news)}`),
    isInstalled
      ? note(chosen ? t("This version is installed.") : t("This is the latest version."))
      : [
          list(
            t("What is new"),
            Object.entries(changelogs).map(
              ([number, text]) => `${t("Version {version}", { version: number })}: ${text}`,
            ),
          ),
          reach.length > 0 &&
            note([h("p", {}, t("This version does things that you have not allowed.")), reachList(reach)], "warning"),
          news.spends_credits && creditsNote(),
          list(t("What changes"), changes.map(changeItem)),
          omitted > 0 && muted(t("More changes that are not shown: {omitted}.", news)),
        ],
    others.length > 0 && [h("h3", {}, t("Other versions")), row(others.slice(0, 30).map(other))],
    !isInstalled &&
      actionBar(
        h("p", {}, t("No model or node pack is installed with it.")),
        row(
          button(t("Install version {version}", news), askOrInstall, "primary"),
          button(t("Cancel"), () => here.back("appView", { id })),
        ),
      ),
  ];
}
