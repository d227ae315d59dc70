import { appView } from "./app-page.js";
import { createView } from "./create-app.js";
import { diskView } from "./disk.js";
import { h } from "./dom.js";
import { examplesView } from "./examples.js";
import { exploreView } from "./explore.js";
import { catchDrops } from "./file-drops.js";
import { editorView } from "./form-editor.js";
import { historyView, sendView } from "./history.js";
import { locale, t } from "./language.js";
import { lockView } from "./lock-file.js";
import { myAppsView } from "./my-apps.js";
import { createNavigation } from "./navigation.js";
import { noticeBar } from "./notices.js";
import { publishView } from "./publish-form.js";
import { resumePublishing } from "./publish-progress.js";
import { listingView } from "./registry-app-page.js";
import { settingsView } from "./settings.js";
import { setupView } from "./setup.js";
import { resumeSetups } from "./setup-progress.js";
import { sharingView } from "./sharing.js";
import { versionView } from "./versions.js";

const SECTIONS = {
  mine: {
    myAppsView,
    appView,
    createView,
    editorView,
    publishView,
    examplesView,
    setupView,
    diskView,
    versionView,
    lockView,
    sharingView,
  },
  explore: { exploreView, listingView },
  history: { historyView, sendView },
  settings: { settingsView },
};

export function createTab() {
  const links = Object.keys(SECTIONS).map((name) =>
    h("button", { type: "button", name, onclick: () => navigation.open(name) }),
  );
  const navigation = createNavigation(SECTIONS, (section) => {
    for (const link of links) link.ariaCurrent = String(link.name === section);
  });
  const menu = h("nav", {}, links);
  // ComfyUI has shortcuts on plain keys, such as Delete and Space, which are not meant for its canvas here.
  const onkeydown = (event) => event.ctrlKey || event.metaKey || event.stopPropagation();
  const element = h("div", { class: "comfy-apps tab", onkeydown }, menu, noticeBar, navigation.body);
  catchDrops(element);

  function speak() {
    const titles = { mine: t("My apps"), explore: t("Explore"), history: t("History"), settings: t("Settings") };
    for (const link of links) link.textContent = titles[link.name];
    element.lang = locale();
    menu.ariaLabel = t("App Shelf");
    navigation.resume();
  }

  speak();
  resumePublishing();
  resumeSetups();
  return { element, speak };
}
