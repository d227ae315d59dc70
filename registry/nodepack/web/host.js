// What differs between ComfyUI's page and the page of a paired device. Each page calls `useHost` before all else.

/**
 * @typedef {object} Host
 * @property {boolean} isDevice A device has no batches, no canvas, and no say in what an app may do.
 * @property {() => string} locale
 * @property {() => string} user Whose typed values this browser keeps.
 * @property {() => string} noAnswer The sentence for a lost connection.
 * @property {(path: string) => string} url The address of one of the pack's routes.
 * @property {(path: string, options: RequestInit) => Promise<Response>} request
 * @property {(file: File, subfolder: string) => Promise<string>} upload Gives the value by which a run names the file.
 * @property {(value: string) => string} uploadUrl
 * @property {(title: string, message: string) => Promise<boolean>} confirm
 * @property {() => Promise<Json>} [login] The account that pays for partner nodes.
 * @property {(promptId: string, onEvent: (event: Json) => void) => () => void} [listen]
 * @property {(text: string) => string | undefined} [markdownToHtml]
 * @property {(output: RunOutput, address: string) => Content} [outputActions]
 */

export const host = /** @type {Host} */ ({});

/** @param {Host} own */
export function useHost(own) {
  Object.assign(host, own);
}
