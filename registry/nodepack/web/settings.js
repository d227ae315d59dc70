import { h, labelled, note, sentence } from "./dom.js";
import { get } from "./server.js";

export async function settingsView() {
  const status = await get("/status");
  const fact = (label, value) => labelled(label, h("input", { readonly: true, value, onfocus: (event) => event.target.select() }));
  return [
    fact("MCP address", new URL("app-mcp", location.href).href),
    status.mcp_problem
      ? note(`MCP is off. ${sentence(status.mcp_problem)}`, "error")
      : note(`MCP is running. ${status.mcp_needs_token ? "Clients must send the token." : "It asks for no token."}`),
    fact("Registry", status.registry),
    h("small", {}, "To change it, set COMFY_APPS_REGISTRY where ComfyUI is started. It cannot be changed from a browser."),
    fact("Apps folder", status.apps_dir),
  ];
}
