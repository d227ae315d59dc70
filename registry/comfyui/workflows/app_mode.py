"""This module finds in the prompt the inputs and outputs that a workflow's App Mode names."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from ...bundle.fields import UUID, excerpt, one_line
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json, member
from ...bundle.limits import MAX_FORM_FIELDS, MAX_HELP
from .group_nodes import INPUT_NODE
from .node_pairs import prompt_ids
from .packs import rules
from .scopes import PRIMITIVE, GraphScope, as_list, first_value, item_at, root_scope, widget_name

_Widget = tuple[GraphScope, str, str]  # with its node's id and its name


@dataclass(frozen=True)
class ChosenInput:
    """A ChosenInput is an input for the form, with the names that its author gave the node and the widget."""

    node_id: str
    widget: str
    title: str | None = None
    label: str | None = None
    role: str | None = None  # the name of the input that a primitive feeds
    help: str | None = None
    is_advanced: bool = False


class AppMode:
    """AppMode reads what an author chose in ComfyUI's App Mode, by the ids of the workflow's prompt."""

    def __init__(self, workflow: Json, prompt: Json) -> None:
        self._prompt = prompt
        self._root = root_scope(workflow)
        self._choices = member(member(self._root.graph.saved, "extra"), "linearData")
        self._prompt_ids = prompt_ids(self._root, prompt)
        # The root comes first: a bare id means an inner node only if the root has no such one.
        self._scopes_by_node_id: dict[str, list[GraphScope]] = defaultdict(list)
        for scope in self._root.active_scopes():
            for node_id in scope.nodes:
                self._scopes_by_node_id[node_id].append(scope)

    def titles(self) -> dict[str, str]:
        """Return the titles that the author set, by prompt id."""
        titles = {}
        for (scope, node_id), prompt_id in self._prompt_ids.items():
            titles[prompt_id] = scope.nodes[node_id].get("title")
        return {prompt_id: title for prompt_id, title in titles.items() if isinstance(title, str)}

    def inputs(self, warnings: list[str]) -> list[ChosenInput]:
        """Return the chosen inputs, with a warning for each that is not exactly one value in the prompt."""
        inputs = []
        for entry in self._entries("inputs"):
            node_id, widget = _read_input_entry(entry)
            matches = self._find_inputs(node_id, widget)
            name = f"{excerpt(node_id)}.{excerpt(widget)}"
            if not matches:
                warnings.append(f"App Mode's input {name} was dropped: the prompt has no such value to set.")
            elif len(matches) > 1:
                warnings.append(
                    f"App Mode's input {name} feeds {len(matches)} nodes, so the form has a field for each."
                )
            inputs += [replace(match, help=_description(entry)) for match in matches]
        return inputs

    def outputs(self, warnings: list[str]) -> list[str]:
        """Return the prompt ids of the chosen outputs, with a warning for each that is not in the prompt."""
        outputs = []
        for entry in self._entries("outputs"):
            path = str(entry)
            node_id = path.rpartition(":")[2]
            scopes = self._scopes_by_node_id[node_id]
            self._root.budget.spend(len(scopes))
            matches = [self._prompt_ids[scope, node_id] for scope in scopes if (scope, node_id) in self._prompt_ids]
            if not matches:
                warnings.append(f"App Mode's output {excerpt(entry)} was dropped: the prompt has no such node.")
            if path in matches:
                outputs.append(path)
            else:
                outputs += matches
        return list(dict.fromkeys(outputs))

    def _entries(self, side: str) -> list[Any]:
        return as_list(self._choices.get(side))[:MAX_FORM_FIELDS]

    def _find_inputs(self, node_id: str, widget: str) -> list[ChosenInput]:
        for scope in self._scopes_by_node_id[node_id]:
            matches = list(self._inputs_behind(scope, node_id, widget, set()))
            if matches:
                return matches
        return []

    def _inputs_behind(self, scope: GraphScope, node_id: str, widget: str, seen: set[_Widget]) -> Iterator[ChosenInput]:
        """Yield the prompt's inputs that a widget sets. Many slots can lead to one input, which counts once."""
        if (scope, node_id, widget) in seen:
            return
        seen.add((scope, node_id, widget))
        node = scope.nodes[node_id]
        slot = scope.slot_named(node, widget) or {}
        title = node.get("title")
        label = slot.get("label")

        inner = scope.children.get(node_id)
        if inner:
            label = label or _subgraph_input_label(inner, widget)
            targets = _promoted_widgets(inner, widget)
        elif node.get("type") == PRIMITIVE and widget != "control_after_generate":
            targets = _linked_widgets(scope, node_id, 0)
        elif str(node.get("type")) in rules.RELAYS and (scope, node_id) not in self._prompt_ids:
            title = label = None  # they name the link, and not the value
            targets = _linked_widgets(scope, node_id, 0) + _getters_of(scope, node)
        else:
            prompt_id = self._prompt_ids.get((scope, node_id))
            if prompt_id and self._has_value(prompt_id, widget):
                yield ChosenInput(prompt_id, widget, title, label)
            return

        for target_scope, target_id, target_widget in targets:
            target = target_scope.nodes.get(target_id)
            if target is None or target.get("type") == PRIMITIVE:
                continue
            for chosen in self._inputs_behind(target_scope, target_id, target_widget, seen):
                yield ChosenInput(chosen.node_id, chosen.widget, title or chosen.title, label or chosen.label)

    def _has_value(self, prompt_id: str, widget: str) -> bool:
        inputs = self._prompt[prompt_id]["inputs"]
        return widget in inputs and not is_link(inputs[widget])


def _read_input_entry(entry: Any) -> tuple[str, str]:
    """Return the node id and the widget of an [id, widget] or a ["<graph uuid>:<id>:<widget>", widget].

    The uuid is ignored, since it is stale after Save As.
    """
    segments = [unquote(segment) for segment in str(item_at(entry, 0)).split(":")]
    if UUID.fullmatch(segments[0]) and len(segments) >= 3:
        return segments[1], ":".join(segments[2:])
    return segments[-1], str(item_at(entry, 1))


def _description(entry: Any) -> str | None:
    settings = item_at(entry, 2)
    if not isinstance(settings, dict) or not isinstance(settings.get("description"), str):
        return None
    return one_line(settings["description"])[:MAX_HELP] or None


def _subgraph_input_label(inner: GraphScope, name: str) -> Any:
    indexes = inner.inputs_named(name)
    if not indexes:
        return None
    return inner.inputs[indexes[0]].get("label")


def _linked_widgets(scope: GraphScope, origin_id: str, origin_slot: int) -> list[_Widget]:
    return [(scope, node_id, widget_name(slot)) for node_id, slot in scope.targets_of(origin_id, origin_slot)]


def _getters_of(scope: GraphScope, node: Json) -> list[_Widget]:
    """Return the Get nodes that hand on a Set node's value."""
    if node.get("type") != "SetNode":
        return []
    getters = scope.graph.nodes_by_type.get("GetNode", [])
    scope.budget.spend(len(getters))
    return [(scope, str(getter.get("id")), "") for getter in getters if first_value(getter) == first_value(node)]


def _promoted_widgets(inner: GraphScope, widget: str) -> list[_Widget]:
    """Return the widgets inside a subgraph for which this widget of its instance stands."""
    linked = []
    for index in inner.inputs_named(widget):
        linked += _linked_widgets(inner, INPUT_NODE, index)
    proxies = as_list(member(inner.instance, "properties").get("proxyWidgets"))
    inner.budget.spend(len(proxies))
    if linked:
        return linked
    for proxy in proxies:  # the older form: pairs of a node id and a widget
        node_id = item_at(proxy, 0)
        name = item_at(proxy, 1)
        if widget in (name, f"{node_id}: {name}"):
            return [(inner, str(node_id), str(name))]
    return []
