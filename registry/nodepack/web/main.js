import { app } from "../../scripts/app.js";
import { comfyuiHost } from "./comfyui-frontend.js";
import { fill, h } from "./dom.js";
import { useHost } from "./host.js";
import { loadLanguage, t } from "./language.js";
import { settingsView } from "./settings.js";
import { createTab } from "./tab.js";

useHost(comfyuiHost);

app.registerExtension({
  name: "comfy-apps",
  settings: [
    {
      id: "ComfyApps.Status",
      category: ["App Shelf", "Apps and MCP", "Status"],
      name: "Status",
      defaultValue: null,
      type() {
        const section = h("div", { class: "comfy-apps stack" });
        settingsView().then(
          (view) => fill(section, view),
          (error) => fill(section, error.message),
        );
        return section;
      },
    },
  ],
  async setup() {
    document.head.append(h("link", { rel: "stylesheet", href: new URL("apps.css", import.meta.url) }));
    await loadLanguage();
    let tab;
    app.ui.settings.addEventListener("Comfy.Locale.change", () =>
      setTimeout(() => loadLanguage().then(() => tab?.speak())),
    );
    app.extensionManager.registerSidebarTab({
      id: "comfy-apps",
      icon: "pi pi-box",
      title: t("App Shelf"),
      tooltip: `${t("App Shelf")}: ${t("Run, make and find apps")}`,
      type: "custom",
      render(container) {
        tab ??= createTab();
        if (container.contains(tab.element)) return;
        container.style.height = "100%"; // so that the view scrolls, and not the menu and the notices
        container.replaceChildren(tab.element);
      },
    });
  },
});
