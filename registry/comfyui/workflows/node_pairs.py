"""Finds in a workflow the nodes of a prompt that was made of it, and where each of their values is saved."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...bundle.graphs.node_names import assigned_paths
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json, member
from ...bundle.limits import MAX_SUBGRAPH_DEPTH
from .group_nodes import INPUT_NODE
from .packs import rules
from .scopes import NOTES, Scope, at, is_active, root_scope, widget_name
from .widgets import read_widgets


@dataclass(frozen=True)
class Holder:
    """The node that saves an input's value: its own, a Primitive, or a subgraph's instance."""

    scope: Scope
    node: Json
    name: str  # of the value, there
    inner: Scope | None = None  # if it is an instance

    @property
    def path(self) -> str:
        return f"{self.scope.prefix}{self.node.get('id')}"

    @property
    def is_primitive(self) -> bool:
        return self.node.get("type") == "PrimitiveNode"

    @property
    def saved(self) -> list[Any]:
        saved = self.node.get("widgets_values")
        self.scope.budget.spend(len(saved) // 8 if isinstance(saved, list | dict) else 0)
        return saved if isinstance(saved, list) else list(member(self.node, "widgets_values").values())


class Paired:
    """It works on a copy of the workflow, `saved`."""

    def __init__(self, workflow: Json | None, prompt: Json) -> None:
        root, paths = root_scope(workflow or {}), assigned_paths(prompt, workflow)
        ids = {paths[node_id][0] if node_id in paths else node_id: node_id for node_id in prompt}
        found = prompt_ids(root, {path: prompt[node_id] for path, node_id in ids.items()})
        self.saved, self._prompt, self._scopes = root.graph.saved, prompt, list(root.active())
        self._nodes = {
            ids[path]: (scope, node)
            for (scope, node_id), path in found.items()
            if (node := scope.nodes[node_id]).get("type") == prompt[ids[path]]["class_type"]
        }
        self._instances = Counter(scope.graph for scope in self._scopes)

    def holders(self, node_id: str, widget: str) -> list[Holder]:
        """From its own node outwards. The last one's value is the one that counts."""
        if node_id not in self._nodes:
            return []
        scope, node = self._nodes[node_id]
        holders = [Holder(scope, node, widget)]
        link = self._link_into(node_id, widget)
        while link:
            scope.budget.spend(1)
            origin = scope.nodes.get(str(link.get("origin_id")), {})
            if str(link.get("origin_id")) == INPUT_NODE and scope.parent:
                name = str((at(scope.inputs, link.get("origin_slot")) or {}).get("name"))
                if scope.promoted_values.get(name) is not None:
                    holders.append(Holder(scope.parent, scope.instance, name, scope))
                link = scope.parent.link_into(scope.parent.slot_named(scope.instance, name))
                scope = scope.parent
            elif relay := rules.RELAYS.get(str(origin.get("type"))):
                scope, link = relay(scope, origin)
            else:
                return holders + ([Holder(scope, origin, "value")] if origin.get("type") == "PrimitiveNode" else [])
        return holders

    def is_promoted(self, node_id: str, widget: str) -> bool:
        """Whether its value comes in through its subgraph's input."""
        return node_id in self._nodes and str((self._link_into(node_id, widget) or {}).get("origin_id")) == INPUT_NODE

    def _link_into(self, node_id: str, widget: str) -> Json | None:
        scope, node = self._nodes[node_id]
        return scope.link_into(next((slot for slot in scope.slots(node) if widget_name(slot) == widget), None))

    def saved_value(self, node_id: str, widget: str, object_info: Json) -> Any:
        """None if the workflow does not have it."""
        for holder in self.holders(node_id, widget)[-1:]:
            if holder.inner:
                return holder.inner.promoted_values.get(holder.name)
            if holder.is_primitive:
                return at(holder.saved, 0)
            return read_widgets(holder.node, member(object_info, str(holder.node.get("type")))).values.get(widget)
        return None

    def set_value(self, node_id: str, widget: str, value: Any, object_info: Json) -> None:
        """A node that several instances of a subgraph share keeps its value, since theirs can differ."""
        for holder in self.holders(node_id, widget):
            if self._instances[holder.scope.graph] == 1:
                _write(holder, value, object_info)

    def named_values(self) -> dict[tuple[str, str], Any]:
        """What `%Node.widget%` stands for. A node goes by its name for search and replace, or else by its title."""
        named: list[tuple[Any, Any, Json]] = []
        for node_id, node in self._prompt.items():
            properties = member(self._nodes[node_id][1], "properties") if node_id in self._nodes else {}
            alias = properties.get("Node name for S&R", node["class_type"])
            named.append((alias, member(node, "_meta").get("title"), node["inputs"]))
        for node in (node for scope in self._scopes for node in scope.graph.by_type.get("PrimitiveNode", [])):
            value = {"value": at(node.get("widgets_values"), 0)}
            named.append((member(node, "properties").get("Node name for S&R"), node.get("title"), value))
        best_last = [(entry[which], entry[2]) for which in (1, 0) for entry in reversed(named)]
        return {(str(name), key): v for name, values in best_last for key, v in values.items() if not is_link(v)}


def _write(holder: Holder, value: Any, object_info: Json) -> None:
    for key in ("widgets_values_named", "widgets_values"):
        if holder.name in member(holder.node, key):
            holder.node[key][holder.name] = value
    if isinstance(saved := holder.node.get("widgets_values"), list):
        if holder.inner:
            place: int | None = holder.inner.promoted_names.index(holder.name)
        else:
            place = 0 if holder.is_primitive else _place(holder, member(object_info, str(holder.node.get("type"))))
        if place is not None and place < len(saved):
            saved[place] = value


def _place(holder: Holder, node_class: Json) -> int | None:
    """Equal values are told apart by putting a mark in each place, to see where it comes out."""
    node, saved, mark = {**holder.node, "widgets_values_named": None}, holder.saved, object()
    current = read_widgets(node, node_class).values.get(holder.name)
    for place in (place for place, value in enumerate(saved) if value == current):
        holder.scope.budget.spend(len(saved))
        marked = node | {"widgets_values": [*saved[:place], mark, *saved[place + 1 :]]}
        if read_widgets(marked, node_class).values.get(holder.name) is mark:
            return place
    return None


def prompt_ids(root: Scope, prompt: Json) -> dict[tuple[Scope, str], str]:
    """For each node of the workflow that is in the prompt, its id there. Inner ones must have paths, as "74:49"."""
    return dict(_prompt_ids(root, "", _levels(prompt)))


def _levels(prompt: Json) -> dict[str, dict[str, Any]]:
    """By prefix, the prompt's ids at that level, each with its class, or None for an instance."""
    levels: dict[str, dict[str, Any]] = defaultdict(dict)
    for prompt_id, node in prompt.items():
        *instances, own = prompt_id.split(":", MAX_SUBGRAPH_DEPTH)
        prefix = ""
        for instance in instances:
            levels[prefix][instance], prefix = None, f"{prefix}{instance}:"
        levels[prefix][own] = node["class_type"]
    return levels


def _prompt_ids(
    scope: Scope, prefix: str, levels: dict[str, dict[str, Any]]
) -> Iterator[tuple[tuple[Scope, str], str]]:
    """Pair the workflow's nodes with the prompt's.

    The frontend gives new, rising ids to inner nodes whose ids are taken, so those are paired by type and order.
    """
    kinds, spare = levels[prefix], defaultdict[str, list[str]](list)
    for node_id in sorted(set(kinds) - set(scope.nodes), key=lambda node_id: (len(node_id), node_id), reverse=True):
        spare[str(kinds[node_id])].append(node_id)
    for node_id, node in scope.nodes.items():
        kind = None if node_id in scope.children else node.get("type")
        match = node_id if node_id in kinds else None
        if match is None and prefix and is_active(node) and kind not in NOTES and spare[str(kind)]:
            match = spare[str(kind)].pop()
        if match and node_id in scope.children:
            yield from _prompt_ids(scope.children[node_id], f"{prefix}{match}:", levels)
        elif match and kinds[match]:
            yield (scope, node_id), prefix + match
