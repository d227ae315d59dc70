// Runs as the server has them, kept up to date while any is under way.

import { fill, h, note, sentence } from "./dom.js";
import { t } from "./language.js";
import { poll } from "./requests.js";
import { isOver, runCard } from "./run-card.js";

/**
 * `load` gives the runs to show, newest first. `onend` hears of each that ends while it is shown.
 * @param {(signal: AbortSignal) => Promise<Run[]>} load
 * @param {Here} here
 * @param {object} [options]
 * @param {LocalApp} [options.app]
 * @param {(run: Run, card: HTMLElement) => void} [options.onend]
 * @param {(isAdded: boolean) => unknown} [options.onchange]
 */
export function runList(load, here, { app, onend, onchange } = {}) {
  const list = h("div", { class: "stack" });
  const trouble = h("div");
  const cards = new Map();
  let watching;

  async function step(signal) {
    const runs = await load(signal);
    for (const [id, card] of cards) if (!runs.some((run) => run.id === id) && cards.delete(id)) card.element.remove();
    runs.forEach((run, place) => {
      if (!cards.has(run.id)) cards.set(run.id, runCard(run, here, onchange ?? refresh, app));
      const card = cards.get(run.id);
      card.update(run);
      if (list.children[place] !== card.element) list.insertBefore(card.element, list.children[place] ?? null);
      if (card.isUnderWay && isOver(run)) onend?.(run, card.element);
      card.isUnderWay = !isOver(run);
    });
    return runs.every(isOver);
  }
  function ontrouble(error) {
    const text = error ? `${sentence(error.message)} ${t("Still trying.")}` : "";
    if (text !== trouble.textContent) fill(trouble, text && note(text, "warning"));
  }
  // It resolves after the first answer, or the first failure.
  function refresh() {
    watching?.abort();
    watching = new AbortController();
    if (here.signal.aborted) watching.abort();
    const { signal } = watching;
    return new Promise((resolve) =>
      poll(() => step(signal).finally(() => resolve(null)), signal, ontrouble).then(resolve),
    );
  }

  here.signal.addEventListener("abort", () => watching?.abort()); // older phones lack AbortSignal.any
  return { elements: [trouble, list], refresh };
}
