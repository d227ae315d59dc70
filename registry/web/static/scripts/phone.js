// Hands an app to the visitor's own page of `comfy-apps share`. That page's address stays in this browser:
// its field is in no form, the link is made here, and following the link goes straight to that page.
const KEY = "comfy-apps/phone-page";
const OFFERED = "#phone=";
const section = document.getElementById("phone");
const details = section.querySelector("details");
const field = section.querySelector("input");
const trouble = document.getElementById("phone-trouble");
const handOver = section.querySelector("a");
const keepButton = document.getElementById("phone-keep");
const forgetButton = document.getElementById("phone-forget");

/**
 * Returns the address without a pairing link's secret, or null if it is not that of another web server.
 * @param {string} text
 */
function pageAddress(text) {
  const withScheme = text.includes("://") ? text.trim() : `http://${text.trim()}`;
  if (/\s/.test(withScheme) || !URL.canParse(withScheme)) return null;
  const url = new URL(withScheme);
  if (!["http:", "https:"].includes(url.protocol) || url.origin === location.origin) return null;
  return url.origin + url.pathname.replace(/\/?$/, "/");
}

/** @param {string | null} address */
function show(address) {
  /** @type {HTMLLinkElement} */
  const canonical = document.querySelector("link[rel=canonical]");
  field.value = address ?? "";
  trouble.textContent = "";
  handOver.hidden = !address;
  forgetButton.hidden = !address;
  handOver.href = address ? `${address}#app=${encodeURIComponent(canonical.href)}` : "#";
}

function keep() {
  const address = pageAddress(field.value);
  if (!address) {
    trouble.textContent = trouble.dataset.text;
    return;
  }
  localStorage.setItem(KEY, address);
  show(address);
  details.open = false;
  handOver.focus();
}

function forget() {
  localStorage.removeItem(KEY);
  show(null);
  field.focus();
}

// The phone's page links here with its address in the fragment. Anybody can make such a link, so it only fills the field.
function takeOfferedAddress(kept) {
  if (!location.hash.startsWith(OFFERED)) return;
  const offered = pageAddress(new URLSearchParams(location.hash.slice(1)).get("phone"));
  history.replaceState(null, "", location.pathname + location.search);
  if (!offered || offered === kept) return;
  field.value = offered;
  details.open = true;
}

keepButton.addEventListener("click", keep);
forgetButton.addEventListener("click", forget);
field.addEventListener("keydown", (event) => event.key === "Enter" && keep());
const kept = localStorage.getItem(KEY);
show(kept);
takeOfferedAddress(kept);
section.hidden = false;
