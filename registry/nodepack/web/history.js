import { fill, h, muted, row, select } from "./dom.js";
import { host } from "./host.js";
import { t, translated } from "./language.js";
import { say } from "./notices.js";
import { get, post, query } from "./requests.js";
import { runList } from "./run-list.js";
import { giveValue } from "./typed-values.js";
import { backLink, button } from "./widgets.js";

const PAGE = 20;

function noRuns() {
  if (host.isDevice) return t("No runs yet. Those of this device are listed here.");
  return t("No runs yet. Those of this tab, the command line and agents are listed here.");
}

/**
 * @param {{ app?: string, before?: string }} params
 * @param {Here} here
 */
export async function historyView({ app, before }, here) {
  const { apps } = await get("/apps", here.signal);
  const empty = h("div");
  const pages = row();
  const onchange = ({ target }) => here.go("historyView", { app: target.value });
  let next;

  async function load(signal) {
    const page = await get(`/runs?${query({ app, before, limit: PAGE })}`, signal);
    fill(empty, !page.runs.length && muted(noRuns()));
    next = page.next;
    older.hidden = !next;
    return page.runs;
  }

  const older = button(t("Older"), () => here.go("historyView", { app, before: next }), "", { hidden: true });
  fill(pages, before && button(t("Newest"), () => here.go("historyView", { app })), older);
  const list = runList(load, here, {
    async onchange(added) {
      await (added && before ? here.go("historyView", { app }) : list.refresh());
      if (added) document.querySelector(".comfy-apps .run")?.scrollIntoView({ block: "nearest" });
    },
  });
  await list.refresh();
  const choices = [["", t("All apps")], ...apps.map((one) => [one.id, translated(one, "name")])];
  return [select(choices, app, { "aria-label": t("App"), onchange }), list.elements, empty, pages];
}

/**
 * An output becomes the value of an input that takes its kind. The other app is opened, and not run.
 * @param {{ run: string, index: number }} params
 * @param {Here} here
 */
export async function sendView({ run: id, index }, here) {
  const [run, { inputs }] = await Promise.all([get(`/runs/${id}`, here.signal), get("/inputs", here.signal)]);
  const output = run.outputs[index];
  const fits = (input) => input.takes === (output.medium ?? output.kind);
  const send = (input) => async () => {
    const value = output.kind === "text" ? output.text : (await post(`/runs/${id}/outputs/${index}/as_input`)).value;
    giveValue(input.app, input.key, value);
    await here.go("appView", { id: input.app });
    say(t("The output is now in “{label}”.", input));
  };
  const targets = inputs.filter(fits).map((input) => button(`${input.app_name}: ${input.label}`, send(input)));
  return [
    backLink(here, "historyView", {}, t("History")),
    h("h2", {}, t("Send to an app")),
    muted(output.filename ?? output.text.slice(0, 200)),
    targets.length ? targets : muted(t("None of your apps has an input that takes this.")),
  ];
}
