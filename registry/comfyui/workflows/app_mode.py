"""Finds in the prompt the inputs and outputs that a workflow's App Mode names."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from ...bundle.fields import UUID, excerpt
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json, member
from ...bundle.limits import MAX_FORM_FIELDS
from .group_nodes import INPUT_NODE
from .node_pairs import prompt_ids
from .scopes import Scope, at, root_scope, widget_name


@dataclass(frozen=True)
class Pick:
    """An input chosen for the form, with the names that its author gave the node and the widget."""

    node_id: str
    widget: str
    title: str | None = None
    label: str | None = None
    role: str | None = None  # the name of the input that a primitive feeds


class AppMode:
    def __init__(self, workflow: Json, prompt: Json) -> None:
        self._prompt, self._scopes = prompt, list(root_scope(workflow).active())
        self._data = member(member(self._scopes[0].graph.saved, "extra"), "linearData")
        self._ids = prompt_ids(self._scopes[0], prompt)
        # The root first: a bare id means an inner node only if the root has no such one.
        self._holding: dict[str, list[Scope]] = defaultdict(list)
        for scope in self._scopes:
            for node_id in scope.nodes:
                self._holding[node_id].append(scope)

    def titles(self) -> dict[str, str]:
        """The titles that the author set, by prompt id."""
        titles = {prompt_id: scope.nodes[node_id].get("title") for (scope, node_id), prompt_id in self._ids.items()}
        return {prompt_id: title for prompt_id, title in titles.items() if isinstance(title, str)}

    def inputs(self, warnings: list[str]) -> list[Pick]:
        picks = []
        for entry in self._entries("inputs"):
            node_id, widget = _read_entry(entry)
            tries = (list(self._targets(scope, node_id, widget, set())) for scope in self._holding[node_id])
            found = next(filter(None, tries), [])
            place = f"{excerpt(node_id)}.{excerpt(widget)}"
            if not found:
                warnings.append(f"App Mode's input {place} was dropped: the prompt has no such value to set.")
            elif len(found) > 1:
                warnings.append(f"App Mode's input {place} feeds {len(found)} nodes, so the form has a field for each.")
            picks += found
        return picks

    def outputs(self, warnings: list[str]) -> list[str]:
        found = []
        for entry in self._entries("outputs"):
            node_id = str(entry).rpartition(":")[2]
            ids = [self._ids[scope, node_id] for scope in self._holding[node_id] if (scope, node_id) in self._ids]
            self._scopes[0].budget.spend(len(self._holding[node_id]))
            if not ids:
                warnings.append(f"App Mode's output {excerpt(entry)} was dropped: the prompt has no such node.")
            found += [str(entry)] if str(entry) in ids else ids
        return list(dict.fromkeys(found))

    def _entries(self, part: str) -> list[Any]:
        entries = self._data.get(part)
        return entries[:MAX_FORM_FIELDS] if isinstance(entries, list) else []

    def _targets(self, scope: Scope, node_id: str, widget: str, seen: set[tuple[Scope, str, str]]) -> Iterator[Pick]:
        """Many slots can lead to one input, which counts once."""
        if (scope, node_id, widget) in seen:
            return
        seen.add((scope, node_id, widget))
        node = scope.nodes[node_id]
        title, label = node.get("title"), (scope.slot_named(node, widget) or {}).get("label")
        if inner := scope.children.get(node_id):
            label = label or next((inner.inputs[index].get("label") for index in inner.inputs_named(widget)), None)
            fed = _promoted(inner, widget)
        elif node.get("type") == "PrimitiveNode" and widget != "control_after_generate":
            fed = [(scope, target, widget_name(slot)) for target, slot in scope.fed_by(node_id, 0)]
        else:
            prompt_id = self._ids.get((scope, node_id))
            inputs = self._prompt[prompt_id]["inputs"] if prompt_id else {}
            if prompt_id and widget in inputs and not is_link(inputs[widget]):
                yield Pick(prompt_id, widget, title, label)
            return
        for place, target, name in fed:
            if target in place.nodes and place.nodes[target].get("type") != "PrimitiveNode":
                for pick in self._targets(place, target, name, seen):
                    yield Pick(pick.node_id, pick.widget, title or pick.title, label or pick.label)


def _read_entry(entry: Any) -> tuple[str, str]:
    """Either [id, widget] or ["<graph uuid>:<id>:<widget>", widget]. The uuid is stale after Save As."""
    segments = [unquote(segment) for segment in str(at(entry, 0)).split(":")]
    if UUID.fullmatch(segments[0]) and len(segments) >= 3:
        return segments[1], ":".join(segments[2:])
    return segments[-1], str(at(entry, 1))


def _promoted(inner: Scope, widget: str) -> list[tuple[Scope, str, str]]:
    slots = inner.inputs_named(widget)
    linked = [(inner, target, widget_name(slot)) for index in slots for target, slot in inner.fed_by(INPUT_NODE, index)]
    proxies = member(inner.instance, "properties").get("proxyWidgets")
    inner.budget.spend(len(proxies) if isinstance(proxies, list) else 0)
    older = [p for p in proxies if widget in (at(p, 1), f"{at(p, 0)}: {at(p, 1)}")] if isinstance(proxies, list) else []
    return linked or [(inner, str(at(proxy, 0)), str(at(proxy, 1))) for proxy in older[:1]]
