import { button, h, note, sentence } from "./dom.js";
import { control } from "./fields.js";
import { follow, get, post, viewUrl } from "./server.js";

export function runForm(app) {
  const controls = app.fields.map((field) => ({ field, ...control(field) }));
  const result = h("div", { class: "result", "aria-live": "polite" });

  async function run() {
    const values = {};
    for (const { field, read, isSet } of controls) {
      const value = await read();
      if (isSet?.() || value !== field.value) values[field.key] = value;
    }
    result.replaceChildren();
    const { prompt_id, values: used = {} } = await post(`/apps/${app.id}/run`, { values });
    for (const { field, showUsed } of controls) showUsed?.(used[field.key]);
    const expanded = controls.filter(
      ({ field }) => field.kind === "text" && typeof used[field.key] === "string" && used[field.key] !== values[field.key],
    );
    const ended = await watch(app, prompt_id, result).finally(() => result.replaceChildren());
    if (ended.status === "unknown") throw new Error("the run was taken off the queue");
    if (ended.failure) throw new Error(sentence(ended.failure));
    result.append(...(ended.outputs.length ? ended.outputs.map(output) : [note("It finished, and made no output.")]));
    result.append(...expanded.map(({ field }) => note(`${field.label} was ${used[field.key]}`)));
  }

  return [controls.map(({ view }) => view), button("Run", run, "primary"), result];
}

async function watch(app, promptId, result) {
  const path = `/apps/${app.id}/runs/${promptId}`;
  const bar = h("progress", { "aria-label": "Progress" });
  const activity = h("small", {}, "Waiting in the queue");
  result.append(bar, activity, button("Cancel", () => post(`${path}/cancel`)));
  const stop = follow(promptId, ({ type, data }) => {
    if (!["executing", "progress"].includes(type) || !app.titles[data.node]) return;
    activity.textContent = `Running ${app.titles[data.node]}${data.max ? `: ${data.value} of ${data.max}` : ""}`;
    if (data.max) Object.assign(bar, { max: data.max, value: data.value });
    else bar.removeAttribute("value");
  });
  try {
    for (let pause = 150; ; pause = Math.min(pause * 1.5, 1000)) {
      await new Promise((resolve) => setTimeout(resolve, pause));
      const state = await get(path);
      if (["done", "unknown"].includes(state.status)) return state;
      if (state.status === "running" && activity.textContent.startsWith("Waiting")) activity.textContent = "Running";
    }
  } finally {
    stop();
  }
}

function output({ kind, text, filename, subfolder, type }) {
  if (kind === "text") return h("pre", {}, text);
  const src = viewUrl({ filename, subfolder, type });
  const media = kind === "image" ? h("img", { src, alt: filename }) : kind !== "file" && h(kind, { src, controls: true });
  return h("figure", {}, media, h("figcaption", {}, h("a", { href: src, download: filename }, filename)));
}
