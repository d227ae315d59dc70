"""Names a node as the canvas shows it. The number that stands for "74:49" in a bundle means nothing to a person."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from ..fields import excerpt
from ..jsonio import Json, member, objects
from ..limits import MAX_SUBGRAPH_DEPTH, MAX_WORKFLOW_NODES
from .renumber import is_assigned, new_ids
from .workflow import node_ids, subgraphs

_PATH = re.compile(r"[0-9]{1,15}(?::[0-9]{1,15}){1,20}")  # of a node inside a subgraph


@dataclass(frozen=True)
class NodeName:
    id: str | None  # None if all that is left of it is the assigned number
    class_type: str
    title: str | None

    def __str__(self) -> str:
        name = "node"
        if self.id:
            name += f" {excerpt(self.id)}"
        name += f" ({excerpt(self.class_type)})"
        if self.title:
            return f'"{excerpt(self.title)}", {name}'
        return name


def name_in_prompt(node_id: str, node: Json) -> NodeName:
    meta = member(node, "_meta")
    class_type = _text(node.get("class_type")) or "unknown"
    title = _text(meta.get("title"))
    if title == class_type:
        title = None
    if _PATH.fullmatch(_text(meta.get("path")) or ""):
        return NodeName(meta["path"], class_type, title)
    if is_assigned(node_id):
        return NodeName(None, class_type, title)
    return NodeName(node_id, class_type, title)


def name_in_workflow(path: str, node: Json) -> NodeName:
    return NodeName(path, _text(node.get("type")) or "unknown", _text(node.get("title")))


def with_paths(prompt: Json, workflow: Json | None = None) -> Json:
    """Return the prompt with each inner node's path in its `_meta`, where it outlasts renumbering and hiding."""
    inner_nodes = assigned_paths(prompt, workflow)
    result = dict(prompt)
    for node_id, node in prompt.items():
        path, saved_node = inner_nodes.get(node_id, (node_id, {}))
        if not isinstance(node, dict) or not _PATH.fullmatch(path):
            continue
        meta = {"title": saved_node["title"]} if _text(saved_node.get("title")) else {}
        meta.update(member(node, "_meta"))
        meta["path"] = path
        result[node_id] = {**node, "_meta": meta}
    return result


def assigned_paths(prompt: Json, workflow: Json | None) -> dict[str, tuple[str, Json]]:
    """Return, for each number that was assigned in this prompt, the path and the saved node that it stands for."""
    if not any(map(is_assigned, prompt)):
        return {}
    inner_nodes = {path: node for path, node in unfolded_nodes(workflow) if ":" in path and path not in prompt}
    numbers = new_ids({path: {"inputs": {}} for path in inner_nodes}, node_ids(workflow))
    return {number: (path, inner_nodes[path]) for path, number in numbers.items() if number in prompt}


def unfolded_nodes(workflow: Json | None) -> Iterator[tuple[str, Json]]:
    """Yield each node under its path, once for each instance of its subgraph, up to the limit on nodes."""
    root = workflow or {}
    nodes_of_subgraph = {str(graph.get("id")): objects(graph.get("nodes")) for graph in subgraphs(root)}

    def walk(nodes: list[Json], prefix: str, depth: int) -> Iterator[tuple[str, Json]]:
        for node in nodes:
            path = prefix + _id_as_text(node.get("id"))
            yield path, node
            node_type = node.get("type")
            is_instance = isinstance(node_type, str) and node_type in nodes_of_subgraph
            if is_instance and depth < MAX_SUBGRAPH_DEPTH:
                yield from walk(nodes_of_subgraph[node["type"]], f"{path}:", depth + 1)

    return islice(walk(objects(root.get("nodes")), "", 0), MAX_WORKFLOW_NODES)


def _id_as_text(node_id: object) -> str:
    return str(node_id)[:40] if isinstance(node_id, str | int) else "?"


def _text(value: object) -> str | None:
    if not isinstance(value, str):
        return None
    return value[:600] or None
