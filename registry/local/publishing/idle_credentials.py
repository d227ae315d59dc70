"""Looks for credentials in nodes that do not run. Their values have no names, but ComfyUI can supply them."""

import asyncio
from contextlib import suppress

from ...bundle.graphs.node_names import name_in_workflow, unfolded
from ...bundle.jsonio import Json, member
from ...bundle.model import CheckedApp
from ...bundle.secrets.scan import check_secrets
from ...bundle.secrets.values import looks_random
from ...comfyui.connection import ComfyUI, ComfyUIError
from ...comfyui.workflows.widgets import read_widgets

_ANSWER_SECONDS = 15


async def check(app: CheckedApp, object_info: Json | None, comfyui: ComfyUI | None) -> list[str]:
    """Refuses as the registry's own check does. Returns a warning for each odd value that nothing could name."""
    running = {value for node in app.prompt.values() for value in node["inputs"].values() if isinstance(value, str)}
    idle = {id(node): (path, node) for path, node in unfolded(app.workflow) if _texts(node) - running}
    if object_info is None and comfyui and idle:
        with suppress(ComfyUIError, TimeoutError):
            classes = comfyui.object_info(str(node.get("type")) for _, node in idle.values())
            object_info = await asyncio.wait_for(classes, _ANSWER_SECONDS)
    named, warnings = [], []
    for path, node in idle.values():
        if definition := member(object_info, str(node.get("type"))):
            shown = {key: node.get(key) for key in ("type", "title")}
            named.append({"id": path, **shown, "widgets_values": read_widgets(node, definition).values})
        elif any(" " not in text and 20 <= len(text) <= 256 and looks_random(text) for text in _texts(node) - running):
            name = name_in_workflow(path, {"type": node.get("type")})
            warnings.append(f"In the workflow, {name} does not run and holds a random-looking value: is it a key?")
    await asyncio.to_thread(check_secrets, {"workflow": {"nodes": named}})
    return warnings


def _texts(node: Json) -> set[str]:
    saved = node.get("widgets_values")
    return (
        {value for value in saved if isinstance(value, str) and len(value) >= 6} if isinstance(saved, list) else set()
    )
