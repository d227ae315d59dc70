// Previews the chosen files and publishes them without leaving the page, which would drop them.
const form = document.forms.namedItem("publish");
const preview = document.getElementById("preview");
const answer = document.getElementById("answer");
const sending = document.getElementById("sending");
const namesake = document.getElementById("namesake");
const inputNamed = (name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));
const files = inputNamed("files");
const examples = inputNamed("examples");
const name = inputNamed("name");
const hides = inputNamed("hide_workflow");
const showsSource = inputNamed("shows_source");
const app = /** @type {HTMLSelectElement} */ (form.elements.namedItem("app"));
// The registry fills these in, until they are edited.
const kept = /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll("[data-kept]")]);
const edited = new Set();
/** @type {NodeListOf<HTMLElement>} */
const replaced = form.querySelectorAll(".replaces");
let request = null;
let isPublishing = false;

// The boxes of the tasks count as one field.
function nameOf(field) {
  return field.dataset.kept || field.name;
}

function alertOf(text) {
  return Object.assign(document.createElement("p"), { className: "warning", role: "alert", textContent: text });
}

// Gives the page that answered, or else null. Only XMLHttpRequest tells how far an upload has got.
function send(url, body) {
  request?.abort();
  const mine = new XMLHttpRequest();
  request = mine;
  const progress = sending.querySelector("progress");
  progress.removeAttribute("value");
  sending.hidden = false;
  return new Promise((resolve) => {
    mine.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / total);
    mine.onloadend = () => {
      sending.hidden = true;
      resolve(mine.response && Object.assign(mine.response, { status: mine.status }));
    };
    mine.open(body ? "POST" : "GET", url);
    mine.responseType = "document";
    mine.send(body);
  });
}

function troubleIn(page) {
  if (page?.status === 401) return alertOf(form.dataset.signedOut);
  return (
    page?.querySelector("[role=alert]") ?? alertOf(page?.getElementById("advice")?.textContent ?? form.dataset.noAnswer)
  );
}

function contents() {
  const body = new FormData(form);
  for (const field of kept) if (!edited.has(nameOf(field))) body.delete(field.name);
  body.delete("examples");
  body.set("edited", [...edited].join(" "));
  return body;
}

function isTooLarge(chosen) {
  return chosen.reduce((sum, file) => sum + file.size, 0) > Number(form.dataset.mostBytes);
}

function warnOfNamesake() {
  const typed = name.value.trim().toLowerCase();
  namesake.hidden =
    Boolean(app.value) || ![...app.options].some((option) => option.dataset.name?.toLowerCase() === typed);
}

function showWhatIsReplaced() {
  for (const note of replaced) {
    const published = note.lastElementChild.textContent;
    note.hidden = !published || published.trim() === inputNamed(note.dataset.field).value.trim();
  }
}

function fillInFrom(page) {
  for (const field of kept.filter((field) => !edited.has(nameOf(field)))) {
    const { value, checked } = page.forms.publish.elements[field.name];
    Object.assign(field, field.type === "checkbox" ? { checked } : { value });
  }
  for (const note of replaced) {
    note.lastElementChild.textContent = page.querySelector(
      `.replaces[data-field=${note.dataset.field}] bdi`,
    ).textContent;
  }
  showWhatIsReplaced();
}

// Without files there is nothing to preview, but the chosen app's values are still filled in.
async function showPreview({ target } = { target: null }) {
  if (isPublishing) return;
  request?.abort();
  const body = contents();
  if (target !== hides) body.delete("replaces_thumbnail"); // that was said of another picture or app
  for (const place of [preview, answer]) place.replaceChildren();
  if (isTooLarge([...files.files])) return preview.append(alertOf(form.dataset.tooLarge));
  const sent = files.files.length ? send("/publish?preview=1", body) : send(`/publish?app=${app.value}`);
  const mine = request;
  const page = await sent;
  if (mine !== request || mine.readyState === XMLHttpRequest.UNSENT) return;
  if (page?.status !== 200) return preview.append(troubleIn(page));
  fillInFrom(page);
  preview.append(...page.getElementById("preview").children);
  for (const link of preview.querySelectorAll("a:not([href^='#'])")) link.setAttribute("target", "_blank");
  warnOfNamesake();
}

// One at a time, as each may fill an upload.
async function addExamples(published) {
  const leftOut = published.querySelector("#left-out");
  for (const file of examples.files) {
    const body = new FormData();
    body.set("example", file);
    const page = await send(published.dataset.examples, body);
    if (page?.status === 200) continue;
    leftOut.hidden = false;
    leftOut.lastElementChild.append(
      Object.assign(document.createElement("li"), { textContent: `${file.name}: ${troubleIn(page).textContent}` }),
    );
  }
}

async function publish() {
  answer.replaceChildren();
  if (isTooLarge([...files.files])) return answer.append(alertOf(form.dataset.tooLarge));
  if ([...examples.files].some((file) => isTooLarge([file]))) return answer.append(alertOf(form.dataset.largeExample));
  const page = await send("/publish", contents());
  const published = page?.getElementById("published");
  if (!published) return answer.append(troubleIn(page));
  await addExamples(published);
  form.replaceWith(published);
  published.focus();
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (isPublishing) return;
  isPublishing = true;
  await publish().finally(() => (isPublishing = false));
  answer.firstElementChild?.scrollIntoView({ block: "nearest" });
});
form.addEventListener("input", ({ target }) => {
  if (kept.some((field) => field === target) || target === showsSource) edited.add(nameOf(target));
  if (target === app && !edited.has(showsSource.name)) showsSource.checked = !app.value;
  showWhatIsReplaced();
  warnOfNamesake();
});
for (const field of [files, app, hides]) field.addEventListener("change", showPreview);

// Anywhere on the page, since a file that misses its field would take the browser away from the form.
addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => {
  if (event.target === examples || !event.dataTransfer.files.length) return;
  event.preventDefault();
  files.files = event.dataTransfer.files;
  showPreview();
});
addEventListener(
  "beforeunload",
  (event) => form.isConnected && (edited.size || files.files.length) && event.preventDefault(),
);
