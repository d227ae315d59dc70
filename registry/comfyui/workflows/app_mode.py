"""Finds in the prompt the inputs and outputs that a workflow's App Mode names."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from ...bundle.fields import UUID, excerpt
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json, member
from ...bundle.limits import MAX_FORM_FIELDS
from .scopes import INPUT_NODE, NOTES, Scope, at, is_active, root_scope, slot_named, widget_name


@dataclass(frozen=True)
class Pick:
    """An input chosen for the form, with the names that its author gave the node and the widget."""

    node_id: str
    widget: str
    title: str | None = None
    label: str | None = None


class AppMode:
    def __init__(self, workflow: Json, prompt: Json) -> None:
        self._prompt, self._scopes = prompt, list(root_scope(workflow).active())
        self._data = member(member(self._scopes[0].graph, "extra"), "linearData")
        self._ids = dict(_prompt_ids(self._scopes[0], "", prompt))

    def titles(self) -> dict[str, str]:
        """The titles that the author set, by prompt id."""
        titles = {prompt_id: scope.nodes[node_id].get("title") for (scope, node_id), prompt_id in self._ids.items()}
        return {prompt_id: title for prompt_id, title in titles.items() if isinstance(title, str)}

    def inputs(self, warnings: list[str]) -> list[Pick]:
        picks = []
        for entry in self._entries("inputs"):
            node_id, widget = _read_entry(entry)
            found = next(filter(None, (list(self._targets(s, node_id, widget)) for s in self._holding(node_id))), [])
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
            ids = [self._ids[scope, node_id] for scope in self._holding(node_id) if (scope, node_id) in self._ids]
            if not ids:
                warnings.append(f"App Mode's output {excerpt(entry)} was dropped: the prompt has no such node.")
            found += [str(entry)] if str(entry) in ids else ids
        return list(dict.fromkeys(found))

    def _entries(self, part: str) -> list[Any]:
        entries = self._data.get(part)
        return entries[:MAX_FORM_FIELDS] if isinstance(entries, list) else []

    def _holding(self, node_id: str) -> list[Scope]:
        """The root first: a bare id means an inner node only if the root has no such one."""
        return [scope for scope in self._scopes if node_id in scope.nodes]

    def _targets(self, scope: Scope, node_id: str, widget: str) -> Iterator[Pick]:
        node = scope.nodes[node_id]
        title, label = node.get("title"), (slot_named(node, widget) or {}).get("label")
        if inner := scope.children.get(node_id):
            label = label or next((item.get("label") for item in inner.inputs if item.get("name") == widget), None)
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
                for pick in self._targets(place, target, name):
                    yield Pick(pick.node_id, pick.widget, title or pick.title, label or pick.label)


def _read_entry(entry: Any) -> tuple[str, str]:
    """Either [id, widget] or ["<graph uuid>:<id>:<widget>", widget]. The uuid is stale after Save As."""
    segments = [unquote(segment) for segment in str(at(entry, 0)).split(":")]
    if UUID.fullmatch(segments[0]) and len(segments) >= 3:
        return segments[1], ":".join(segments[2:])
    return segments[-1], str(at(entry, 1))


def _promoted(inner: Scope, widget: str) -> list[tuple[Scope, str, str]]:
    slots = [slot for slot, item in enumerate(inner.inputs) if item.get("name") == widget]
    linked = [(inner, target, widget_name(slot)) for index in slots for target, slot in inner.fed_by(INPUT_NODE, index)]
    proxies = member(inner.instance, "properties").get("proxyWidgets")
    older = [p for p in proxies if widget in (at(p, 1), f"{at(p, 0)}: {at(p, 1)}")] if isinstance(proxies, list) else []
    return linked or [(inner, str(at(proxy, 0)), str(at(proxy, 1))) for proxy in older[:1]]


def _prompt_ids(scope: Scope, prefix: str, prompt: Json) -> Iterator[tuple[tuple[Scope, str], str]]:
    """Pair the workflow's nodes with the prompt's.

    The frontend gives new, rising ids to inner nodes whose ids are taken, so those are paired by type and order.
    """
    kinds: dict[str, Any] = {}  # the prompt's ids at this level, each with its class, or None for an instance
    for prompt_id, node in prompt.items():
        if prompt_id.startswith(prefix):
            own, colon, _ = prompt_id.removeprefix(prefix).partition(":")
            kinds[own] = None if colon else node["class_type"]
    spare = sorted(set(kinds) - set(scope.nodes), key=lambda node_id: (len(node_id), node_id))
    for node_id, node in scope.nodes.items():
        kind = None if node_id in scope.children else node.get("type")
        match = node_id if node_id in kinds else None
        if match is None and prefix and is_active(node) and kind not in NOTES:
            match = next((candidate for candidate in spare if kinds[candidate] == kind), None)
            spare = [candidate for candidate in spare if candidate != match]
        if match and node_id in scope.children:
            yield from _prompt_ids(scope.children[node_id], f"{prefix}{match}:", prompt)
        elif match and kinds[match]:
            yield (scope, node_id), prefix + match
