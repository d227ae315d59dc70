"""Checks an API prompt, and says what counts as a node and as a link in it."""

import re
from typing import Any

from ..errors import InvalidApp
from ..fields import excerpt
from ..jsonio import Json, member
from ..limits import MAX_IDENTIFIER, MAX_NODES

_NODE_ID = re.compile(r"[0-9]+(?::[0-9]+)*")


def is_link(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], str) and type(value[1]) is int


def looks_like_a_node(value: Any) -> bool:
    return isinstance(value, dict) and ("class_type" in value or "inputs" in value)


def check_prompt(raw: Any, warnings: list[str]) -> Json:
    """Return the prompt's nodes, under their original ids."""
    if not isinstance(raw, dict):
        raise InvalidApp("prompt is required, as an object in ComfyUI's API format")
    if isinstance(raw.get("nodes"), list):
        raise InvalidApp("prompt is a UI workflow, not an API prompt: use Export (API) in ComfyUI")
    if len(raw) > MAX_NODES:
        raise InvalidApp(f"prompt has more than {MAX_NODES:,} nodes")
    prompt = {}
    for key, value in raw.items():
        if _NODE_ID.fullmatch(key) or looks_like_a_node(value):
            prompt[key] = _check_node(excerpt(key), value)
        else:
            warnings.append(f'The prompt\'s key "{excerpt(key)}" is not a node and was dropped.')
    if not prompt:
        raise InvalidApp("prompt is empty: it has no nodes")
    warnings.extend(_broken_links(prompt))
    return prompt


def _check_node(node_id: str, node: Any) -> Json:
    if not isinstance(node, dict):
        raise InvalidApp(f"prompt node {node_id} must be an object with class_type and inputs")
    class_type = node.get("class_type")
    if not isinstance(class_type, str) or not class_type.strip():
        raise InvalidApp(
            f"prompt node {node_id} has no type (class_type), as happens when its node pack was missing "
            "at export: install the pack and export again"
        )
    if len(class_type) > MAX_IDENTIFIER:
        raise InvalidApp(f"prompt node {node_id} has a class_type of more than {MAX_IDENTIFIER} characters")
    if not isinstance(node.get("inputs"), dict):
        raise InvalidApp(f"prompt node {node_id} has no inputs object")
    # is_changed is one run's cache state. It can be NaN, and it would pin another machine's cache.
    return {key: value for key, value in node.items() if key != "is_changed"}


def _broken_links(prompt: Json) -> list[str]:
    warnings = []
    for node_id, node in prompt.items():
        path = member(node, "_meta").get("path")
        canvas_id = path if isinstance(path, str) else node_id
        for name, value in node["inputs"].items():
            problem = _link_problem(value, prompt)
            if problem:
                warnings.append(f'Input "{excerpt(name)}" of node {excerpt(canvas_id)} {problem}.')
    return warnings


def _link_problem(value: Any, prompt: Json) -> str | None:
    if not isinstance(value, list) or len(value) != 2:
        return None
    if is_link(value) and value[0] not in prompt:
        return f"links to node {excerpt(value[0])}, which is not in the prompt"
    if type(value[0]) is int and str(value[0]) in prompt:
        return "looks like a link with a number for its node id, where ComfyUI needs a string"
    return None
