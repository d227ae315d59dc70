// Requests to the pack's routes.

import { remembered } from "./browser-storage.js";
import { pause } from "./dom.js";
import { host } from "./host.js";
import { t } from "./language.js";

/** @param {string} path */
export const url = (path) => host.url(path);

/**
 * Returns a query string of the values that are not empty.
 * @param {Record<string, Json>} values
 */
export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

/**
 * Every request carries the user's code, once this browser has been given it.
 * @param {string} path
 * @param {RequestInit} options
 */
export function request(path, options) {
  const headers = { "X-Comfy-Apps-Code": remembered("code").data.code ?? "" };
  return host.request(path, { headers, ...options });
}

/**
 * An error has a `status` if the pack answered, and `needsCode` if it wants the user's code.
 * @returns {Promise<Json>}
 * @throws {RequestError}
 */
async function call(method, path, body, signal) {
  const reply = await request(path, { method, body: body && JSON.stringify(body), signal }).catch((error) => {
    throw signal?.aborted || error.isExplained ? error : new Error(host.noAnswer());
  });
  const answer = await reply.json().catch(() => null);
  signal?.throwIfAborted();
  if (!answer && !host.isDevice && [404, 405].includes(reply.status)) {
    throw new Error(
      t("The pack did not load: install its requirements.txt with ComfyUI’s Python, and see ComfyUI’s log."),
    );
  }
  if (!answer) throw new Error(host.noAnswer());
  if (answer.error) {
    const details = { needsCode: answer.needs_code, reach: answer.reach, isHarmful: answer.harmful };
    throw Object.assign(new Error(answer.error), { status: reply.status, ...details });
  }
  return answer;
}

/** @type {(path: string, signal?: AbortSignal) => Promise<Json>} */
export const get = (path, signal) => call("GET", path, undefined, signal);

/** @type {(path: string, body?: object, signal?: AbortSignal) => Promise<Json>} */
export const post = (path, body = {}, signal) => call("POST", path, body, signal);

/** @type {(path: string) => Promise<Json>} */
export const remove = (path) => call("DELETE", path);

/**
 * Calls `step` until it returns true. A failure is told to `ontrouble`, and so is its end, as null.
 * @param {() => Promise<boolean>} step
 * @param {AbortSignal | null} signal
 * @param {(error: RequestError | null) => void} [ontrouble]
 */
export async function poll(step, signal, ontrouble = () => {}) {
  for (let wait = 150; !signal?.aborted; wait = Math.min(wait * 1.5, 1000)) {
    try {
      const isOver = await step();
      ontrouble(null);
      if (isOver) return;
    } catch (error) {
      if (!signal?.aborted) ontrouble(error);
    }
    await pause(wait);
  }
}
