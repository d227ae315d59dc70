"""A workflow is read as a tree of scopes: the root graph, and each instance of a subgraph."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...bundle.errors import InvalidApp
from ...bundle.graphs.workflow import links, subgraphs
from ...bundle.jsonio import Json, member, objects
from ...bundle.limits import MAX_BUNDLE_BYTES, MAX_SUBGRAPH_DEPTH, MAX_WORKFLOW_NODES
from ...bundle.sizes import in_mib
from . import group_nodes
from .group_nodes import INPUT_NODE, OUTPUT_NODE

# These are values of a node's `mode`.
MUTED = 2
BYPASSED = 4

NOTES = ("Note", "MarkdownNote")
PRIMITIVE = "PrimitiveNode"

_MAX_STEPS = 400_000  # twenty for each node of the largest workflow
_MAX_UNFOLDED_BYTES = 2 * MAX_BUNDLE_BYTES


class IndexedGraph:
    """An IndexedGraph is the root graph or a subgraph's definition, indexed once for all of its instances."""

    def __init__(self, saved: Json) -> None:
        self.saved = saved
        self.nodes = {str(node.get("id")): node for node in objects(saved.get("nodes"))}
        self.links = {str(link.get("id")): link for link in links(saved)}
        self.inputs = objects(saved.get("inputs"))

    @cached_property
    def size(self) -> int:
        """The length of its JSON, without the subgraphs that it defines."""
        return len(json.dumps({**self.saved, "definitions": None}))

    @cached_property
    def nodes_by_type(self) -> dict[str, list[Json]]:
        by_type = defaultdict(list)
        for node in self.nodes.values():
            by_type[str(node.get("type"))].append(node)
        return by_type

    @cached_property
    def targets_by_output(self) -> dict[tuple[str, str], list[tuple[str, Json]]]:
        """For each node id and output slot, the node ids and input slots that it is linked to."""
        targets = defaultdict(list)
        for node_id, node in self.nodes.items():
            for slot in objects(node.get("inputs")):
                link = self.links.get(str(slot.get("link")))
                if link:
                    output = (str(link.get("origin_id")), str(link.get("origin_slot")))
                    targets[output].append((node_id, slot))
        return targets

    @cached_property
    def output_links(self) -> dict[str, Json]:
        """For each of a subgraph's own outputs, the first link into it."""
        by_slot: dict[str, Json] = {}
        for link in self.links.values():
            if str(link.get("target_id")) == OUTPUT_NODE:
                by_slot.setdefault(str(link.get("target_slot")), link)
        return by_slot


@dataclass
class StepBudget:
    """A StepBudget bounds the work of following links, which can fan out at every level."""

    steps: int = _MAX_STEPS

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise InvalidApp(f"the workflow's links take more than {_MAX_STEPS:,} steps to follow")


@dataclass(eq=False)
class GraphScope:
    """A GraphScope is the root graph, or one instance of a subgraph."""

    graph: IndexedGraph
    budget: StepBudget  # of the whole tree
    parent: "GraphScope | None" = None
    instance: Json = field(default_factory=dict)  # its node in the parent
    prefix: str = ""  # of its nodes' ids in a prompt
    children: dict[str, "GraphScope"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.nodes = self.graph.nodes
        self.inputs = self.graph.inputs

    def link_into(self, slot: Json | None) -> Json | None:
        if not slot:
            return None
        return self.graph.links.get(str(slot.get("link")))

    def add_links(self, added: list[tuple[Json, Json]]) -> None:
        """Give each input slot its link, unless it has one already."""
        for slot, link in added:
            if not self.link_into(slot):
                slot["link"] = f"added {len(self.graph.links)}"
                self.graph.links[slot["link"]] = link

    def targets_of(self, origin_id: str, origin_slot: int) -> list[tuple[str, Json]]:
        """Return the node ids and input slots that one output is linked to."""
        targets = self.graph.targets_by_output.get((origin_id, str(origin_slot)), [])
        self.budget.spend(1 + len(targets))
        return targets

    def slots(self, node: Json, side: str = "inputs") -> list[Json]:
        """Return a node's "inputs" or "outputs"."""
        saved_slots = as_list(node.get(side))
        self.budget.spend(1 + len(saved_slots))
        return objects(saved_slots)

    def slot_named(self, node: Json, name: Any) -> Json | None:
        return next((slot for slot in self.slots(node) if slot.get("name") == name), None)

    def input_name(self, index: Any) -> Any:
        """Return the name of one of the subgraph's own inputs, or None if it has no such input."""
        subgraph_input = item_at(self.inputs, index) or {}
        return subgraph_input.get("name")

    def inputs_named(self, name: str) -> list[int]:
        """Return the indexes of the subgraph's own inputs that have this name."""
        self.budget.spend(len(self.inputs))
        return [index for index, item in enumerate(self.inputs) if item.get("name") == name]

    @cached_property
    def promoted_names(self) -> list[str | None]:
        """The subgraph's inputs for which the instance saves a value, in their order there."""
        names: list[str | None] = []
        proxies = member(self.instance, "properties").get("proxyWidgets")
        if isinstance(proxies, list):  # the older form: pairs of a node id and a widget
            self.budget.spend(len(proxies))
            for proxy in proxies:
                is_subgraph_input = str(item_at(proxy, 0)) == "-1"
                names.append(str(item_at(proxy, 1)) if is_subgraph_input else None)
            return names
        for index, subgraph_input in enumerate(self.inputs):
            if any("widget" in slot for _, slot in self.targets_of(INPUT_NODE, index)):
                names.append(str(subgraph_input.get("name")))
        return names

    @cached_property
    def promoted_values(self) -> Json:
        """The instance's values by name, which win over the inner nodes' own."""
        values = as_list(self.instance.get("widgets_values"))
        return {name: value for name, value in zip(self.promoted_names, values, strict=False) if name is not None}

    def active_scopes(self) -> Iterator["GraphScope"]:
        """Yield this scope, and those inside it that are neither muted nor bypassed."""
        yield self
        for child in self.children.values():
            if is_active(child.instance):
                yield from child.active_scopes()


def root_scope(saved: Json) -> GraphScope:
    """Unfold a copy of the workflow into its tree of scopes, and return the root."""
    workflow = json.loads(json.dumps(saved), parse_float=_parse_as_frontend)
    definitions = {str(graph.get("id")): IndexedGraph(graph) for graph in subgraphs(workflow)}
    root = GraphScope(IndexedGraph(workflow), StepBudget())
    node_count = len(root.nodes)
    size = 0
    pending = [root]
    while pending:
        scope = pending.pop()
        for node_id in scope.nodes:
            child = _child_scope(scope, node_id, workflow, definitions)
            if child is None:
                continue
            # Instances multiply, so a small file can stand for a huge graph, or contain itself.
            node_count += len(child.nodes)
            size += child.graph.size + len(child.prefix) * (1 + len(child.nodes))
            depth = child.prefix.count(":")
            if node_count > MAX_WORKFLOW_NODES or size > _MAX_UNFOLDED_BYTES or depth > MAX_SUBGRAPH_DEPTH:
                raise InvalidApp(
                    f"the workflow's subgraphs unfold to over {MAX_WORKFLOW_NODES:,} nodes, "
                    f"{in_mib(_MAX_UNFOLDED_BYTES)} or {MAX_SUBGRAPH_DEPTH} levels"
                )
            scope.children[node_id] = child
        pending += scope.children.values()
    return root


def _parse_as_frontend(number: str) -> Any:
    """To the frontend, 3.0 is 3: the same id, slot or size."""
    return json.loads(number.removesuffix(".0"))


def _child_scope(
    scope: GraphScope, node_id: str, workflow: Json, definitions: dict[str, IndexedGraph]
) -> GraphScope | None:
    """Return the scope inside a node that is an instance of a subgraph or of a group node."""
    node = scope.nodes[node_id]
    node_type = str(node.get("type"))
    graph = definitions.get(node_type)
    group = group_nodes.definition(workflow, node_type)
    if group and is_active(node):
        scope.budget.spend(len(json.dumps(group)) // 64)
        subgraph = group_nodes.as_subgraph(group, node)
        if subgraph:
            graph = IndexedGraph(subgraph)
            node = {**node, "widgets_values": None}  # they are now on the nodes inside
    if graph is None:
        return None
    return GraphScope(graph, scope.budget, parent=scope, instance=node, prefix=f"{scope.prefix}{node_id}:")


def is_active(node: Json) -> bool:
    return node.get("mode") not in (MUTED, BYPASSED)


def widget_name(slot: Json) -> str:
    """Return the name that an input slot has in a prompt."""
    return str(member(slot, "widget").get("name") or slot.get("name"))


def first_value(node: Json) -> Any:
    """Return a node's first saved widget value, which is all that a Primitive, a note or a Set node has."""
    return item_at(node.get("widgets_values"), 0)


def item_at(items: Any, index: Any) -> Any:
    """Return `items[index]`, or None if a workflow has something else where a list or an index belongs."""
    if isinstance(items, list) and isinstance(index, int) and 0 <= index < len(items):
        return items[index]
    return None


def as_list(value: Any) -> list[Any]:
    """Return the list, or an empty one if a workflow has something else where a list belongs."""
    return value if isinstance(value, list) else []
