"""By these digests of an app's prompt, a run that is repeated knows whether its app has changed."""

import hashlib
import json
from collections.abc import Collection

from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json


def values_by_key(prompt: Json) -> Json:
    """Return the value or the link of every input, by `<nodeId>.<widget>`."""
    values = {}
    for node_id, node in prompt.items():
        for widget, value in node["inputs"].items():
            values[f"{node_id}.{widget}"] = value
    return values


def of_wiring(prompt: Json) -> str:
    """Return a digest of the nodes, their inputs' names and their links. While it stays, a key names the same input."""
    return of_content(prompt, left_out=values_by_key(prompt))


def of_content(prompt: Json, left_out: Collection[str]) -> str:
    """Return a digest of the wiring and of the values, but for those whose keys are `left_out`."""
    nodes = {}
    for node_id, node in prompt.items():
        inputs = dict(node["inputs"])
        for widget, value in inputs.items():
            if f"{node_id}.{widget}" in left_out and not is_link(value):
                inputs[widget] = None
        nodes[node_id] = [node["class_type"], inputs]
    return hashlib.sha256(json.dumps(nodes, sort_keys=True).encode()).hexdigest()[:32]
