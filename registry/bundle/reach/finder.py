"""Finds the reach of a prompt, from its values, its inputs' names and its node classes."""

import re

from ..graphs.prompt import is_link
from ..jsonio import Json
from .core_classes import CORE_CLASSES
from .findings import Reach, ReachKind, has_only_core_nodes

__all__ = ["find_reach", "has_only_core_nodes"]


def find_reach(prompt: Json) -> list[Reach]:
    """Return each input through which a checked prompt reaches beyond ComfyUI's own folders."""
    found = []
    for node_id, node in prompt.items():
        class_type = node["class_type"]
        if class_type in CORE_CLASSES:
            continue
        for name, value in node["inputs"].items():
            if is_link(value):
                if not re.search("code|folder|path|file_name|url", name):
                    continue
                value = prompt.get(value[0], {}).get("inputs", {}).get("value")
            kind = _kind(class_type, name, value)
            if kind:
                found.append(Reach(kind, node_id, name, value if isinstance(value, str) else None, class_type))
    return found


def _kind(class_type: str, name: str, value: object) -> ReachKind | None:
    if value and "python" in name:
        return "code"
    if not isinstance(value, str | None):
        return None
    if value and re.match(r"https?://", value):
        return "network"
    if value is None or re.match(r"\.\.[\\/]|[\\/~]|[A-Za-z]:[\\/]", value):
        return "writes" if "Save" in class_type else "reads"
    return None
