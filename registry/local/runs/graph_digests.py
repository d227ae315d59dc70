"""Digests of an app's prompt, by which a run that is repeated knows whether its app has changed."""

import hashlib
import json
from collections.abc import Collection

from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json


def of_wiring(prompt: Json) -> str:
    """Covers the nodes, their inputs' names and their links. While it stays, a key names the same input."""
    every_key = {f"{node_id}.{name}" for node_id, node in prompt.items() for name in node["inputs"]}
    return of_content(prompt, every_key)


def of_content(prompt: Json, left_out: Collection[str]) -> str:
    """Covers the values too, but for those whose keys are `left_out`."""
    nodes = {}
    for node_id, node in prompt.items():
        inputs = dict(node["inputs"])
        for name, value in inputs.items():
            if f"{node_id}.{name}" in left_out and not is_link(value):
                inputs[name] = None
        nodes[node_id] = [node["class_type"], inputs]
    return hashlib.sha256(json.dumps(nodes, sort_keys=True).encode()).hexdigest()[:32]
