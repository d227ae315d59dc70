import { checkbox, facts, fill, h, link, muted, note, sentence, stack, ticked } from "./dom.js";
import { size, t } from "./language.js";
import { get, post } from "./requests.js";
import { setUp, setupOf, watchSetup } from "./setup-progress.js";
import { actionBar, backLink, button } from "./widgets.js";

const questions = () => ({
  "other-formats": t("Also files in formats that can hold code"),
  guesses: t("Also guesses, which may be something else of that name"),
  "node-packs": t("Also node packs, which run code on this computer"),
  "pack-versions": t("Also another version of an installed pack, which your other workflows may need"),
});

/**
 * @param {{ id: string }} params
 * @param {Here} here
 */
export async function setupView({ id }, here) {
  const path = `/apps/${id}/setup`;
  const body = stack();

  /** @param {Promise<Json>} ending */
  async function follow(ending) {
    fill(body, muted(t("This goes on if you leave. What is cancelled can be resumed.")));
    const outcome = await ending;
    if (here.signal.aborted) return;
    try {
      fill(body, planned(outcome.items ? outcome : await get(path, here.signal)));
    } catch (error) {
      fill(body, note(sentence(error.message), "error"));
    }
  }

  function planned(plan) {
    const wanted = wantedIn(plan);
    const consents = consentBoxes(wanted);
    async function start() {
      const chosen = consents.chosen();
      if (!chosen.length) throw new Error(t("Tick what may be brought."));
      await setUp(app, chosen);
      follow(setupOf(id));
    }
    const useOwnFile = async (model) => fill(body, planned(await post(`${path}/own-files`, { items: [model.id] })));
    const rows = plan.items.map((needed) => itemRow(needed, plan.closed ? null : () => useOwnFile(needed)));
    return [
      plan.ready && note(`${t("Ready.")} ${plan.checked}`),
      plan.items.length > 0 && h("ul", { class: "list" }, rows),
      plan.notes.map((text) => note(text, "warning")),
      plan.free_bytes != null && h("p", {}, amount(plan, wanted)),
      wanted.length > 0 &&
        (plan.closed
          ? note(sentence(plan.closed), "warning")
          : [consents.rows, actionBar(button(t("Bring what is missing"), start, "primary"))]),
    ];
  }

  const [app, state] = await Promise.all([get(`/apps/${id}`, here.signal), get(`${path}/progress`, here.signal)]);
  if (state.progress) follow(watchSetup(id, app.name));
  else fill(body, planned(await get(path, here.signal)));
  return [backLink(here, "appView", { id }), h("h2", {}, t("Set up “{name}”", app)), body];
}

export const wantedIn = (plan) => plan.items.filter((item) => ["missing", "failed"].includes(item.state));

// Returns a box for each question that these items raise. `chosen` gives those items that the ticked boxes allow.
export function consentBoxes(wanted) {
  const asked = Object.keys(questions()).filter((consent) => wanted.some((item) => item.asks.includes(consent)));
  const boxes = Object.fromEntries(asked.map((consent) => [consent, checkbox(false)]));
  const isAllowed = (item) => item.asks.every((consent) => consent === "models" || boxes[consent].checked);
  return {
    rows: asked.map((consent) => ticked(questions()[consent], boxes[consent])),
    chosen: () => wanted.filter(isAllowed),
  };
}

export function amount(plan, wanted) {
  const known = wanted.reduce((sum, item) => sum + (item.size ?? 0), 0);
  const amounts = { total: size(known), free: size(plan.free_bytes) };
  if (!wanted.some((item) => item.kind === "model" && item.size === null)) {
    return t("To download: {total}. The disk has {free} free.", amounts);
  }
  if (plan.stated_size > known) {
    return t("To download: up to {total}. The disk has {free} free.", { ...amounts, total: size(plan.stated_size) });
  }
  if (!known) return t("The size of the download is not known. The disk has {free} free.", amounts);
  return t("To download: {total} or more. The disk has {free} free.", amounts);
}

export function itemRow(needed, useOwnFile) {
  const { name, kind, state, size: bytes, folder, source, origin, note: remark } = needed;
  const states = {
    here: t("here"),
    missing: t("missing"),
    failed: t("failed"),
    asked: t("asked"),
    restart: t("restart"),
    unavailable: t("unavailable"),
  };
  const kinds = {
    model: t("Model"),
    "node pack": t("Node pack"),
    "node class": t("Node class"),
    "input file": t("Input file"),
  };
  return h(
    "li",
    {},
    h("b", {}, name),
    h("span", { class: { here: "done", restart: "done", asked: "muted" }[state] ?? "failed" }, states[state] ?? state),
    facts(kinds[kind] ?? kind, bytes != null && size(bytes), folder),
    link(source) && h("small", {}, link(source), origin && ` · ${origin}`),
    remark && h("small", {}, remark),
    needed.license && h("small", {}, t("Licence: {license}", needed)),
    needed.gated && h("small", {}, t("Gated: its site asks you to sign in and accept its terms.")),
    needed.own_file && useOwnFile && button(t("Use my file"), useOwnFile),
  );
}
