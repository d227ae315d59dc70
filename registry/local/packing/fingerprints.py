"""How a workflow is known again after a rename, and whether it has changed."""

import re
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from pydantic import BaseModel, ValidationError

from ...bundle.errors import InvalidApp
from ...bundle.graphs.each_run import CONTROLS
from ...bundle.graphs.workflow import all_nodes, links, subgraphs
from ...bundle.jsonio import Json, member, objects
from ...comfyui.workflows import notes
from ..store.folder import WORKFLOW, LocalApp, read_json, read_state
from .ids import mostly_alike
from .sources import digest

_OF_A_NODE = ("id", "type", "title", "mode", "properties")  # the rest is layout


class Trace(BaseModel):
    id: str | None  # ComfyUI keeps it through a rename, and so does a copy of the file or of a template
    title: str
    nodes: list[str]
    content: str  # the fingerprint of what the app was made of
    saved: str | None = None  # that of its file then, if the canvas had changes that were not saved
    tab_id: str | None = None  # of the workflow tab that showed it

    def has_content_of(self, other: "Trace") -> bool:
        return other.content in (self.content, self.saved)

    def has_nodes_of(self, other: "Trace") -> bool:
        return mostly_alike(set(self.nodes), set(other.nodes))

    def could_have_become(self, file: "Trace") -> bool:
        """Whether the file that has this workflow's name is still this workflow."""
        if self.has_content_of(file):
            return True
        return self.id in (None, file.id) and self.has_nodes_of(file)

    def looks_like(self, other: "Trace") -> bool:
        """Whether it is worth asking the user if the two are one."""
        if self.has_content_of(other):
            return True
        has_other_id = self.id is not None and other.id is not None and self.id != other.id
        has_same_title = bool(self.title) and self.title == other.title
        return self.has_nodes_of(other) and (has_same_title or not has_other_id)


def trace_of(workflow: Json, older_file: Json | None = None) -> Trace:
    own_id = workflow.get("id")
    return Trace(
        id=own_id if isinstance(own_id, str) and re.search("[^0-]", own_id) else None,
        title=notes.title(workflow),
        nodes=sorted({f"{node.get('id')}:{node.get('type')}" for node in all_nodes(workflow)}),
        content=fingerprint(workflow),
        saved=None if older_file is None else fingerprint(older_file),
    )


def followed_by(app: LocalApp) -> Trace | None:
    """An app without the record, such as the panel's, is known by its copy of the graph."""
    with suppress(ValidationError):
        return Trace.model_validate(read_state(app.path).get("follows"))
    with suppress(InvalidApp):
        return trace_of(read_json(app.path / WORKFLOW))
    return None


def fingerprint(workflow: Json) -> str:
    """Moving a node or queueing a run does not change it."""
    scopes = {str(graph.get("id")): _nodes(graph) for graph in subgraphs(workflow)}
    described = [_nodes(workflow), scopes, member(workflow, "extra").get("linearData")]
    return digest(ascii(described).encode())


def _nodes(graph: Json) -> list[Any]:
    origins = {str(link.get("id")): (link.get("origin_id"), link.get("origin_slot")) for link in links(graph)}

    def described(node: Json) -> list[Any]:
        inputs = [(s.get("name"), s.get("label"), origins.get(str(s.get("link")))) for s in objects(node.get("inputs"))]
        return [*map(node.get, _OF_A_NODE), _values(node), [slot for slot in inputs if slot[1] or slot[2]]]

    ends = [(link.get("origin_id"), link.get("target_id"), link.get("target_slot")) for link in links(graph)]
    leaving = [end for end in ends if str(end[1]).startswith("-")]  # to a subgraph's outputs, which are no node
    return [*sorted(map(described, objects(graph.get("nodes"))), key=lambda node: str(node[0])), leaving]


def _values(node: Json) -> Any:
    if not isinstance(values := node.get("widgets_values"), list):
        return values
    return [None if after in CONTROLS[1:] else value for value, after in zip_longest(values, values[1:])]
