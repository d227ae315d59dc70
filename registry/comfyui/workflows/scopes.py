"""A workflow as a tree of scopes: the root graph, and each instance of a subgraph."""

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
from . import group_nodes
from .group_nodes import INPUT_NODE, OUTPUT_NODE

MUTED, BYPASSED = 2, 4
NOTES = ("Note", "MarkdownNote")
_MOST_STEPS = 400_000  # twenty for each node of the largest workflow


class Graph:
    """The root graph or a subgraph's definition, indexed once for all of its instances."""

    def __init__(self, saved: Json) -> None:
        self.saved = saved
        self.nodes = {str(node.get("id")): node for node in objects(saved.get("nodes"))}
        self.links = {str(link.get("id")): link for link in links(saved)}
        self.inputs = objects(saved.get("inputs"))

    @cached_property
    def size(self) -> int:
        return len(json.dumps({**self.saved, "definitions": None}))

    @cached_property
    def by_type(self) -> dict[str, list[Json]]:
        found = defaultdict(list)
        for node in self.nodes.values():
            found[str(node.get("type"))].append(node)
        return found

    @cached_property
    def fed(self) -> dict[tuple[str, str], list[tuple[str, Json]]]:
        """By output, the nodes and input slots that it is linked to."""
        found = defaultdict(list)
        for node_id, node in self.nodes.items():
            for slot in objects(node.get("inputs")):
                if link := self.links.get(str(slot.get("link"))):
                    found[str(link.get("origin_id")), str(link.get("origin_slot"))].append((node_id, slot))
        return found

    @cached_property
    def output_links(self) -> dict[str, Json]:
        ends = (link for link in reversed(self.links.values()) if str(link.get("target_id")) == OUTPUT_NODE)
        return {str(link.get("target_slot")): link for link in ends}


@dataclass
class Budget:
    """Links can fan out at every level, so following them is counted."""

    steps: int = _MOST_STEPS

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise InvalidApp(f"the workflow's links take more than {_MOST_STEPS:,} steps to follow")


@dataclass(eq=False)
class Scope:
    graph: Graph
    budget: Budget  # of the whole tree
    parent: "Scope | None" = None
    instance: Json = field(default_factory=dict)  # its node in the parent
    prefix: str = ""  # of its nodes' ids in a prompt
    children: dict[str, "Scope"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.nodes, self.inputs = self.graph.nodes, self.graph.inputs

    def link_into(self, slot: Json | None) -> Json | None:
        return self.graph.links.get(str(slot.get("link"))) if slot else None

    def add_links(self, added: list[tuple[Json, Json]]) -> None:
        """Each to an input slot, unless that has a link already."""
        for slot, link in added:
            if not self.link_into(slot):
                slot["link"] = f"added {len(self.graph.links)}"
                self.graph.links[slot["link"]] = link

    def fed_by(self, origin_id: str, origin_slot: int) -> list[tuple[str, Json]]:
        """The nodes and input slots that one output is linked to."""
        fed = self.graph.fed.get((origin_id, str(origin_slot)), [])
        self.budget.spend(1 + len(fed))
        return fed

    def slots(self, node: Json, side: str = "inputs") -> list[Json]:
        self.budget.spend(1 + len(listed) if isinstance(listed := node.get(side), list) else 1)
        return objects(listed)

    def slot_named(self, node: Json, name: Any) -> Json | None:
        return next((slot for slot in self.slots(node) if slot.get("name") == name), None)

    def inputs_named(self, name: str) -> list[int]:
        self.budget.spend(len(self.inputs))
        return [index for index, item in enumerate(self.inputs) if item.get("name") == name]

    @cached_property
    def promoted_names(self) -> list[str | None]:
        """The subgraph's inputs for which the instance saves a value, in their order there."""
        proxies = member(self.instance, "properties").get("proxyWidgets")
        if isinstance(proxies, list):  # the older form, where -1 stands for the subgraph's own input
            self.budget.spend(len(proxies))
            return [str(at(proxy, 1)) if str(at(proxy, 0)) == "-1" else None for proxy in proxies]
        return [
            str(item.get("name"))
            for slot, item in enumerate(self.inputs)
            if any("widget" in target for _, target in self.fed_by(INPUT_NODE, slot))
        ]

    @cached_property
    def promoted_values(self) -> Json:
        """They win over the inner nodes' own values."""
        saved = self.instance.get("widgets_values")
        pairs = zip(self.promoted_names, saved if isinstance(saved, list) else (), strict=False)
        return {name: value for name, value in pairs if name is not None}

    def active(self) -> Iterator["Scope"]:
        """This scope and those inside it that are neither muted nor bypassed."""
        yield self
        for child in self.children.values():
            if is_active(child.instance):
                yield from child.active()


def root_scope(saved: Json) -> Scope:
    # To the frontend, 3.0 is 3: the same id, slot or size.
    workflow = json.loads(json.dumps(saved), parse_float=lambda text: json.loads(text.removesuffix(".0")))
    definitions = {str(graph.get("id")): Graph(graph) for graph in subgraphs(workflow)}
    root = Scope(Graph(workflow), Budget())
    pending, nodes, size = [root], len(root.nodes), 0
    while pending:
        scope = pending.pop()
        for node_id, node in scope.nodes.items():
            kind, prefix = str(node.get("type")), f"{scope.prefix}{node_id}:"
            graph = definitions.get(kind)
            if is_active(node) and (group := group_nodes.definition(workflow, kind)):
                root.budget.spend(len(json.dumps(group)) // 64)
                if unfolded := group_nodes.as_subgraph(group, node):
                    graph, node = Graph(unfolded), {**node, "widgets_values": None}  # they are now on the nodes inside
            if graph:
                # Instances multiply, so a small file can stand for a huge graph, or contain itself.
                nodes, size = nodes + len(graph.nodes), size + graph.size + len(prefix) * (1 + len(graph.nodes))
                if nodes > MAX_WORKFLOW_NODES or size > 2 * MAX_BUNDLE_BYTES or prefix.count(":") > MAX_SUBGRAPH_DEPTH:
                    raise InvalidApp(
                        f"the workflow's subgraphs unfold to over {MAX_WORKFLOW_NODES:,} nodes, "
                        f"{2 * MAX_BUNDLE_BYTES >> 20} MiB or {MAX_SUBGRAPH_DEPTH} levels"
                    )
                scope.children[node_id] = Scope(graph, scope.budget, scope, node, prefix)
        pending += scope.children.values()
    return root


def is_active(node: Json) -> bool:
    return node.get("mode") not in (MUTED, BYPASSED)


def widget_name(slot: Json) -> str:
    return str(member(slot, "widget").get("name") or slot.get("name"))


def at(items: Any, index: Any) -> Any:
    return items[index] if isinstance(items, list) and isinstance(index, int) and 0 <= index < len(items) else None
