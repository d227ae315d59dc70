import { app } from "../../scripts/app.js";
import { h } from "./dom.js";
import { settingsView } from "./settings.js";
import { createTab } from "./tab.js";

app.registerExtension({
  name: "comfy-apps",
  settings: [
    {
      id: "ComfyApps.Status",
      category: ["Apps", "Apps and MCP", "Status"],
      name: "Status",
      defaultValue: null,
      type() {
        const section = h("div", { class: "comfy-apps" });
        settingsView().then(
          (view) => section.append(...view),
          (error) => section.append(error.message),
        );
        return section;
      },
    },
  ],
  setup() {
    document.head.append(h("link", { rel: "stylesheet", href: new URL("apps.css", import.meta.url) }));
    let tab; // kept while the sidebar is closed, so that a form and its run are still there
    app.extensionManager.registerSidebarTab({
      id: "comfy-apps",
      icon: "pi pi-box",
      title: "Apps",
      tooltip: "Run, make and find apps",
      type: "custom",
      render: (container) => container.replaceChildren((tab ??= createTab())),
    });
  },
});
