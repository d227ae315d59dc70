"""What ComfyUI calls as it starts. Nothing that goes wrong here may stop it."""

import logging
import os
from pathlib import Path

log = logging.getLogger("comfy_apps")


def load() -> None:
    try:
        import folder_paths
        from server import PromptServer

        from ..local import AppStore
        from .mounting import mount

        shared_with_the_panel = Path(folder_paths.get_user_directory(), "comfyui-mcp-panel", "apps")
        mount(
            PromptServer.instance.app,
            AppStore(os.environ.get("COMFYUI_MCP_APPS_DIR", "").strip() or shared_with_the_panel),
        )
    except ImportError as error:
        log.error("[comfy-apps] Apps are off (%s): install the pack's requirements.txt with ComfyUI's Python", error)
    except Exception:
        log.exception("[comfy-apps] Apps are off, because the pack failed to load")
