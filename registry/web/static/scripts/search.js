// Suggestions while a visitor types.
/** @type {HTMLInputElement} */
const box = document.querySelector(".search input[type=search]");
const offers = Object.assign(document.createElement("datalist"), { id: "suggestions" });
const language = document.documentElement.lang;
box.after(offers);
box.setAttribute("list", offers.id);
box.addEventListener("input", async () => {
  const q = box.value;
  await new Promise((resolve) => setTimeout(resolve, 150));
  if (q !== box.value) return;
  const found = await fetch(`/media/suggestions?${new URLSearchParams({ q, language })}`).then(
    (reply) => reply.json(),
    () => ({}),
  );
  if (q !== box.value || !found.tasks) return;
  const tasks = found.tasks.map((task) => task.titles[language]);
  const texts = [...tasks, ...found.tags, ...found.models, ...found.apps.map((app) => app.name)];
  offers.replaceChildren(...[...new Set(texts)].map((text) => new Option(q, text)));
});

// A page that the browser kept whole comes back with the next search in its box.
addEventListener("pageshow", (event) => event.persisted && box.form.reset());
