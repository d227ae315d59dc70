"""Finds the values that stand where a credential would, by following a graph's links and titles.

A workflow saves a node's values as a bare list, and a key is often typed into one node and wired into another.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from ..graphs.each_run import CONTROLS
from ..graphs.prompt import is_link
from ..graphs.workflow import links, subgraphs
from ..jsonio import Json, member, objects
from . import names
from .names import Kind

_Node = TypeVar("_Node", bound=Hashable)
_TEXT_INPUTS = ("value", "text", "string", "prompt")
_LINKS_BY_NAME = ("SetNode", "GetNode")


@dataclass(frozen=True)
class Suspect:
    """A suspect is a value that stands where a credential of this kind would."""

    node_id: str
    node: Json
    field: str
    value: str
    kind: Kind


@dataclass(frozen=True)
class _WidgetNames:
    names: list[str]
    first_credential: str | None

    @classmethod
    def of(cls, listed: list[str]) -> "_WidgetNames":
        return cls(listed, next(filter(_kind_of_input, listed), None))


_NO_NAMES = _WidgetNames([], None)


def suspects_in_prompt(prompt: Json, form: Json) -> Iterator[Suspect]:
    """Yield the values that are wired into a credential's input, or that a title or a form's label calls one."""
    inputs = {node_id: member(node, "inputs") for node_id, node in prompt.items() if isinstance(node, dict)}
    feeders = {}
    for node_id, values in inputs.items():
        feeders[node_id] = [(name, value[0]) for name, value in values.items() if is_link(value) and value[0] in inputs]
    wired_kinds = _kinds_upstream(feeders)
    labels = form_labels(form)

    for node_id, values in inputs.items():
        node = prompt[node_id]
        title = member(node, "_meta").get("title")
        node_kind = wired_kinds.get(node_id) or _kind_by_title(title, node.get("class_type"))
        if node_kind is None and not labels:
            continue
        for name, value in values.items():
            if not isinstance(value, str):
                continue
            kind = _kind_in_prose(labels.get((node_id, name)))
            if kind is None and node_kind:
                kind = node_kind if name in _TEXT_INPUTS else "key"
            if kind:
                yield Suspect(node_id, node, name, value, kind)


def suspects_in_workflow(workflow: Json, prompt: Json) -> Iterator[Suspect]:
    """Yield the same for saved nodes, which include those that are bypassed or muted and so not in the prompt."""
    widgets_by_type = _widgets_by_type(workflow, prompt)
    for graph in (workflow, *subgraphs(workflow)):
        wired_kinds = _wired_kinds(graph)
        for position, node in enumerate(objects(graph.get("nodes"))):
            node_kind = wired_kinds.get(position) or _kind_by_title(node.get("title"), node.get("type"))
            of_its_type = widgets_by_type.get(str(node.get("type")), _NO_NAMES)
            yield from _suspects_in_saved_node(node, node_kind, [_own_widgets(node), of_its_type])


def form_labels(form: Json) -> dict[tuple[str, str], Any]:
    """Return an unchecked form's labels, by node id and widget."""
    labels = {}
    for item in objects(form.get("inputs")):
        labels[str(item.get("nodeId")), str(item.get("widget"))] = item.get("label")
    return labels


def _suspects_in_saved_node(node: Json, node_kind: Kind | None, name_lists: list[_WidgetNames]) -> Iterator[Suspect]:
    if node_kind is None and not any(listed.first_credential for listed in name_lists):
        return  # as for nearly every node
    values = _saved_values(node)
    has_one_text = sum(isinstance(value, str) for _, value in values) == 1
    exact_names = next((listed.names for listed in name_lists if len(listed.names) == len(values)), None)
    # Where the values cannot be paired with the names, any of them could be the credential.
    doubtful_name = next((listed.first_credential for listed in name_lists if listed.first_credential), None)

    for order, (position, value) in enumerate(values):
        if not isinstance(value, str):
            continue
        kind: Kind | None = None
        field = f"widgets_values.{position}"
        if exact_names:
            field = exact_names[order]
            kind = _kind_of_input(field)
        elif doubtful_name:
            field = doubtful_name
            kind = "key"
        if kind is None and node_kind:
            kind = node_kind if has_one_text else "key"
        if kind:
            yield Suspect(str(node.get("id")), node, field, value, kind)


def _saved_values(node: Json) -> list[tuple[int, Any]]:
    """Return a node's saved values with their positions, less the controls that follow seeds."""
    saved = node.get("widgets_values")
    if isinstance(saved, dict):
        saved = list(saved.values())
    elif not isinstance(saved, list):
        saved = [saved]
    return [(position, value) for position, value in enumerate(saved) if position == 0 or value not in CONTROLS]


def _widgets_by_type(workflow: Json, prompt: Json) -> dict[str, _WidgetNames]:
    last_of_type = {str(node.get("class_type")): node for node in prompt.values() if isinstance(node, dict)}
    by_type = {}
    for class_type, node in last_of_type.items():
        unlinked = [name for name, value in member(node, "inputs").items() if not is_link(value)]
        by_type[class_type] = _WidgetNames.of(unlinked)
    for graph in subgraphs(workflow):
        inputs = [str(item.get("name")) for item in objects(graph.get("inputs"))]
        by_type[str(graph.get("id"))] = _WidgetNames.of(inputs)
    return by_type


def _own_widgets(node: Json) -> _WidgetNames:
    """Newer frontends list a node's widgets among its inputs, and a subgraph's instance lists those it promotes."""
    proxies = member(node, "properties").get("proxyWidgets")
    if isinstance(proxies, list):
        return _WidgetNames.of([str(proxy[-1]) for proxy in proxies if isinstance(proxy, list) and proxy])
    return _WidgetNames.of([str(slot.get("name")) for slot in objects(node.get("inputs")) if "widget" in slot])


def _wired_kinds(graph: Json) -> dict[int, Kind]:
    """Return the nodes that feed a credential's input, by their position in the graph's list."""
    nodes = objects(graph.get("nodes"))
    positions = {str(node.get("id")): position for position, node in enumerate(nodes)}
    origins = {str(link.get("id")): positions.get(str(link.get("origin_id"))) for link in links(graph)}
    # A Set and its Gets are joined through their name, which stands here as if it were a node.
    feeders: dict[int | str, list[tuple[str, int | str]]] = defaultdict(list)
    for position, node in enumerate(nodes):
        for slot in objects(node.get("inputs")):
            origin = origins.get(str(slot.get("link")))
            if origin is not None:
                feeders[position].append((str(slot.get("name")), origin))
        saved = node.get("widgets_values")
        if not isinstance(saved, list) or not saved:
            continue
        if node.get("type") == "GetNode":
            feeders[position].append(("", str(saved[0])))
        elif node.get("type") == "SetNode":
            feeders[str(saved[0])].append(("", position))

    kinds = {}
    for source, kind in _kinds_upstream(feeders).items():
        if isinstance(source, int) and nodes[source].get("type") not in _LINKS_BY_NAME:
            kinds[source] = kind
    return kinds


def _kinds_upstream(feeders: Mapping[_Node, list[tuple[str, _Node]]]) -> dict[_Node, Kind]:
    """Return every node from which links lead to an input that has a credential's name.

    `feeders` has, for each node, the name of each linked input and the node that feeds it.
    """
    pending = []
    for linked_inputs in feeders.values():
        for name, source in linked_inputs:
            input_kind = _kind_of_input(name)
            if input_kind:
                pending.append((source, input_kind))
    kinds: dict[_Node, Kind] = {}
    while pending:
        node, kind = pending.pop()
        if node not in kinds:
            kinds[node] = kind
            pending.extend((source, kind) for _, source in feeders.get(node, ()))
    return kinds


def _kind_by_title(title: Any, class_type: Any) -> Kind | None:
    """A note about keys, or a node that uses a password, holds other words too. There only a random value counts."""
    kind = _kind_in_prose(title)
    if class_type in ("Note", "MarkdownNote"):
        return "key" if kind else None
    if kind is None and _kind_in_prose(class_type):
        return "key"
    return kind


def _kind_in_prose(title: Any) -> Kind | None:
    return names.kind_of_title(title) if isinstance(title, str) else None


def _kind_of_input(name: str) -> Kind | None:
    kind = names.kind_of(name)
    return None if kind == "bare key" else kind
