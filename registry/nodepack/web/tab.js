import { button, h, note, present, sentence } from "./dom.js";
import { exploreView } from "./explore.js";
import { myAppsView } from "./my-apps.js";
import { settingsView } from "./settings.js";

// A view is an async function of `go` and its own arguments, and returns elements.
export function createTab() {
  const body = h("div", { class: "view" });
  const sections = { "My apps": myAppsView, Explore: exploreView, Settings: settingsView };
  const links = Object.entries(sections).map(([label, view]) =>
    h("button", { type: "button", onclick: () => go(view) }, label),
  );
  let latest;

  async function go(view, ...details) {
    const index = Object.values(sections).indexOf(view);
    if (index >= 0) links.forEach((link, at) => link.setAttribute("aria-current", at === index));
    body.ariaBusy = "true";
    const loading = (latest = view(go, ...details));
    const content = await loading.catch((error) => [
      note(sentence(error.message), "error"),
      button("Try again", () => go(view, ...details)),
    ]);
    if (loading !== latest) return;
    body.ariaBusy = "false";
    body.replaceChildren(...present(content));
    body.scrollTop = 0;
  }

  go(myAppsView);
  return h("div", { class: "comfy-apps tab" }, h("nav", { "aria-label": "Apps" }, links), body);
}
