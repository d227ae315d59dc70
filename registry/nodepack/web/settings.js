import { h, labelled, note, sentence } from "./dom.js";
import { t } from "./language.js";
import { get } from "./requests.js";

export async function settingsView() {
  const status = await get("/status");
  const fact = (label, value) =>
    labelled(label, h("input", { readonly: true, value, onfocus: (event) => event.target.select() }));
  return [
    fact(t("MCP address"), new URL("app-mcp", location.href).href),
    status.mcp_problem
      ? note(`${t("MCP is off.")} ${sentence(status.mcp_problem)}`, "error")
      : note(
          status.mcp_needs_token
            ? t("MCP is running. Clients must send the token.")
            : t("MCP is running. It asks for no token."),
        ),
    fact(t("Registry"), status.registry),
    h(
      "small",
      {},
      t("To change it, set COMFY_APPS_REGISTRY where ComfyUI is started. It cannot be changed from a browser."),
    ),
    fact(t("Apps folder"), status.apps_dir),
  ];
}
