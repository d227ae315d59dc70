import { button, h, labelled, note, sentence, ticked } from "./dom.js";
import { back, myAppsView } from "./my-apps.js";
import { runForm } from "./run-form.js";
import { confirm, get, post, remove } from "./server.js";

export const HIDING =
  "Hiding is no protection: whoever runs the app can still read its whole prompt, and rebuild the graph from it.";

export async function appView(go, id, notes = []) {
  const path = `/apps/${id}`;
  const again = (...news) => go(appView, id, news);

  async function deleteApp(name) {
    if (!(await confirm("Delete the app", `Delete “${name}” from this ComfyUI? A published copy stays.`))) return;
    await remove(path);
    await go(myAppsView);
  }

  const app = await get(path).catch((error) => error);
  if (app instanceof Error) {
    return [back(go), note(sentence(app.message), "error"), button("Delete", () => deleteApp(id), "danger")];
  }

  async function update() {
    const { updated, version } = await post(`${path}/update`);
    await again(note(updated ? `Updated to version ${version}.` : "This is the latest version."));
  }
  async function refresh() {
    const [{ status, detail }] = (await post(`${path}/refresh`)).reports;
    if (status !== "refreshed") throw new Error(detail);
    await again(note(`Refreshed from ${app.saved_workflow}. ${detail}`));
  }
  async function hide() {
    if (!(await confirm("Hide the workflow", `This deletes the app’s copy of the graph. ${HIDING}`))) return;
    await post(`${path}/hide`);
    await again(note("The workflow is hidden."));
  }
  async function toggleForAgents() {
    await post(`${path}/disabled`, { disabled: !app.disabled });
    await again(note(app.disabled ? "Agents can use this app." : "Agents can no longer see or run this app."));
  }

  const version = app.installed_version ?? app.published?.publishedVersion;
  const facts = [app.published?.slug, version && `version ${version}`, app.hideWorkflow && "workflow hidden"];
  return [
    back(go),
    h("h2", {}, app.name),
    facts.some(Boolean) && h("small", {}, facts.filter(Boolean).join(" · ")),
    notes,
    app.description && h("p", { class: "description" }, app.description),
    app.lacking && note(`This ComfyUI lacks ${app.lacking}.`, "warning"),
    runForm(app),
    h("h3", {}, "Manage"),
    h(
      "div",
      { class: "row" },
      button(app.published ? "Publish an update" : "Publish", () => go(publishView, app)),
      app.from_registry && button("Update", update),
      app.saved_workflow && button("Refresh", refresh),
      app.has_workflow && button("Hide workflow", hide),
      button(app.disabled ? "Enable for agents" : "Disable for agents", toggleForAgents),
      button("Delete", () => deleteApp(app.name), "danger"),
    ),
  ];
}

// The form starts from what is published, and sends only what differs from that.
async function publishView(go, app) {
  const path = `/apps/${app.id}/publish`;
  const [status, { listing }] = await Promise.all([get("/status"), get(path)]);
  const creator = h("input", { value: listing?.creator ?? status.creator_name, maxlength: 60 });
  const tags = h("input", { value: listing?.tags.join(", "), placeholder: "portrait, upscale" });
  const license = h("input", { value: listing?.license, placeholder: "CC-BY-4.0" });
  const changelog = h("textarea", { rows: 2 });
  const nsfw = h("input", { type: "checkbox", checked: listing?.nsfw, disabled: listing?.marked_nsfw });
  const hide = h("input", { type: "checkbox", checked: listing?.hide_workflow });
  const typed = (input) => (input.value === input.defaultValue ? undefined : input.value);
  const switched = (box) => (box.checked === box.defaultChecked ? undefined : box.checked);

  async function publish() {
    const done = await post(path, {
      creator_name: typed(creator) === undefined ? undefined : creator.value.trim() || "anonymous",
      tags: typed(tags)?.split(/[,，]/).filter((tag) => tag.trim()),
      license: typed(license),
      changelog: changelog.value,
      nsfw: switched(nsfw),
      hide_workflow: app.has_workflow ? hide.checked : undefined,
    });
    const link = done.page && h("a", { href: done.page, target: "_blank", rel: "noopener" }, "Open its page");
    const outcome = done.changed
      ? `Published ${done.slug}, version ${done.version}. `
      : `Nothing has changed: ${done.slug} stays at version ${done.version}. `;
    await go(appView, app.id, [note([outcome, link]), done.warnings.map((warning) => note(warning, "warning"))]);
  }

  return [
    h("div", {}, button("‹ Back", () => go(appView, app.id), "plain")),
    h("h2", {}, `Publish ${app.name}`),
    listing && h("small", {}, `This updates ${listing.slug}, now at version ${listing.version}.`),
    h("p", { class: "muted" }, `Anyone who can reach ${status.registry} will be able to read and install it.`),
    labelled("Your name", creator),
    labelled("Tags", tags),
    labelled("Licence", license),
    labelled("What is new", changelog),
    ticked(listing?.marked_nsfw ? "For adults only (NSFW), as a moderator has marked it" : "For adults only (NSFW)", nsfw),
    app.has_workflow && ticked("Publish it without its workflow", hide),
    button("Publish now", publish, "primary"),
  ];
}
