// Every page works without this. It adds Copy buttons, and loads more results in place.

for (const button of document.querySelectorAll("[data-copy]")) {
  const code = button.previousElementSibling;
  button.hidden = false;
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(code);
    // There is no clipboard on plain HTTP, where the selection has to do.
    const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    button.textContent = copied ? "Copied" : "Selected";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

const results = document.getElementById("results");
const more = document.getElementById("more");

// Back from an app's page, the list is as long as it was left.
if (results && history.state?.results && performance.getEntriesByType("navigation")[0]?.type === "back_forward") {
  results.innerHTML = history.state.results;
  more.innerHTML = history.state.more;
}

more?.addEventListener("click", async (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  const html = await fetch(link.href).then((reply) => reply.text(), () => "");
  const next = new DOMParser().parseFromString(html, "text/html");
  const cards = [...next.querySelectorAll("#results > li")];
  if (!cards.length) return location.assign(link.href);
  results.append(...cards);
  more.replaceChildren(...next.getElementById("more").children);
  cards[0].querySelector("a").focus({ preventScroll: true });
  history.replaceState({ results: results.innerHTML, more: more.innerHTML }, "");
});
