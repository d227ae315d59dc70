import { bound, remembered } from "./browser-storage.js";
import { checkbox, fill, h, labelled, link, muted, note, row, sentence, stack, ticked } from "./dom.js";
import { t, taskTitle } from "./language.js";
import { originalNote } from "./marks.js";
import { complain, say } from "./notices.js";
import { publish, publishingOf } from "./publish-progress.js";
import { ask } from "./registry-requests.js";
import { get, query } from "./requests.js";
import { actionBar, backLink, button } from "./widgets.js";
import { bringUpToDate, isBehind, lookalikeQuestion, watchWorkflowLink, workflowLinkOf } from "./workflow-link.js";

/**
 * Whether what is here is published. What only the registry knows is added when it answers.
 * @param {LocalApp} app
 * @param {Here} here
 */
export function publishedLine(app, here) {
  const element = stack();
  const offer = row(button(t("Publish the changes"), () => here.go("publishView", { id: app.id })));
  function show(listing) {
    const version = app.published?.publishedVersion;
    const known = {
      true: t("It has changed since version {version} was published.", { version }),
      false: t("It is published as version {version}.", { version }),
    };
    const stillShown = listing && app.hideWorkflow && !listing.hide_workflow;
    const lines = [
      version
        ? (known[app.differs_from_published] ?? t("It was published as version {version}.", { version }))
        : !listing && t("It is not published."),
      listing &&
        listing.version !== version &&
        t("The registry has version {version}, which was not confirmed from here.", listing),
      listing?.status === "held" &&
        t("It is held for review: only you and the moderators see it until they approve it."),
      listing?.status && !["live", "held"].includes(listing.status) && t("The registry does not list it."),
      stillShown && t("The registry still gives out its workflow."),
    ];
    fill(
      element,
      h("p", {}, lines.filter(Boolean).join(" "), " ", link(listing?.page, t("Its page"))),
      (app.differs_from_published || stillShown) && offer,
    );
  }
  show(null);
  ask(`/apps/${app.id}/listing`, here.signal).then(
    ({ listing }) => listing && show(listing),
    () => {},
  );
  publishingOf(app.id)?.then(here.reload);
  return element;
}

/**
 * The form starts from what is published, and sends only what differs from that.
 * @param {{ id: string, into?: string }} params
 * @param {Here} here
 */
export async function publishView({ id, into }, here) {
  const [app, status, target, { tasks, unused }] = await Promise.all([
    get(`/apps/${id}`, here.signal),
    get("/status", here.signal),
    ask(`/apps/${id}/publish?${query({ into: into !== "new" && into })}`, here.signal),
    ask("/tasks", here.signal),
  ]);
  const heading = [backLink(here, "appView", { id }), h("h2", {}, t("Publish “{name}”", app))];
  const { listing } = target;
  if (!listing && target.namesakes.length && into !== "new") {
    const choose = (label, choice) => button(label, () => here.go("publishView", { id, into: choice }));
    const updates = target.namesakes.map((other) =>
      choose(t("Update {slug}, now at version {version}", other), other.id),
    );
    return [
      heading,
      h("p", {}, t("You have published an app of this name before. Is this its next version?")),
      updates,
      choose(t("Publish a new app"), "new"),
    ];
  }
  const typed = remembered(`publish/${id}`);
  const form = publishForm(app, target, [...tasks, ...unused], status, typed);
  const newest = bound(checkbox(true), typed, "newest");
  const behind = note(
    [
      h("p", {}, t("Its workflow has changed since the app was made.")),
      ticked(t("Bring the app up to date first"), newest),
    ],
    "warning",
  );
  behind.hidden = true;
  const doubt = h("div");
  function show(found) {
    behind.hidden = !isBehind(found);
    fill(doubt, lookalikeQuestion(app, found, here));
  }
  await watchWorkflowLink(id, here, show, complain);

  async function start() {
    const warnings = newest.checked && isBehind(await workflowLinkOf(id)) ? await bringUpToDate(id) : [];
    if (warnings.length)
      say(
        warnings.map((warning) => h("p", {}, sentence(warning))),
        "warning",
        { key: `updated/${id}` },
      );
    if (await publish(app, { id: target.id, ...form.read() }, listing?.version ?? 0)) await here.go("appView", { id });
  }
  const isAhead = listing && listing.version > (app.published?.publishedVersion ?? Infinity);
  return [
    heading,
    listing && h("p", {}, t("This updates {slug}, now at version {version}.", listing)),
    isAhead &&
      note(t("That version was not confirmed from here, and may have changes that this app lacks."), "warning"),
    behind,
    doubt,
    target.original && originalNote(target.original),
    muted(t("Anyone who can reach {registry} will be able to read and install it.", status)),
    form.elements,
    h("small", {}, t("The first publish reads each model once to record its digest, which can take minutes.")),
    actionBar(button(t("Publish now"), start, "primary")),
  ];
}

/** @param {LocalApp} app */
function publishForm(app, { listing, links, files, public_samples }, tasks, status, typed) {
  const { data } = typed;
  const line = (key, label, value, more = {}) => labelled(label, bound(h("input", { value, ...more }), typed, key));
  const tick = (key, label, checked, more) => ticked(label, bound(checkbox(checked, more), typed, key));
  const words = (text) => text?.split(/[,，]/).filter((word) => word.trim());
  const samples = samplesChoice(Object.keys(files), public_samples, typed);
  const chosenTasks = tasksChoice(tasks, listing?.tasks ?? [], typed);
  const further = stack(
    line("model", t("Folder and file"), "", { placeholder: "loras/name.safetensors" }),
    line("model_link", t("Its link"), "", { type: "url" }),
  );
  const elements = [
    line("creator", t("Your name"), listing?.creator ?? status.creator_name, { maxlength: 60 }),
    line("tags", t("Tags"), listing?.tags.join(", "), { placeholder: "portrait, upscale" }),
    chosenTasks.element,
    line("license", t("Licence"), listing?.license, { placeholder: "CC-BY-4.0" }),
    labelled(t("What is new"), bound(h("textarea", { rows: 2, maxlength: 4000 }), typed, "changelog")),
    listing?.marked_nsfw
      ? tick("nsfw", t("For adults only (NSFW), as a moderator has marked it"), true, { disabled: true })
      : tick("nsfw", t("For adults only (NSFW)"), listing?.nsfw),
    app.has_workflow
      ? tick("hide", t("Publish it without its workflow"), listing?.hide_workflow)
      : muted(t("It is published without its workflow.")),
    samples.elements,
    Object.entries(links).map(([name, address]) =>
      line(`link/${name}`, t("Link to {name}", { name }), address, {
        type: "url",
        placeholder: "https://huggingface.co/…",
      }),
    ),
    h(
      "details",
      { open: Boolean(data.model || data.model_link) },
      h("summary", {}, t("Add a model that no input names")),
      further,
    ),
  ];
  function read() {
    // A link that was cleared goes as "", which withdraws it.
    const models = Object.keys(links)
      .map((name) => [name, data[`link/${name}`]?.trim()])
      .filter(([, address]) => address !== undefined);
    if (data.model || data.model_link) models.push([data.model ?? "", data.model_link || null]);
    return {
      creator_name: data.creator === undefined ? undefined : data.creator.trim() || "anonymous",
      tags: words(data.tags),
      tasks: chosenTasks.read(),
      license: data.license,
      changelog: data.changelog,
      nsfw: data.nsfw,
      with_samples: samples.read(),
      models: Object.fromEntries(models),
      hide_workflow: app.has_workflow ? (data.hide ?? Boolean(listing?.hide_workflow)) : undefined,
    };
  }
  return { elements, read };
}

function tasksChoice(tasks, published, typed) {
  const boxes = tasks.map((task) =>
    bound(checkbox(published.includes(task.name), { value: task.name }), typed, `task/${task.name}`),
  );
  const chosen = () => tasks.filter((_, at) => boxes[at].checked);
  const summary = h("summary");
  const sumUp = () =>
    fill(summary, `${t("Tasks")}: ${chosen().map(taskTitle).join(", ") || t("Found by the registry")}`);
  const isChanged = () => tasks.some((task) => typed.data[`task/${task.name}`] !== undefined);
  sumUp();
  return {
    element:
      tasks.length > 0 &&
      h(
        "details",
        { oninput: sumUp },
        summary,
        tasks.map((task, at) => ticked(taskTitle(task), boxes[at])),
      ),
    read: () => (isChanged() ? chosen().map((task) => task.name) : undefined),
  };
}

// A ticked box means that those files are public after this publish, and an unticked one that they are not.
function samplesChoice(files, alreadyPublic, typed) {
  const unsent = files.filter((name) => !alreadyPublic.includes(name));
  const keep = bound(checkbox(true), typed, "keep_samples");
  const send = bound(checkbox(false), typed, "samples");
  // Sending goes for all of the form's files, so it cannot go with withdrawing.
  const tie = () => Object.assign(send, { disabled: !keep.checked, checked: send.checked && keep.checked });
  keep.addEventListener("input", tie);
  tie();
  const label = (names) =>
    t("Let anyone have the input files as samples: {samples}", {
      samples: [...new Set(names)].map((name) => name ?? t("those of earlier versions")).join(", "),
    });
  return {
    elements: [
      alreadyPublic.length > 0 && ticked(label(alreadyPublic), keep),
      unsent.length > 0 && ticked(label(unsent), send),
    ],
    read: () => (keep.checked ? send.checked || undefined : false),
  };
}
