import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

export const url = (path) => api.apiURL(`/comfy_apps${path}`);

async function call(method, path, body) {
  const reply = await api.fetchApi(`/comfy_apps${path}`, { method, body: body && JSON.stringify(body) });
  const answer = await reply.json().catch(() => ({
    error: "the Apps pack did not load: install its requirements.txt with ComfyUI's Python, and see ComfyUI's log",
  }));
  if (answer.error) throw Object.assign(new Error(answer.error), { status: reply.status });
  return answer;
}

export const get = (path) => call("GET", path);
export const post = (path, body = {}) => call("POST", path, body);
export const remove = (path) => call("DELETE", path);

export const viewUrl = (file) => api.apiURL(`/view?${new URLSearchParams(file)}`);

// Returns the name that ComfyUI gave it, which differs when the file's own is taken.
export async function upload(file) {
  const body = new FormData();
  body.append("image", file);
  const reply = await api.fetchApi("/upload/image", { method: "POST", body });
  if (!reply.ok) throw new Error(`ComfyUI did not take the file (status ${reply.status})`);
  return (await reply.json()).name;
}

// A run's events go to the client whose id is its prompt id. On the canvas's socket they would light up its nodes.
export function follow(promptId, onEvent) {
  const address = new URL(api.apiURL(`/ws?clientId=${promptId}`), location.href);
  const socket = new WebSocket(address.href.replace(/^http/, "ws"));
  socket.onmessage = ({ data }) => typeof data === "string" && onEvent(JSON.parse(data));
  return () => (socket.readyState ? socket.close() : (socket.onopen = () => socket.close()));
}

export const confirm = (title, message) => app.extensionManager.dialog.confirm({ title, message });

export async function canvas() {
  const { output, workflow } = await app.graphToPrompt();
  const open = app.extensionManager.workflow.activeWorkflow;
  const saved = open?.isPersisted ? open.path.replace(/^workflows\//, "") : null;
  return { graphs: { prompt: output, workflow }, saved, fileName: saved ? open.filename : "" };
}
