// The host of a paired device: its requests go to the share server, by addresses relative to the page.

import { pause } from "../dom.js";
import { size, TRANSLATED, t } from "../language.js";
import { say } from "../notices.js";
import { query } from "../requests.js";
import { outputActions } from "./outputs.js";
import { uploadable } from "./photos.js";

const READ_PATIENCE = 20_000; // in milliseconds. A request on a lost network may otherwise hang for minutes
const START_PATIENCE = 60_000;
const STARTS_A_RUN = /^\/(apps\/[^/]+\/run|runs\/[^/]+\/again)$/;

/**
 * @typedef {object} Device
 * @property {string} id
 * @property {"owner" | "guest"} kind
 * @property {string} name
 * @property {{ upload_bytes: number } | null} limits
 * @property {number | null} paid_runs
 */

/** @type {{ device: Device | null, onunpaired: () => void }} */
export const pairing = { device: null, onunpaired() {} };

const url = (path) => `comfy_apps${path}`;
const noAnswer = () => t("The computer does not answer.");

function locale() {
  const spoken = ["en", ...TRANSLATED];
  return navigator.languages.find((language) => spoken.includes(language.split("-")[0])) ?? "en";
}

/** @type {(path: string, options: RequestInit) => Promise<Response>} */
async function send(path, options) {
  const reply = await fetch(url(path), options);
  if (reply.status === 401 && pairing.device) pairing.onunpaired();
  return reply;
}

/** @type {(path: string, options: RequestInit, patience: number) => Promise<Response>} */
async function sendWithin(path, options, patience) {
  const stopper = new AbortController();
  const stop = () => stopper.abort();
  const timer = setTimeout(stop, patience);
  options.signal?.addEventListener("abort", stop);
  try {
    return await send(path, { ...options, signal: stopper.signal });
  } finally {
    clearTimeout(timer);
    options.signal?.removeEventListener("abort", stop);
  }
}

/**
 * Asks until there is an answer. The key makes it one run, even if only an answer was lost.
 * @type {(path: string, options: RequestInit) => Promise<Response>}
 */
async function startRun(path, options) {
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-"); // plain HTTP has no randomUUID
  const headers = { ...options.headers, "Idempotency-Key": key };
  const deadline = Date.now() + START_PATIENCE;
  let notice;
  try {
    while (Date.now() < deadline) {
      const reply = await sendWithin(path, { ...options, headers }, START_PATIENCE).catch(() => null);
      if (reply) return reply;
      notice ??= say(`${noAnswer()} ${t("Still trying.")}`, "warning");
      await pause(1000);
    }
  } finally {
    notice?.remove();
  }
  const message = t("The computer does not answer. The run may have started: look in History before you run it again.");
  throw Object.assign(new Error(message), { isExplained: true });
}

/** @type {(path: string, options: RequestInit) => Promise<Response>} */
function request(path, options) {
  const asJson = { ...options, headers: { "Content-Type": "application/json" } };
  if (STARTS_A_RUN.test(path)) return startRun(path, asJson);
  if (options.method === "GET") return sendWithin(path, asJson, READ_PATIENCE);
  return send(path, asJson);
}

/** @param {File} chosen */
async function upload(chosen) {
  const limit = pairing.device.limits?.upload_bytes ?? Infinity;
  const file = await uploadable(chosen, limit);
  if (file.size > limit) {
    throw new Error(
      t("{name} is larger than the {limit} that you may upload.", { name: file.name, limit: size(limit) }),
    );
  }
  const body = new FormData();
  body.append("image", file);
  const reply = await send("/upload", { method: "POST", body }).catch(() => null);
  const answer = await reply?.json().catch(() => null);
  if (answer?.value) return answer.value;
  throw new Error(answer?.error ?? t("{name} was not uploaded. Check the connection, and choose it again.", file));
}

/** @type {import("../host.js").Host} */
export const deviceHost = {
  isDevice: true,
  locale,
  user: () => `device/${pairing.device?.id ?? ""}`,
  noAnswer,
  url,
  request,
  upload,
  uploadUrl: (value) => url(`/uploads?${query({ value })}`),
  confirm: async (_, message) => window.confirm(message),
  outputActions,
};
