// Star, Share and Send report.
const star = document.forms.namedItem("star");
const report = document.forms.namedItem("report");
const share = document.getElementById("share");
const trouble = document.getElementById("trouble");

// In place, so that one Back still leaves the page.
star.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (star.ariaBusy) return;
  star.ariaBusy = "true";
  const fields = [...new FormData(star)].map(([name, value]) => [name, String(value)]);
  const sent = fetch(star.action, { method: "POST", body: new URLSearchParams(fields) });
  const page = new DOMParser().parseFromString(await sent.then((reply) => reply.text()).catch(() => ""), "text/html");
  star.ariaBusy = null;
  const next = page.getElementById("star");
  trouble.textContent = next ? "" : (page.getElementById("advice")?.textContent ?? trouble.dataset.text);
  if (!next) return;
  star.replaceChildren(...next.children);
  star.querySelector("button").focus();
});

const label = share.querySelector("span");
const usualLabel = label.textContent;
share.hidden = false;
share.addEventListener("click", async () => {
  /** @type {HTMLLinkElement} */
  const canonical = document.querySelector("link[rel=canonical]");
  const url = canonical.href;
  if (navigator.share) return navigator.share({ title: document.querySelector("h1").textContent, url }).catch(() => {});
  // Plain HTTP has neither sharing nor a clipboard.
  if (
    !(await navigator.clipboard?.writeText(url).then(
      () => true,
      () => false,
    ))
  )
    return prompt(share.dataset.ask, url);
  label.textContent = share.dataset.copied;
  setTimeout(() => (label.textContent = usualLabel), 2000);
});

/** @type {HTMLTextAreaElement} */
const reason = report.querySelector("[name=reason]");
reason.addEventListener("input", () => reason.setCustomValidity(reason.value.trim() ? "" : reason.dataset.empty));
