"""The UI graph, which is stored unchanged and only read for annotations."""

from typing import Any

from ..errors import InvalidApp
from ..jsonio import Json, member, objects
from ..limits import MAX_WORKFLOW_NODES


def check_workflow(raw: Any, hidden: bool) -> Json | None:
    if hidden:
        if raw is not None:
            raise InvalidApp("a hidden app must not include its workflow")
        return None
    if raw is None:
        raise InvalidApp("workflow is required unless the app hides it")
    if not isinstance(raw, dict) or not isinstance(raw.get("nodes"), list):
        raise InvalidApp("workflow must be a UI workflow: an object with a nodes array")
    if len(all_nodes(raw)) > MAX_WORKFLOW_NODES:
        raise InvalidApp(f"workflow has more than {MAX_WORKFLOW_NODES:,} nodes")
    return raw


def subgraphs(graph: Json) -> list[Json]:
    """Every subgraph definition, including those defined inside another."""
    own = objects(member(graph, "definitions").get("subgraphs"))
    return [*own, *(nested for subgraph in own for nested in subgraphs(subgraph))]


def all_nodes(workflow: Json | None) -> list[Json]:
    if workflow is None:
        return []
    return [node for graph in (workflow, *subgraphs(workflow)) for node in objects(graph.get("nodes"))]


def node_ids(workflow: Json | None) -> set[str]:
    return {str(node.get("id")) for node in all_nodes(workflow)}


def links(graph: Json) -> list[Json]:
    """A graph's links as objects. The root graph saves them as arrays, subgraphs as objects."""
    names = ("id", "origin_id", "origin_slot", "target_id", "target_slot", "type")
    saved = graph.get("links")
    return [
        link if isinstance(link, dict) else dict(zip(names, link, strict=False))
        for link in (saved if isinstance(saved, list) else [])
        if isinstance(link, dict | list)
    ]
