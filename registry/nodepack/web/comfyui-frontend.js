// What the tab needs of ComfyUI's own page and routes.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { t } from "./language.js";

/** @param {string} value */
function uploadUrl(value) {
  const [, subfolder = "", filename] = /^(?:(.*)\/)?(.*)$/s.exec(value);
  return api.apiURL(`/view?${new URLSearchParams({ filename, subfolder, type: "input" })}`);
}

/**
 * Returns the name that ComfyUI gave it, which differs when the file's own is taken.
 * @param {File} file
 * @param {string} subfolder
 */
async function upload(file, subfolder) {
  const body = new FormData();
  body.append("image", file);
  body.append("subfolder", subfolder);
  const reply = await api.fetchApi("/upload/image", { method: "POST", body }).catch(() => null);
  if (!reply?.ok) throw new Error(t("ComfyUI did not take the file {name}.", file));
  return [subfolder, (await reply.json()).name].filter(Boolean).join("/");
}

// What the canvas sends along for partner nodes. The frontend has no public way to it, and its stores get renamed.
export async function login() {
  const root = /** @type {Json} */ (document.getElementById("vue-app"));
  const stores = root?.__vue_app__?.config.globalProperties.$pinia?._s;
  const user = stores?.get("auth") ?? stores?.get("firebaseAuth");
  const token = await (user?.getWorkspaceAuthToken ?? user?.getAuthToken ?? user?.getIdToken)?.();
  return { token, api_key: stores?.get("apiKeyAuth")?.getApiKey() ?? localStorage.getItem("comfy_api_key") };
}

/**
 * A run's events go to the client whose id is its prompt id. On the canvas's socket they would light up its nodes.
 * @param {string} promptId
 * @param {(event: { type: string, data: Json }) => void} onEvent
 * @returns {() => void} The way to stop listening.
 */
function listen(promptId, onEvent) {
  const address = new URL(api.apiURL(`/ws?clientId=${promptId}`), location.href);
  const socket = new WebSocket(address.href.replace(/^http/, "ws"));
  socket.onmessage = ({ data }) => typeof data === "string" && onEvent(JSON.parse(data));
  return () => {
    if (socket.readyState === WebSocket.CONNECTING) socket.onopen = () => socket.close();
    else socket.close();
  };
}

/** @type {(title: string, message: string) => Promise<boolean>} */
export const confirm = (title, message) => app.extensionManager.dialog.confirm({ title, message });

/** @type {import("./host.js").Host} */
export const comfyuiHost = {
  isDevice: false,
  locale: () => app.extensionManager.setting.get("Comfy.Locale") || "en",
  user: () => api.user ?? "",
  noAnswer: () => t("ComfyUI does not answer."),
  url: (path) => api.apiURL(`/comfy_apps${path}`),
  request: (path, options) => api.fetchApi(`/comfy_apps${path}`, options),
  upload,
  uploadUrl,
  confirm,
  login,
  listen,
  markdownToHtml: (text) => app.extensionManager.renderMarkdownToHtml?.(text),
};

const workflows = () => app.extensionManager.workflow;
const fileOf = (open) => (open?.isPersisted ? open.path.replace(/^workflows\//, "") : null);

function active() {
  const open = workflows().activeWorkflow;
  const tracker = open?.changeTracker;
  (tracker?.captureCanvasState ?? tracker?.checkState)?.call(tracker); // or its last change may not count yet
  return open;
}

// An unsaved workflow has nothing of its own to be known by: all that began as one template share its id.
const tabIds = new WeakMap();
function tabId(open) {
  if (open && !tabIds.has(open)) tabIds.set(open, crypto.getRandomValues(new Uint32Array(3)).join("-"));
  return tabIds.get(open);
}

// The open workflow. Making its prompt is left to `withPrompt`, since some nodes upload a file for that.
export function canvas() {
  const open = active();
  return {
    workflow: (app.rootGraph ?? app.graph).serialize(),
    saved_workflow: fileOf(open),
    modified: Boolean(open?.isModified),
    tab_id: tabId(open),
  };
}

export const withPrompt = async (open) => ({ ...open, prompt: (await app.graphToPrompt()).output });

export const canvasName = () => (fileOf(active()) ? active().filename : "");

/**
 * The files that are open with changes.
 * @returns {string[]}
 */
export function unsavedFiles() {
  active();
  return workflows()
    .openWorkflows.filter((open) => open.isModified)
    .map(fileOf)
    .filter(Boolean);
}

/**
 * ComfyUI has no one event for an edit, a save, a rename and a switch of workflow.
 * @param {() => void} react
 * @param {AbortSignal} signal
 */
export function onCanvasChange(react, signal) {
  function marks() {
    const open = workflows().activeWorkflow;
    return [open?.path, open?.isPersisted, open?.isModified, open?.changeTracker?.activeState];
  }
  let last = marks();
  const timer = setInterval(() => {
    if (marks().some((mark, at) => mark !== last[at])) react();
    last = marks();
  }, 700);
  if (signal.aborted) clearInterval(timer);
  else signal.addEventListener("abort", () => clearInterval(timer));
}

// As a new workflow without a file, so that nothing on the canvas is replaced.
export const openCopy = (workflow) => app.loadGraphData(workflow);

export async function openFile(path) {
  await workflows().syncWorkflows();
  const file = workflows().getWorkflowByPath(`workflows/${path}`);
  if (!file) throw new Error(t("{path} is not among this user’s saved workflows.", { path }));
  if (workflows().isActive(file)) return;
  if (!file.isLoaded) await file.load();
  await app.loadGraphData(JSON.parse(JSON.stringify(file.activeState)), true, true, file);
}
