// Under an app's form: its last run or batch, and any run that is still under way.

import { fill, h, row, sentence } from "./dom.js";
import { t } from "./language.js";
import { say } from "./notices.js";
import { isOver } from "./run-card.js";
import { runList } from "./run-list.js";
import { get, post, query } from "./server.js";
import { button } from "./widgets.js";

export function latestRuns(app, here, onlatest) {
  const seenUnderWay = new Set();
  const [tally, batchBar] = [h("b"), h("div", { class: "stack" })];
  const list = runList(load, here, { app, onend, onchange: showNew });
  const element = h("div", { class: "result stack" }, batchBar, list.elements);
  let latest;

  async function load(signal) {
    const fetched = async (filter) => (await get(`/runs?${query({ app: app.id, ...filter })}`, signal)).runs;
    const recent = await fetched({ limit: 20 });
    if (recent[0] && recent[0].id !== latest?.id) onlatest(recent[0]);
    latest = recent[0];
    const batch = latest?.batch ? await fetched({ batch: latest.batch, limit: 1000 }) : [];
    showBatch(batch);
    for (const run of recent) if (!isOver(run)) seenUnderWay.add(run.id);
    return batch.length ? batch.reverse() : recent.filter((run) => run === latest || seenUnderWay.has(run.id));
  }
  const cancel = row(button(t("Cancel the batch"), () => post(`/batches/${latest.batch}/cancel`)));
  function showBatch(runs) {
    tally.textContent = t("Batch: {done} of {total} done", { done: runs.filter((run) => run.state === "done").length, total: runs.length });
    cancel.hidden = runs.every(isOver);
    batchBar.hidden = !runs.length;
  }
  function onend(run, card) {
    if (run.batch && run.state !== "failed") return;
    const [box, view] = [card, element.closest(".view")].map((one) => one?.getBoundingClientRect());
    const reveal = () => card.scrollIntoView({ block: "nearest" });
    if (view && box.top < view.bottom && box.bottom > view.top) return revealWhenLoaded(card, reveal);
    const text = run.failure ? sentence(run.failure) : t("The run has finished.");
    say([text, button(t("Show it"), reveal)], run.state === "failed" ? "error" : "info");
  }
  async function showNew() {
    seenUnderWay.clear();
    await list.refresh();
    revealWhenLoaded(element, () => element.scrollIntoView({ block: "nearest" }));
  }

  fill(batchBar, tally, cancel).hidden = true;
  return { element, showNew, loaded: list.refresh() };
}

// A picture has no height until it has loaded.
function revealWhenLoaded(element, reveal) {
  reveal();
  element.querySelector("img")?.addEventListener("load", reveal);
}
