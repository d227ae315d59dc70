"""Takes and compares the fingerprints of workflows."""

import re
from itertools import zip_longest
from typing import Any

from ...bundle.errors import InvalidApp
from ...bundle.graphs.each_run import CONTROLS
from ...bundle.graphs.workflow import all_nodes, links, subgraphs
from ...bundle.jsonio import Json, member, objects
from ...comfyui.workflows import notes
from ..store.folder import WORKFLOW, LocalApp, read_json, read_state
from ..store.state import WorkflowFingerprint
from .ids import mostly_alike
from .sources import digest

_NODE_KEYS = ("id", "type", "title", "mode", "properties")  # the rest is layout
_MOVING_CONTROLS = tuple(control for control in CONTROLS if control != "fixed")


def fingerprint_of(workflow: Json, older_file: Json | None = None) -> WorkflowFingerprint:
    """`older_file` is the saved file of a workflow that has changes on the canvas."""
    workflow_id = workflow.get("id")
    if not isinstance(workflow_id, str) or not re.search("[^0-]", workflow_id):  # all zeros stands for none
        workflow_id = None
    return WorkflowFingerprint(
        id=workflow_id,
        title=notes.title(workflow),
        nodes=sorted({f"{node.get('id')}:{node.get('type')}" for node in all_nodes(workflow)}),
        content=_content_digest(workflow),
        saved=None if older_file is None else _content_digest(older_file),
    )


def followed_by(app: LocalApp) -> WorkflowFingerprint | None:
    """Return the fingerprint of an app's workflow. Without a record, as in the panel's apps, its copy tells."""
    recorded = read_state(app.path).follows
    if recorded:
        return recorded
    try:
        return fingerprint_of(read_json(app.path / WORKFLOW))
    except InvalidApp:
        return None


def have_same_content(followed: WorkflowFingerprint, other: WorkflowFingerprint) -> bool:
    return other.content in (followed.content, followed.saved)


def have_similar_nodes(followed: WorkflowFingerprint, other: WorkflowFingerprint) -> bool:
    return mostly_alike(set(followed.nodes), set(other.nodes))


def is_still_the_same(followed: WorkflowFingerprint, file: WorkflowFingerprint) -> bool:
    """Return whether the file that has the followed workflow's name is still that workflow."""
    if have_same_content(followed, file):
        return True
    return followed.id in (None, file.id) and have_similar_nodes(followed, file)


def look_alike(followed: WorkflowFingerprint, other: WorkflowFingerprint) -> bool:
    """Return whether it is worth asking the user if the two are one."""
    if have_same_content(followed, other):
        return True
    have_other_ids = followed.id is not None and other.id is not None and followed.id != other.id
    have_same_title = bool(followed.title) and followed.title == other.title
    return have_similar_nodes(followed, other) and (have_same_title or not have_other_ids)


def _content_digest(workflow: Json) -> str:
    """Moving a node or queueing a run does not change this digest. Apps store it, so its recipe must stay."""
    inner_graphs = {str(graph.get("id")): _describe_graph(graph) for graph in subgraphs(workflow)}
    app_mode = member(workflow, "extra").get("linearData")
    return digest(ascii([_describe_graph(workflow), inner_graphs, app_mode]).encode())


def _describe_graph(graph: Json) -> list[Any]:
    origins = {}
    subgraph_outputs = []  # they are no nodes, and have negative ids
    for link in links(graph):
        origins[str(link.get("id"))] = (link.get("origin_id"), link.get("origin_slot"))
        if str(link.get("target_id")).startswith("-"):
            subgraph_outputs.append((link.get("origin_id"), link.get("target_id"), link.get("target_slot")))
    nodes = sorted(objects(graph.get("nodes")), key=lambda node: str(node.get("id")))
    return [*(_describe_node(node, origins) for node in nodes), subgraph_outputs]


def _describe_node(node: Json, origins: dict[str, tuple[Any, Any]]) -> list[Any]:
    inputs = []
    for slot in objects(node.get("inputs")):
        origin = origins.get(str(slot.get("link")))
        if slot.get("label") or origin:
            inputs.append((slot.get("name"), slot.get("label"), origin))
    return [*map(node.get, _NODE_KEYS), _steady_values(node), inputs]


def _steady_values(node: Json) -> Any:
    """Return a node's saved values, with None for each that its control changes after a run."""
    values = node.get("widgets_values")
    if not isinstance(values, list):
        return values
    return [None if following in _MOVING_CONTROLS else value for value, following in zip_longest(values, values[1:])]
