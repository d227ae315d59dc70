// Under an app's form: its last run or batch, and any run or batch that is still under way.

import { h, row, sentence, stack } from "./dom.js";
import { host } from "./host.js";
import { t } from "./language.js";
import { say } from "./notices.js";
import { get, query } from "./requests.js";
import { cancelBatchButton, isOver } from "./run-card.js";
import { runList } from "./run-list.js";
import { button } from "./widgets.js";

/**
 * @param {LocalApp} app
 * @param {Here} here
 * @param {(run: Run) => void} onlatest
 */
export function latestRuns(app, here, onlatest) {
  const seenUnderWay = new Set();
  const shownBatches = new Map(); // the bar of each, by its id
  const batchBars = stack();
  const list = runList(load, here, { app, onend, onchange: showNew });
  const element = h("div", { class: "result stack" }, batchBars, list.elements);
  let latest;

  async function load(signal) {
    const fetched = async (filter) => (await get(`/runs?${query({ app: app.id, ...filter })}`, signal)).runs;
    const recent = await fetched({ limit: 20 });
    if (recent[0] && recent[0].id !== latest?.id) onlatest(recent[0]);
    latest = recent[0];
    const { batches } = host.isDevice ? { batches: [] } : await get(`/apps/${app.id}/batches`, signal);
    const ids = [...new Set([latest?.batch, ...batches, ...shownBatches.keys()])].filter(Boolean);
    const runsByBatch = await Promise.all(ids.map((batch) => fetched({ batch, limit: 1000 })));
    for (const [place, batch] of ids.entries()) showBatch(batch, runsByBatch[place]);
    for (const run of recent) if (!isOver(run)) seenUnderWay.add(run.id);
    // A phone has no canvas, so its last result stays until the next one is there.
    const lastResult = host.isDevice && recent.find(isOver);
    const isShown = (run) => run === latest || run === lastResult || seenUnderWay.has(run.id);
    const singles = recent.filter((run) => !run.batch && isShown(run));
    const inBatches = runsByBatch.flatMap((runs) => runs.reverse());
    return latest?.batch ? [...inBatches, ...singles] : [...singles, ...inBatches];
  }
  function showBatch(batch, runs) {
    if (!shownBatches.has(batch)) {
      shownBatches.set(batch, stack(h("b"), row(cancelBatchButton(batch))));
      batchBars.append(shownBatches.get(batch));
    }
    const bar = shownBatches.get(batch);
    const [tally, cancel] = bar.children;
    tally.textContent = t("Batch: {done} of {total} done", {
      done: runs.filter((run) => run.state === "done").length,
      total: runs.length,
    });
    cancel.hidden = runs.every(isOver);
    bar.hidden = !runs.length;
  }
  function onend(run, card) {
    if (run.batch && run.state !== "failed") return;
    const box = card.getBoundingClientRect();
    const view = element.closest(".view")?.getBoundingClientRect();
    const reveal = () => card.scrollIntoView({ block: "nearest" });
    if (view && box.top < view.bottom && box.bottom > view.top) return reveal();
    const text = run.failure ? sentence(run.failure) : t("The run has finished.");
    say([text, button(t("Show it"), reveal)], run.state === "failed" ? "error" : "info");
  }
  async function showNew() {
    seenUnderWay.clear();
    shownBatches.clear();
    batchBars.replaceChildren();
    await list.refresh();
    element.scrollIntoView({ block: "nearest" });
  }

  return { element, showNew, loaded: list.refresh() };
}
