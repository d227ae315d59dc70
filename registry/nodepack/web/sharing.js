// Share: which apps a phone may run, the links that pair one, and the devices that are paired.

import { remembered } from "./browser-storage.js";
import { login } from "./comfyui-frontend.js";
import {
  checkbox,
  facts,
  fill,
  h,
  labelled,
  muted,
  note,
  pause,
  row,
  select,
  stack,
  ticked,
  tickedValues,
} from "./dom.js";
import { locale, t, translated } from "./language.js";
import { complain, say } from "./notices.js";
import { get, poll, post, remove } from "./requests.js";
import { backLink, button } from "./widgets.js";

const EVERY_NETWORK = "0.0.0.0";
const LOOPBACK = "127.0.0.1";

/** @type {(seconds: number, style: Intl.DateTimeFormatOptions) => string} */
const moment = (seconds, style) => new Date(seconds * 1000).toLocaleString(locale(), style);

/**
 * @param {object} _
 * @param {Here} here
 */
export async function sharingView(_, here) {
  const [status, { apps }] = await Promise.all([get("/sharing", here.signal), get("/apps", here.signal)]);
  const invitation = stack();
  const devices = stack();
  const allowance = allowanceForm(status.paid_runs);
  let shown = status;

  function showDevices() {
    fill(
      devices,
      shown.devices.length ? h("ul", { class: "list" }, shown.devices.map(deviceRow)) : muted(t("None yet.")),
    );
  }
  function deviceRow({ id, kind, name, paired_at }) {
    async function revoke() {
      await remove(`/sharing/devices/${id}`);
      await here.reload();
      say(t("“{name}” is no longer paired.", { name }));
    }
    const about = facts(kind === "owner" ? t("My phone") : t("Guest"), moment(paired_at, { dateStyle: "medium" }));
    const revoking = button(t("Revoke"), revoke, "danger", { "aria-label": t("Revoke “{name}”", { name }) });
    return h("li", {}, h("b", {}, name), revoking, about);
  }
  // Devices pair and spend while this is open, and a terminal may stop the sharing.
  async function follow() {
    await pause(1000);
    const earlier = shown;
    shown = await get("/sharing", here.signal);
    if (shown.url !== status.url) await here.reload();
    if (JSON.stringify(shown.devices) !== JSON.stringify(earlier.devices)) showDevices();
    allowance.showLeft(shown.paid_runs);
    return false;
  }

  showDevices();
  poll(follow, here.signal);
  return [
    backLink(here, "myAppsView"),
    h("h2", {}, t("Share")),
    status.url ? whileServing(status.url, invitation, here) : startForm(status.default_port, here),
    invitation,
    appChooser(apps, status.apps),
    h("h3", {}, t("Paired devices")),
    devices,
    h("h3", {}, t("Paid runs")),
    allowance.element,
  ];
}

function startForm(defaultPort, here) {
  const { data, save } = remembered("sharing");
  const hosts = [
    [EVERY_NETWORK, t("This computer’s networks")],
    [LOOPBACK, t("This computer only, for a proxy")],
  ];
  const host = select(hosts, data.host);
  const port = h("input", { type: "number", min: 0, max: 65535, value: data.port ?? defaultPort });
  const url = h("input", { type: "url", value: data.url, placeholder: "https://" });
  async function start() {
    Object.assign(data, { host: host.value, port: port.value || defaultPort, url: url.value.trim() });
    save();
    await post("/sharing/start", { ...data, login: await login() });
    await here.reload();
  }
  return [
    h("p", {}, t("Run your apps from a phone, or let a guest run them. ComfyUI itself stays closed to them.")),
    h(
      "details",
      {},
      h("summary", {}, t("Network")),
      stack(
        labelled(t("Listen on"), host),
        labelled(t("Port"), port),
        labelled(t("Address of your proxy, if any"), url),
      ),
    ),
    button(t("Start sharing"), start, "primary"),
    muted(t("Sharing ends when ComfyUI stops. Start it here again, and paired devices need no new link.")),
  ];
}

function whileServing(address, invitation, here) {
  async function stop() {
    await post("/sharing/stop");
    await here.reload();
  }
  async function invite(kind) {
    const link = await post("/sharing/invitations", { kind });
    const time = moment(link.expires_at, { timeStyle: "short" });
    const terms = {
      owner: t("It pairs one phone, until {time}. That phone can also install apps, so keep the link to yourself.", {
        time,
      }),
      guest: t("Whoever opens it until {time} can run the shared apps, and sees only their own runs.", { time }),
    };
    fill(
      invitation,
      h("img", {
        src: link.qr,
        alt: t("QR code of the link"),
        width: 200,
        height: 200,
        style: "align-self: center; background: #fff",
      }),
      labelled(t("Link"), h("input", { readonly: true, value: link.url, onfocus: (event) => event.target.select() })),
      muted(terms[kind]),
    );
  }
  return [
    note([
      h("p", {}, t("Sharing at {address}", { address })),
      address.startsWith("http:") &&
        h(
          "small",
          {},
          t("This is plain HTTP: others on the network could read it. Use it on a network that you trust."),
        ),
    ]),
    row(
      button(t("Pair my phone"), () => invite("owner"), "primary"),
      button(t("Invite a guest"), () => invite("guest")),
      button(t("Stop sharing"), stop),
    ),
  ];
}

/** @type {(apps: LocalApp[], chosen: string[]) => Content} */
function appChooser(apps, chosen) {
  let saving = Promise.resolve();
  // One after the other, so that quick clicks arrive in their order.
  function onchange({ target }) {
    const choice = { apps: tickedValues(chooser) };
    const isTicked = target.checked;
    saving = saving
      .then(() => post("/sharing/apps", choice))
      .catch((error) => {
        target.checked = !isTicked;
        complain(error);
      });
  }
  const boxes = apps.map((app) =>
    ticked(translated(app, "name") || app.id, checkbox(chosen.includes(app.id), { value: app.id })),
  );
  const chooser = h(
    "fieldset",
    { onchange },
    h("legend", {}, t("Shared apps")),
    boxes.length ? boxes : muted(t("None yet.")),
  );
  return chooser;
}

/** @param {number} runsLeft */
function allowanceForm(runsLeft) {
  const left = h("p");
  const count = h("input", { type: "number", min: 0, value: 0, "aria-label": t("Paid runs") });
  function showLeft(runs) {
    left.textContent = t("Runs that guests may still make of apps that spend your credits: {runs}", { runs });
  }
  async function allow() {
    const status = await post("/sharing/paid_runs", { runs: count.value });
    showLeft(status.paid_runs);
  }
  showLeft(runsLeft);
  return { showLeft, element: [left, h("div", { class: "adder" }, count, button(t("Set the allowance"), allow))] };
}
