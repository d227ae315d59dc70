// Python's common messages, in plain words and the user's language. They come as English text, from the pack, its history
// and the registry alike, so each is recognised by the string that made it. A test holds these against the source.

import { t } from "./language.js";

/** @typedef {[source: string, reword: (blanks: Record<string, string>) => string]} Rewording */

/**
 * What a value must be.
 * @type {Rewording[]}
 */
const RULES = [
  ["a number", () => t("a number")],
  ["a whole number", () => t("a whole number")],
  ["at least {least}", (found) => t("at least {least}", found)],
  ["at most {most}", (found) => t("at most {most}", found)],
  ["one of {choices}", (found) => t("one of {choices}", found)],
  ["a colour such as #ff8800", () => t("a colour such as #ff8800")],
];

/** @type {Rewording[]} */
const MESSAGES = [
  [
    "a guest may have {count} unfinished runs: wait for one to end",
    (found) => t("You may have {count} unfinished runs. Wait for one to end.", found),
  ],
  [
    "a guest may start {count} runs in an hour: try again later",
    (found) => t("You may start {count} runs in an hour. Try again later.", found),
  ],
  [
    "a guest may upload {amount} in a day: try again later",
    (found) => t("You may upload {amount} in a day. Try again later.", found),
  ],
  ["that app is not shared", () => t("That app is not shared.")],
  ["the run failed: its owner can see why", () => t("The run failed. The computer’s owner can see why.")],
  [
    "an upload must be a picture, a video, a sound or a GLB model",
    () => t("Choose a picture, a video, a sound or a GLB model."),
  ],
  ["ComfyUI is not running on the computer that shares this app", () => t("ComfyUI is not running on the computer.")],
  [
    "the computer that shares this app could not do that: its owner can see why",
    () => t("The computer could not do that. Its owner can see why."),
  ],
  [
    "this app spends credits, and its owner has not allowed guests any more such runs",
    () => t("This app spends credits, and its owner allows no more such runs."),
  ],
  [
    '"{label}" must be {rule}, not "{given}"',
    ({ label, rule }) => t("“{label}” must be {rule}.", { label, rule: reworded(rule, RULES) }),
  ],
  [
    '"{label}" needs a mask: give one in which white is what changes (--mask), or {alternative}',
    (found) => t("“{label}” needs a mask: paint over what should change.", found),
  ],
  ['choose a picture for "{label}" first', (found) => t("Choose a file for “{label}”.", found)],
  ['"{label}" is required: give it a value{help}', (found) => t("“{label}” is required.", found)],
  [
    '"{label}" does not go with the choice that is given for its node',
    (found) => t("“{label}” does not go with another choice on the form.", found),
  ],
  [
    '"{label}" was a credential, which is never kept: give it again',
    (found) => t("“{label}” was a credential, which is never kept. Enter it in the app’s form again.", found),
  ],
  [
    'give a file for "{label}": its sample could not be had ({cause})',
    (found) => t("Choose a file for “{label}”: its sample could not be downloaded.", found),
  ],
  ["ComfyUI refused the prompt: {causes}", refusedByComfyUI],
  ["this ComfyUI lacks {lacking}; nothing was queued: set the app up first", lackingForARun],
  [
    "a batch has at most {most} runs, and this would have {count}",
    (found) => t("A batch has at most {most} runs, and this would have {count}.", found),
  ],
  ["the run was interrupted at {node}", (found) => t("The run was interrupted at {node}.", found)],
  [
    "it was taken off the queue, or ComfyUI has restarted",
    () => t("It was taken off the queue, or ComfyUI has restarted."),
  ],
  [
    "That run was of version {then}, and this one is of version {now}.",
    (found) => t("That run was of version {then}, and this one is of version {now}.", found),
  ],
  [
    "The app's workflow has changed since that run, and this one used it as it is now.",
    () => t("The app’s workflow has changed since that run, and this one used it as it is now."),
  ],
  [
    'The app no longer has the input "{label}", so its value was left out.',
    (found) => t("The app no longer has the input “{label}”, so its value was left out.", found),
  ],
  [
    "ComfyUI's own copies of the outputs, and its own history, hold this run's credential.",
    () => t("ComfyUI’s own copies of the outputs, and its own history, hold this run’s credential."),
  ],
  [
    'ComfyUI has a newer file under the name "{name}" than that run made',
    (found) => t("That run’s file is gone: “{name}” is now another run’s.", found),
  ],
  ['ComfyUI no longer has the file "{name}"', (found) => t("ComfyUI no longer has the file “{name}”.", found)],

  ["the app name is required", () => t("The app needs a name.")],
  [
    'you already have an app called "{name}": choose another name',
    (found) => t("You already have an app called “{name}”: choose another name.", found),
  ],
  ['the input "{name}" needs a label', (found) => t("The input “{name}” needs a label.", found)],
  ["at least one output must count", () => t("At least one output must count.")],
  [
    'the minimum of "{label}" is above its maximum',
    (found) => t("The minimum of “{label}” is above its maximum.", found),
  ],
  [
    'the bounds of "{label}" must be within those of its node, {least} and {most}',
    (found) => t("The bounds of “{label}” must be within {least} and {most}.", found),
  ],
  ['the step of "{label}" must be above 0', (found) => t("The step of “{label}” must be above 0.", found)],
  [
    'The form input "{label}" was dropped: its input is gone from the source.',
    (found) => t("“{label}” was dropped from the form: the workflow no longer has it.", found),
  ],
  [
    'The default of "{label}" stays "{kept}", as you set it, though the workflow has "{hidden}".',
    (found) => t("The default of “{label}” stays “{kept}”, as you set it, though the workflow has “{hidden}”.", found),
  ],
  [
    "the workflow has no output, so ComfyUI would not run it: add a node such as Save Image",
    () => t("The workflow has no output, so ComfyUI would not run it: add a node such as Save Image."),
  ],
  [
    '{path} may be the workflow of "{name}" now: open the app to choose',
    (found) => t("The file {path} may be the workflow of “{name}” now: open the app to choose.", found),
  ],
  [
    "the saved workflow is gone: it was deleted or renamed",
    () => t("The saved workflow is gone: it was deleted or renamed."),
  ],
  [
    "{place} holds what looks like {kind}: remove it and publish again, and replace it if it was ever shared",
    (found) =>
      t(
        "There seems to be a credential in {place} so nothing was published. Remove it, and replace it if it was ever shared.",
        found,
      ),
  ],

  ["This app reaches beyond ComfyUI's own folders.", () => t("This app reaches beyond ComfyUI’s own folders.")],
  [
    "This app uses node packs, and nothing was found in its values that reaches beyond ComfyUI.",
    () => t("This app uses node packs, and nothing was found in its values that reaches beyond ComfyUI."),
  ],
  [
    "This app uses only ComfyUI's own nodes, and stays inside ComfyUI but for what its partner nodes send.",
    () => t("This app uses only ComfyUI’s own nodes, and stays inside ComfyUI but for what its partner nodes send."),
  ],
  [
    "This app uses only ComfyUI's own nodes, and stays inside ComfyUI.",
    () => t("This app uses only ComfyUI’s own nodes, and stays inside ComfyUI."),
  ],
  [
    "This app reaches beyond ComfyUI's own folders, so everyone sees these values and its users must allow them.",
    () =>
      t("This app reaches beyond ComfyUI’s own folders, so everyone sees these values and its users must allow them."),
  ],

  ["app not found", () => t("The registry has no such app.")],
  ["app id already exists", () => t("This app is installed already.")],
  ['no app "{name}" is installed in {folder}', () => t("This app is no longer on this ComfyUI.")],
  [
    "{slug} has no version {version}: its latest is {latest}",
    (found) => t("The app {slug} has no version {version}: its latest is {latest}.", found),
  ],
  [
    "{link} is not the address of an app's page, which ends in /apps/creator/name",
    () => t("That is not the address of an app’s page."),
  ],
  [
    "the registry {registry} is not on the import allowlist: add it to COMFYUI_MCP_REGISTRY_URLS",
    (found) => t("The registry {registry} is not on the import allowlist: add it to COMFYUI_MCP_REGISTRY_URLS.", found),
  ],
  [
    "cannot reach the registry at {registry}: {cause}",
    (found) => t("Cannot reach the registry at {registry} ({cause}).", found),
  ],
  [
    "{registry} took more than {seconds} s to answer",
    (found) => t("The registry at {registry} took too long to answer.", found),
  ],
  [
    "too many {action} requests from your address: try again in {seconds} s",
    (found) => t("The registry has had too many requests from you: try again in {seconds} s.", found),
  ],
  [
    "too many new creators from your address: try again in {seconds} s",
    (found) => t("Too many new creators have come from your address: try again in {seconds} s.", found),
  ],
  [
    "The app is held for review: only you and the moderators see it until they approve it.",
    () => t("It is held for review: only you and the moderators see it until they approve it."),
  ],
  ["the Apps pack failed: ComfyUI's log has the cause", () => t("The App Shelf failed: ComfyUI’s log has the cause.")],
  ["{node} failed: {cause}", (found) => t("{node} failed: {cause}", found)],
];

/**
 * A message that is not known stays as it is.
 * @param {string} message
 */
export const plainWords = (message) => reworded(message, MESSAGES);

/**
 * A value is sent under its key, and a refusal starts with that. `fields` have a `key` and a `label`.
 * @param {string} message
 * @param {{ key: string, label: string }[]} fields
 */
export function withLabel(message, fields) {
  const field = fields.find(({ key }) => message.startsWith(`"${key}"`));
  return field ? message.replace(field.key, () => field.label) : message;
}

function reworded(message, known) {
  for (const [source, reword] of known) {
    const pattern = source.replace(/[.()]/g, "\\$&").replace(/\{(\w+)\}/g, "(?<$1>.*?)");
    const found = new RegExp(`^${pattern}$`, "s").exec(message);
    if (found) return reword(found.groups);
  }
  return message;
}

/** @param {Record<string, string>} blanks */
function refusedByComfyUI({ causes }) {
  const withoutFile = /give a file for the field "(?<label>.*?)":/.exec(causes);
  if (withoutFile) return t("Choose a file for “{label}”.", withoutFile.groups);
  return t("ComfyUI refused the run: {causes}", { causes });
}

function lackingForARun(found) {
  const lacking = found.lacking.replace(/(^|; )(?:models|node packs|node classes) /g, "$1");
  return t("This ComfyUI lacks {lacking}, so nothing was queued. Set the app up first.", { lacking });
}
