"""What ComfyUI calls as it starts. Nothing that goes wrong here may stop it, even on a Python that is too old."""

import logging
import os
import platform
import sys
from contextlib import suppress
from pathlib import Path

log = logging.getLogger("comfy_apps")

PYTHON = (3, 11)


def load(pointer: Path) -> None:
    """Start the pack. The file `pointer`, if it exists, names the registry that the pack was downloaded from."""
    if sys.version_info < PYTHON:
        needed = ".".join(map(str, PYTHON))
        _turn_off(f"the pack needs Python {needed} or later, and ComfyUI runs on {platform.python_version()}")
        return
    try:
        import folder_paths
        from server import PromptServer

        from ..local import AppStore
        from .server import mount

        if pointer.is_file() and not os.environ.get("COMFY_APPS_REGISTRY"):
            os.environ["COMFY_APPS_REGISTRY"] = pointer.read_text("utf-8-sig").strip()
        chosen_folder = os.environ.get("COMFYUI_MCP_APPS_DIR", "").strip()
        store = AppStore(chosen_folder or Path(folder_paths.get_user_directory(), "comfyui-mcp-panel", "apps"))
        _adopt_earlier_apps(store.root)
        if not chosen_folder:
            _share_with_the_terminal(store.root)
        mount(PromptServer.instance.app, store)
    except ImportError as error:
        _turn_off("install the pack's requirements.txt with ComfyUI's Python", f" ({error})")
    except Exception:
        _turn_off("the pack failed to load, and ComfyUI's log has the cause", traceback=True)


def _adopt_earlier_apps(folder: Path) -> None:
    from ..bundle.errors import AppError
    from ..local.store.earlier_apps import adopt_earlier_apps

    try:
        adopt_earlier_apps(folder)
    except (AppError, OSError) as error:
        log.warning("[comfy-apps] Apps that were made here may ask for consent at their first run: %s", error)


def _share_with_the_terminal(folder: Path) -> None:
    from ..bundle.errors import AppError
    from ..local.shared_folder import share

    try:
        warnings = share(folder)
    except (AppError, OSError) as error:  # the tab works without it
        warnings = [f"The apps that were installed in a terminal could not be taken over: {error}"]
    for warning in warnings:
        log.warning("[comfy-apps] %s", warning)


def _turn_off(why: str, detail: str = "", traceback: bool = False) -> None:
    """Log why the pack is off. ComfyUI still shows the tab, so the tab's routes answer with the reason too."""
    log.error("[comfy-apps] Apps are off%s: %s", detail, why, exc_info=traceback)
    with suppress(Exception):
        from aiohttp import web
        from server import PromptServer

        async def explain(_: web.Request) -> web.Response:
            return web.json_response({"error": f"Apps are off: {why}"}, status=503)

        paths = ("/comfy_apps/{rest:.*}", "/api/comfy_apps/{rest:.*}", "/app-mcp")
        PromptServer.instance.app.add_routes(web.route("*", path, explain) for path in paths)
