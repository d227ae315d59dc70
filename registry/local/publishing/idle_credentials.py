"""Looks for credentials in nodes that do not run. Their values have no names, but ComfyUI can supply them."""

import asyncio
from contextlib import suppress

from ...bundle.graphs.node_names import name_in_workflow, unfolded_nodes
from ...bundle.jsonio import Json, member
from ...bundle.model import CheckedApp
from ...bundle.secrets.scan import check_secrets
from ...bundle.secrets.values import looks_random
from ...comfyui.connection import ComfyUI, ComfyUIError
from ...comfyui.workflows.widgets import read_widgets

_ANSWER_SECONDS = 15


async def check(app: CheckedApp, object_info: Json | None, comfyui: ComfyUI | None) -> list[str]:
    """Refuse a credential as the registry would. Return a warning for each odd value that nothing could name."""
    running_texts: set[str] = set()
    for node in app.prompt.values():
        running_texts.update(value for value in node["inputs"].values() if isinstance(value, str))
    idle = {}  # by identity, since a subgraph's node comes once for each instance
    for path, node in unfolded_nodes(app.workflow):
        if _texts(node) - running_texts:
            idle[id(node)] = (path, node)
    if object_info is None and comfyui and idle:
        classes = [str(node.get("type")) for _, node in idle.values()]
        with suppress(ComfyUIError, TimeoutError):
            object_info = await asyncio.wait_for(comfyui.object_info(classes), _ANSWER_SECONDS)

    named_nodes = []
    warnings = []
    for path, node in idle.values():
        definition = member(object_info, str(node.get("type")))
        if definition:
            values = read_widgets(node, definition).values
            named_nodes.append({"id": path, "type": node["type"], "title": node.get("title"), "widgets_values": values})
        elif any(map(_could_be_a_key, _texts(node) - running_texts)):
            name = name_in_workflow(path, {"type": node.get("type")})
            warnings.append(f"In the workflow, {name} does not run and holds a random-looking value: is it a key?")
    await asyncio.to_thread(check_secrets, {"workflow": {"nodes": named_nodes}})
    return warnings


def _could_be_a_key(text: str) -> bool:
    return " " not in text and 20 <= len(text) <= 256 and looks_random(text)


def _texts(node: Json) -> set[str]:
    saved = node.get("widgets_values")
    if not isinstance(saved, list):
        return set()
    return {value for value in saved if isinstance(value, str) and len(value) >= 6}
