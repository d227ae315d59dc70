"""A workflow as a tree of scopes: the root graph, and each instance of a subgraph."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...bundle.errors import InvalidApp
from ...bundle.graphs.workflow import links, subgraphs
from ...bundle.jsonio import Json, member, objects
from ...bundle.limits import MAX_WORKFLOW_NODES

MUTED, BYPASSED = 2, 4
INPUT_NODE, OUTPUT_NODE = "-10", "-20"  # a subgraph's own inputs and outputs, as ends of its links
NOTES = ("Note", "MarkdownNote")
_DEEPEST = 20


@dataclass(eq=False)
class Scope:
    graph: Json
    parent: "Scope | None" = None
    instance: Json = field(default_factory=dict)  # its node in the parent
    prefix: str = ""  # of its nodes' ids in a prompt
    children: dict[str, "Scope"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.nodes = {str(node.get("id")): node for node in objects(self.graph.get("nodes"))}
        self.links = {str(link.get("id")): link for link in links(self.graph)}
        self.inputs = objects(self.graph.get("inputs"))

    def link_into(self, slot: Json | None) -> Json | None:
        return self.links.get(str(slot.get("link"))) if slot else None

    def fed_by(self, origin_id: str, origin_slot: int) -> Iterator[tuple[str, Json]]:
        """The nodes and input slots that one output is linked to."""
        for node_id, node in self.nodes.items():
            for slot in objects(node.get("inputs")):
                link = self.link_into(slot)
                if link and (str(link.get("origin_id")), link.get("origin_slot")) == (origin_id, origin_slot):
                    yield node_id, slot

    @cached_property
    def promoted_values(self) -> Json:
        """What the instance has saved for its subgraph's inputs. It wins over the inner nodes' own values."""
        proxies = member(self.instance, "properties").get("proxyWidgets")
        if isinstance(proxies, list):  # the older form, where -1 stands for the subgraph's own input
            names = [at(proxy, 1) if str(at(proxy, 0)) == "-1" else None for proxy in proxies]
        else:
            names = [
                item.get("name")
                for slot, item in enumerate(self.inputs)
                if any("widget" in target for _, target in self.fed_by(INPUT_NODE, slot))
            ]
        saved = self.instance.get("widgets_values")
        pairs = zip(names, saved if isinstance(saved, list) else (), strict=False)
        return {str(name): value for name, value in pairs if name is not None}

    def active(self) -> Iterator["Scope"]:
        """This scope and those inside it that are neither muted nor bypassed."""
        yield self
        for child in self.children.values():
            if is_active(child.instance):
                yield from child.active()


def root_scope(saved: Json) -> Scope:
    # To the frontend, 3.0 is 3: the same id, slot or size.
    workflow = json.loads(json.dumps(saved), parse_float=lambda text: json.loads(text.removesuffix(".0")))
    definitions = {str(graph.get("id")): graph for graph in subgraphs(workflow)}
    root = Scope(workflow)
    pending, size = [root], 0
    while pending:
        scope = pending.pop()
        # Instances multiply, so a small file can stand for a huge graph, or contain itself.
        if (size := size + len(scope.nodes)) > MAX_WORKFLOW_NODES or scope.prefix.count(":") > _DEEPEST:
            raise InvalidApp(
                f"the workflow's subgraphs unfold to over {MAX_WORKFLOW_NODES:,} nodes or {_DEEPEST} levels"
            )
        for node_id, node in scope.nodes.items():
            if definition := definitions.get(str(node.get("type"))):
                scope.children[node_id] = Scope(definition, scope, node, f"{scope.prefix}{node_id}:")
        pending += scope.children.values()
    return root


def is_active(node: Json) -> bool:
    return node.get("mode") not in (MUTED, BYPASSED)


def slot_named(node: Json, name: Any) -> Json | None:
    return next((slot for slot in objects(node.get("inputs")) if slot.get("name") == name), None)


def widget_name(slot: Json) -> str:
    return str(member(slot, "widget").get("name") or slot.get("name"))


def at(items: Any, index: Any) -> Any:
    return items[index] if isinstance(items, list) and isinstance(index, int) and 0 <= index < len(items) else None
