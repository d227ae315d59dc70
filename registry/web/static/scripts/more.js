// Loads more results in place. History keeps how far the list went, never its cards, which may be gone by then.
const results = document.getElementById("results");
const more = document.getElementById("more");
const trouble = document.getElementById("trouble");
const address = (card) => card.querySelector("a").getAttribute("href");
let pages = 0;

async function loadNext() {
  const link = more.querySelector("a");
  if (!link || link.ariaBusy) return null;
  link.ariaBusy = "true";
  const html = await fetch(link.href)
    .then((reply) => (reply.ok ? reply.text() : ""))
    .catch(() => "");
  link.ariaBusy = null;
  trouble.textContent = html ? "" : trouble.dataset.text;
  if (!html) return null;
  const next = new DOMParser().parseFromString(html, "text/html");
  // An app whose stars changed meanwhile can be on both pages.
  const shown = new Set([...results.children].map(address));
  const cards = [...next.querySelectorAll("#results > li")].filter((card) => !shown.has(address(card)));
  results.append(...cards);
  more.replaceChildren(...(next.getElementById("more")?.children ?? []));
  pages += 1;
  return cards;
}

const remember = () => history.replaceState({ pages, top: scrollY }, "");

more?.addEventListener("click", async (event) => {
  const target = /** @type {Element} */ (event.target);
  if (!target.closest("a") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  (await loadNext())?.[0]?.querySelector("a").focus({ preventScroll: true });
  remember();
});
results?.addEventListener("click", remember);

const left = history.state;
if (results && left?.pages) {
  const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  if (["back_forward", "reload"].includes(navigation?.type)) {
    while (pages < left.pages && (await loadNext()));
    scrollTo(0, left.top);
  }
  remember();
}

// A reload gives no chance to change the history, so the place is noted whenever scrolling pauses.
let pause = 0;
addEventListener("scroll", () => {
  clearTimeout(pause);
  if (pages) pause = setTimeout(remember, 150);
});
