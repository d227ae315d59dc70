"""This module finds in a workflow the nodes of a prompt that was made of it, and where each value is saved."""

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
from .scopes import NOTES, PRIMITIVE, GraphScope, first_value, is_active, item_at, root_scope, widget_name
from .widgets import read_widgets

_SEARCH_NAME = "Node name for S&R"

# For each prefix, this has the prompt's ids at that level, each with its class, or None for a subgraph's instance.
_Levels = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class ValueHolder:
    """A ValueHolder is a node that saves an input's value: the input's own, a Primitive, or a subgraph's instance."""

    scope: GraphScope
    node: Json
    name: str  # of the value, there
    inner: GraphScope | None = None  # if it is an instance

    @property
    def path(self) -> str:
        return f"{self.scope.prefix}{self.node.get('id')}"

    @property
    def is_primitive(self) -> bool:
        return self.node.get("type") == PRIMITIVE

    @property
    def saved(self) -> list[Any]:
        """All of the node's saved values, in order."""
        values = self.node.get("widgets_values")
        if not isinstance(values, list):
            values = list(member(self.node, "widgets_values").values())
        self.scope.budget.spend(len(values) // 8)
        return values


class PairedWorkflow:
    """A PairedWorkflow reads and sets a workflow's values by the prompt's node ids. It works on a copy, `saved`."""

    def __init__(self, workflow: Json | None, prompt: Json) -> None:
        root = root_scope(workflow or {})
        self.saved = root.graph.saved
        self._prompt = prompt
        self._nodes = _workflow_nodes(root, workflow, prompt)
        self._scopes = list(root.active_scopes())
        self._instance_counts = Counter(scope.graph for scope in self._scopes)

    def holders(self, node_id: str, widget: str) -> list[ValueHolder]:
        """Return the nodes that save an input's value, from its own outwards. The last one's is the one that counts."""
        if node_id not in self._nodes:
            return []
        scope, node = self._nodes[node_id]
        holders = [ValueHolder(scope, node, widget)]
        link = self._link_into(node_id, widget)
        while link:
            scope.budget.spend(1)
            origin_id = str(link.get("origin_id"))
            origin = scope.nodes.get(origin_id, {})
            relay = rules.RELAYS.get(str(origin.get("type")))
            if origin_id == INPUT_NODE and scope.parent:
                name = str(scope.input_name(link.get("origin_slot")))
                if scope.promoted_values.get(name) is not None:
                    holders.append(ValueHolder(scope.parent, scope.instance, name, inner=scope))
                link = scope.parent.link_into(scope.parent.slot_named(scope.instance, name))
                scope = scope.parent
            elif relay:
                scope, link = relay(scope, origin)
            else:
                if origin.get("type") == PRIMITIVE:
                    holders.append(ValueHolder(scope, origin, "value"))
                break
        return holders

    def is_promoted(self, node_id: str, widget: str) -> bool:
        """Say whether an input's value comes in through its subgraph's input."""
        if node_id not in self._nodes:
            return False
        link = self._link_into(node_id, widget)
        return link is not None and str(link.get("origin_id")) == INPUT_NODE

    def _link_into(self, node_id: str, widget: str) -> Json | None:
        scope, node = self._nodes[node_id]
        for slot in scope.slots(node):
            if widget_name(slot) == widget:
                return scope.link_into(slot)
        return None

    def saved_value(self, node_id: str, widget: str, object_info: Json) -> Any:
        """Return an input's value in the workflow, or None if the workflow does not have it."""
        holders = self.holders(node_id, widget)
        if not holders:
            return None
        holder = holders[-1]
        if holder.inner:
            return holder.inner.promoted_values.get(holder.name)
        if holder.is_primitive:
            return item_at(holder.saved, 0)
        return read_widgets(holder.node, _class_of(holder, object_info)).values.get(widget)

    def set_value(self, node_id: str, widget: str, value: Any, object_info: Json) -> None:
        """Set an input's value, but not in a node that several instances of a subgraph share: theirs can differ."""
        for holder in self.holders(node_id, widget):
            if self._instance_counts[holder.scope.graph] == 1:
                _write_value(holder, value, object_info)

    def named_values(self) -> dict[tuple[str, str], Any]:
        """Return what each `%Node.widget%` stands for.

        A node goes by its name for search and replace, or else by its title. Of several, the first wins.
        """
        by_search_name = []
        by_title = []
        for node_id, node in self._prompt.items():
            properties = {}
            if node_id in self._nodes:
                _, workflow_node = self._nodes[node_id]
                properties = member(workflow_node, "properties")
            by_search_name.append((properties.get(_SEARCH_NAME, node["class_type"]), node["inputs"]))
            by_title.append((member(node, "_meta").get("title"), node["inputs"]))
        for scope in self._scopes:
            for primitive in scope.graph.nodes_by_type.get(PRIMITIVE, []):
                inputs = {"value": first_value(primitive)}
                by_search_name.append((member(primitive, "properties").get(_SEARCH_NAME), inputs))
                by_title.append((primitive.get("title"), inputs))

        values: dict[tuple[str, str], Any] = {}
        for name, inputs in by_search_name + by_title:
            for widget, value in inputs.items():
                if not is_link(value):
                    values.setdefault((str(name), widget), value)
        return values


def _workflow_nodes(root: GraphScope, workflow: Json | None, prompt: Json) -> dict[str, tuple[GraphScope, Json]]:
    """Return, by the prompt's id, each node of the workflow that is in the prompt with the same type."""
    paths = assigned_paths(prompt, workflow)
    ids_by_path = {}
    for prompt_id in prompt:
        path = paths[prompt_id][0] if prompt_id in paths else prompt_id
        ids_by_path[path] = prompt_id
    prompt_by_path = {path: prompt[prompt_id] for path, prompt_id in ids_by_path.items()}

    nodes = {}
    for (scope, node_id), path in prompt_ids(root, prompt_by_path).items():
        node = scope.nodes[node_id]
        if node.get("type") == prompt_by_path[path]["class_type"]:
            nodes[ids_by_path[path]] = (scope, node)
    return nodes


def _class_of(holder: ValueHolder, object_info: Json) -> Json:
    return member(object_info, str(holder.node.get("type")))


def _write_value(holder: ValueHolder, value: Any, object_info: Json) -> None:
    for key in ("widgets_values_named", "widgets_values"):
        if holder.name in member(holder.node, key):
            holder.node[key][holder.name] = value
    in_order = holder.node.get("widgets_values")
    if not isinstance(in_order, list):
        return
    index = _index_of_value(holder, object_info)
    if index is not None and index < len(in_order):
        in_order[index] = value


def _index_of_value(holder: ValueHolder, object_info: Json) -> int | None:
    """Return where in the node's `widgets_values` the value is."""
    if holder.inner:
        return holder.inner.promoted_names.index(holder.name)
    if holder.is_primitive:
        return 0
    node_class = _class_of(holder, object_info)
    node = {**holder.node, "widgets_values_named": None}
    saved = holder.saved
    current = read_widgets(node, node_class).values.get(holder.name)
    # Equal values are told apart by putting a mark in the place of each, to see where it comes out.
    mark = object()
    for index, value in enumerate(saved):
        if value != current:
            continue
        holder.scope.budget.spend(len(saved))
        marked = {**node, "widgets_values": [*saved[:index], mark, *saved[index + 1 :]]}
        if read_widgets(marked, node_class).values.get(holder.name) is mark:
            return index
    return None


def prompt_ids(root: GraphScope, prompt: Json) -> dict[tuple[GraphScope, str], str]:
    """Return the prompt's id for each node of the workflow that is in it. Inner ones must have paths, as "74:49"."""
    return dict(_pair_nodes(root, "", _levels_of(prompt)))


def _levels_of(prompt: Json) -> _Levels:
    levels: _Levels = defaultdict(dict)
    for prompt_id, node in prompt.items():
        *instance_ids, node_id = prompt_id.split(":", MAX_SUBGRAPH_DEPTH)
        prefix = ""
        for instance_id in instance_ids:
            levels[prefix][instance_id] = None
            prefix = f"{prefix}{instance_id}:"
        levels[prefix][node_id] = node["class_type"]
    return levels


def _pair_nodes(scope: GraphScope, prefix: str, levels: _Levels) -> Iterator[tuple[tuple[GraphScope, str], str]]:
    """Pair the workflow's nodes with the prompt's.

    The frontend gives new, rising ids to inner nodes whose ids are taken, so those are paired by type and order.
    """
    classes = levels[prefix]
    new_ids = sorted(set(classes) - set(scope.nodes), key=lambda node_id: (len(node_id), node_id))
    unpaired_by_class: dict[str, list[str]] = defaultdict(list)
    for new_id in reversed(new_ids):  # so that the lowest is popped first
        unpaired_by_class[str(classes[new_id])].append(new_id)

    for node_id, node in scope.nodes.items():
        child = scope.children.get(node_id)
        node_type = None if child else node.get("type")
        unpaired = unpaired_by_class[str(node_type)]
        if node_id in classes:
            match = node_id
        elif prefix and unpaired and is_active(node) and node_type not in NOTES:
            match = unpaired.pop()
        else:
            continue
        if match and child:
            yield from _pair_nodes(child, f"{prefix}{match}:", levels)
        elif match and classes[match]:
            yield (scope, node_id), prefix + match
