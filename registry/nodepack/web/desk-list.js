// The apps that the owner's phone has put aside. Each leads to the usual question before installing.

import { facts, h, note, row, sentence, stack } from "./dom.js";
import { t } from "./language.js";
import { get, remove } from "./requests.js";
import { button } from "./widgets.js";

/** @param {Here} here */
export async function deskList(here) {
  let apps;
  try {
    ({ apps } = await get("/desk", here.signal));
  } catch (error) {
    return note(sentence(error.message), "warning");
  }
  function item({ id, name, slug, registry, version }) {
    async function drop() {
      await remove(`/desk/${id}`);
      await here.reload();
    }
    const review = button(t("Review and install"), () => here.go("listingView", { id, registry, version }));
    return h("li", {}, h("b", {}, name), facts(slug), stack(row(review, button(t("Remove"), drop))));
  }
  return apps.length > 0 && [h("b", {}, t("From your phone")), h("ul", { class: "list desk" }, apps.map(item))];
}
