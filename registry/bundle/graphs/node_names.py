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

_PATH = re.compile(r"[0-9]{1,15}(?::[0-9]{1,15}){1,20}")


@dataclass(frozen=True)
class NodeName:
    id: str | None  # None if all that is left of it is the assigned number
    class_type: str
    title: str | None

    def __str__(self) -> str:
        node = " ".join(filter(None, ["node", self.id and excerpt(self.id), f"({excerpt(self.class_type)})"]))
        return f'"{excerpt(self.title)}", {node}' if self.title else node


def name_in_prompt(node_id: str, node: Json) -> NodeName:
    meta, class_type = member(node, "_meta"), _text(node.get("class_type")) or "unknown"
    path = meta["path"] if _PATH.fullmatch(_text(meta.get("path")) or "") else None
    title = _text(meta.get("title"))
    return NodeName(
        path or (None if is_assigned(node_id) else node_id), class_type, title if title != class_type else None
    )


def name_in_workflow(path: str, node: Json) -> NodeName:
    return NodeName(path, _text(node.get("type")) or "unknown", _text(node.get("title")))


def with_paths(prompt: Json, workflow: Json | None = None) -> Json:
    """The prompt, with each inner node's path in its `_meta`, where it outlasts renumbering and hiding."""
    inner = assigned_paths(prompt, workflow)

    def noted(node_id: str, node: Json) -> Json:
        path, on_canvas = inner.get(node_id, (node_id, {}))
        title = {"title": on_canvas["title"]} if _text(on_canvas.get("title")) else {}
        return {**node, "_meta": {**title, **member(node, "_meta"), "path": path}} if _PATH.fullmatch(path) else node

    return {node_id: noted(node_id, node) if isinstance(node, dict) else node for node_id, node in prompt.items()}


def assigned_paths(prompt: Json, workflow: Json | None) -> dict[str, tuple[str, Json]]:
    """For each number that was assigned in this prompt, the path and the node that it stands for."""
    if not any(map(is_assigned, prompt)):
        return {}
    inner = {path: node for path, node in unfolded(workflow) if ":" in path and path not in prompt}
    numbers = new_ids({path: {"inputs": {}} for path in inner}, node_ids(workflow))
    return {number: (path, inner[path]) for path, number in numbers.items() if number in prompt}


def unfolded(workflow: Json | None) -> Iterator[tuple[str, Json]]:
    """Each node under its path, once for each instance of its subgraph, up to the limit on nodes."""
    definitions = {str(graph.get("id")): objects(graph.get("nodes")) for graph in subgraphs(workflow or {})}

    def walk(nodes: list[Json], prefix: str, depth: int) -> Iterator[tuple[str, Json]]:
        for node in nodes:
            node_id, kind = node.get("id"), node.get("type")
            yield (path := f"{prefix}{str(node_id)[:40] if isinstance(node_id, str | int) else '?'}"), node
            if depth < MAX_SUBGRAPH_DEPTH and isinstance(kind, str) and kind in definitions:
                yield from walk(definitions[kind], f"{path}:", depth + 1)

    return islice(walk(objects((workflow or {}).get("nodes")), "", 0), MAX_WORKFLOW_NODES)


def _text(value: object) -> str | None:
    return value[:600] or None if isinstance(value, str) else None
