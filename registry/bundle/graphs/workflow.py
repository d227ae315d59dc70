"""Checks and walks a workflow, which is the graph as ComfyUI's canvas saves it."""

from typing import Any

from ..errors import InvalidApp
from ..jsonio import Json, member, objects
from ..limits import MAX_WORKFLOW_NODES

_LINK_FIELDS = ("id", "origin_id", "origin_slot", "target_id", "target_slot", "type")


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
    """Return every subgraph definition, including those defined inside another."""
    own = objects(member(graph, "definitions").get("subgraphs"))
    nested = []
    for subgraph in own:
        nested += subgraphs(subgraph)
    return own + nested


def all_nodes(workflow: Json | None) -> list[Json]:
    if workflow is None:
        return []
    nodes = objects(workflow.get("nodes"))
    for subgraph in subgraphs(workflow):
        nodes += objects(subgraph.get("nodes"))
    return nodes


def node_ids(workflow: Json | None) -> set[str]:
    return {str(node.get("id")) for node in all_nodes(workflow)}


def links(graph: Json) -> list[Json]:
    """Return a graph's links as objects. The root graph saves them as arrays, and subgraphs as objects."""
    saved = graph.get("links")
    if not isinstance(saved, list):
        return []
    result = []
    for link in saved:
        if isinstance(link, dict):
            result.append(link)
        elif isinstance(link, list):
            result.append(dict(zip(_LINK_FIELDS, link, strict=False)))
    return result
