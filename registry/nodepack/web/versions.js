import { h, note, row } from "./dom.js";
import { t } from "./language.js";
import { say } from "./notices.js";
import { ask } from "./registry-requests.js";
import { get, post, query } from "./requests.js";
import { creditsNote } from "./run-form.js";
import { actionBar, backLink, button } from "./widgets.js";

/**
 * A view is shown without waiting for the registry. `show` gets each app's id and its mark.
 * @param {Here} here
 * @param {(id: string, mark: string) => void} show
 */
export async function markApps(here, show) {
  const { standings } = await ask("/standings", here.signal).catch(() => ({ standings: {} }));
  for (const [id, { mark, latest }] of Object.entries(standings)) {
    const marks = {
      update: t("Version {latest} is out", { latest }),
      yanked: t("Its creator has yanked this version"),
      removed: t("Removed from its registry"),
    };
    if (marks[mark]) show(id, marks[mark]);
  }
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
  const { version, versions, changelogs, inputs, needs } = news;
  const list = (title, items) =>
    items.length > 0 && [
      h("h3", {}, title),
      h(
        "ul",
        { class: "list" },
        items.map((item) => h("li", {}, item)),
      ),
    ];
  async function install() {
    await post(`${path}/update`, { version, pin: Boolean(chosen) });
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
          list(t("It also needs"), [
            ...needs.models.map(({ name }) => `${t("Model")} ${name}`),
            ...needs.node_packs.map(({ name }) => `${t("Node pack")} ${name}`),
          ]),
          news.spends_credits && creditsNote(),
          list(t("Inputs"), inputs),
        ],
    others.length > 0 && [h("h3", {}, t("Other versions")), row(others.slice(0, 30).map(other))],
    !isInstalled &&
      actionBar(
        h("p", {}, t("No model or node pack is installed with it.")),
        row(
          button(t("Install version {version}", news), install, "primary"),
          button(t("Cancel"), () => here.back("appView", { id })),
        ),
      ),
  ];
}
