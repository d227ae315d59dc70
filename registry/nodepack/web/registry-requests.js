// Requests that wait for the registry. A browser opens six connections to ComfyUI, and these never hold more than four.

import { h } from "./dom.js";
import { get, request } from "./requests.js";

function lane(width) {
  const waiting = [];
  return async (work, signal) => {
    if (width > 0) width -= 1;
    else await new Promise((resolve) => waiting.push(resolve));
    try {
      signal.throwIfAborted();
      return await work();
    } finally {
      const wakeNext = waiting.shift();
      if (wakeNext) wakeNext();
      else width += 1;
    }
  };
}

const answers = lane(2);
const pictures = lane(2);

/** @type {(path: string, signal: AbortSignal) => Promise<Json>} */
export const ask = (path, signal) => answers(() => get(path, signal), signal);

/**
 * It loads when it comes into sight, and gives up when its view is left.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {Attributes} [attributes]
 */
export function registryPicture(path, signal, attributes = {}) {
  const image = h("img", { alt: "", ...attributes });
  // An `img` cannot send the code that a private registry's pictures need.
  async function load() {
    const reply = await request(path, { signal, cache: "default" });
    if (!reply.ok) throw new Error(reply.statusText);
    image.onload = image.onerror = () => URL.revokeObjectURL(image.src);
    image.src = URL.createObjectURL(await reply.blob());
  }
  const sight = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    sight.disconnect();
    pictures(load, signal).catch(() => signal.aborted || image.dispatchEvent(new Event("error")));
  });
  sight.observe(image);
  signal.addEventListener("abort", () => sight.disconnect());
  return image;
}
