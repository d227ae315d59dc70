"""Finds the names that a value has by where it stands in a graph.

A workflow saves a node's values as a bare list, and a key is often typed into one node and wired into another.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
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


@dataclass(frozen=True)
class Suspect:
    """A value that stands where a credential of this kind would."""

    node_id: str
    node: Json
    field: str
    value: str
    kind: Kind


def in_prompt(prompt: Json, form: Json) -> Iterator[Suspect]:
    """Values that are wired into a credential's input, or whose node's title or form label says that they are one."""
    inputs = {node_id: member(node, "inputs") for node_id, node in prompt.items() if isinstance(node, dict)}

    def feeding(node_id: str) -> Iterator[tuple[str, str]]:
        return ((name, value[0]) for name, value in inputs[node_id].items() if is_link(value) and value[0] in inputs)

    kinds = _upstream([(source, name) for node_id in inputs for name, source in feeding(node_id)], feeding)
    labels = {
        (str(item.get("nodeId")), str(item.get("widget"))): item.get("label") for item in objects(form.get("inputs"))
    }
    for node_id, values in inputs.items():
        node = prompt[node_id]
        of_node = kinds.get(node_id) or _kind_by_title(member(node, "_meta").get("title"), node.get("class_type"))
        for name, value in values.items():
            kind = _plain_kind(labels.get((node_id, name))) or (of_node if name in _TEXT_INPUTS else of_node and "key")
            if kind and isinstance(value, str):
                yield Suspect(node_id, node, name, value, kind)


def in_workflow(workflow: Json, prompt: Json) -> Iterator[Suspect]:
    """The same for saved nodes, which includes those that are bypassed or muted and so not in the prompt."""
    by_class = {
        str(node.get("class_type")): _Widgets.named([k for k, v in member(node, "inputs").items() if not is_link(v)])
        for node in prompt.values()
        if isinstance(node, dict)
    }
    by_class |= {
        str(graph.get("id")): _Widgets.named([str(item.get("name")) for item in objects(graph.get("inputs"))])
        for graph in subgraphs(workflow)
    }
    for graph in (workflow, *subgraphs(workflow)):
        nodes, wired = objects(graph.get("nodes")), _wired_in(graph)
        for place, node in enumerate(nodes):
            saved, node_id = node.get("widgets_values"), str(node.get("id"))
            saved = list(saved.values()) if isinstance(saved, dict) else saved if isinstance(saved, list) else [saved]
            values = [(n, value) for n, value in enumerate(saved) if not (n and value in CONTROLS)]
            texts = sum(isinstance(value, str) for _, value in values)
            of_node = wired.get(place) or _kind_by_title(node.get("title"), node.get("type"))
            known = [_own_widgets(node), by_class.get(str(node.get("type")), _Widgets([], None))]
            exact = next((widgets.names for widgets in known if len(widgets.names) == len(values)), None)
            # Where the values cannot be paired with the names, any of them could be the credential.
            doubt = None if exact else next((widgets.telling for widgets in known if widgets.telling), None)
            for order, (position, value) in enumerate(values):
                field = exact[order] if exact else doubt or f"widgets_values.{position}"
                kind = _kind(field) if exact else "key" if doubt else None
                if (kind := kind or (of_node if texts == 1 else of_node and "key")) and isinstance(value, str):
                    yield Suspect(node_id, node, field, value, kind)


@dataclass(frozen=True)
class _Widgets:
    names: list[str]
    telling: str | None  # the first that is a credential's

    @classmethod
    def named(cls, listed: list[str]) -> "_Widgets":
        return cls(listed, next(filter(_kind, listed), None))


def _own_widgets(node: Json) -> _Widgets:
    """Newer frontends list a node's widgets among its inputs, and a subgraph's instance lists those it promotes."""
    proxies = member(node, "properties").get("proxyWidgets")
    if isinstance(proxies, list):
        return _Widgets.named([str(proxy[-1]) for proxy in proxies if isinstance(proxy, list) and proxy])
    return _Widgets.named([str(slot.get("name")) for slot in objects(node.get("inputs")) if "widget" in slot])


def _wired_in(graph: Json) -> dict[int, Kind]:
    """By their place in the graph's list, the nodes that feed a credential's input."""
    nodes = objects(graph.get("nodes"))
    places = {str(node.get("id")): place for place, node in enumerate(nodes)}
    origins = {str(link.get("id")): places.get(str(link.get("origin_id"))) for link in links(graph)}
    feeders: dict[Hashable, list[tuple[str, Hashable]]] = defaultdict(list)
    for place, node in enumerate(nodes):
        for slot in objects(node.get("inputs")):
            if (origin := origins.get(str(slot.get("link")))) is not None:
                feeders[place].append((str(slot.get("name")), origin))
        saved = node.get("widgets_values")
        if node.get("type") in ("SetNode", "GetNode") and isinstance(saved, list) and saved:  # a link by name
            target, source = (place, str(saved[0])) if node["type"] == "GetNode" else (str(saved[0]), place)
            feeders[target].append(("", source))
    fed = [(source, name) for sources in feeders.values() for name, source in sources]
    kinds = _upstream(fed, lambda place: feeders.get(place, ()))
    passing_on = ("SetNode", "GetNode")
    return {p: kind for p, kind in kinds.items() if isinstance(p, int) and nodes[p].get("type") not in passing_on}


def _upstream(
    fed: list[tuple[_Node, str]], feeding: Callable[[_Node], Iterable[tuple[str, _Node]]]
) -> dict[_Node, Kind]:
    """Every node from which a link leads, by any way, to one of the `fed` inputs that has a credential's name."""
    pending = [(source, kind) for source, name in fed if (kind := _kind(name))]
    kinds: dict[_Node, Kind] = {}
    while pending:
        node, kind = pending.pop()
        if node not in kinds:
            kinds[node] = kind
            pending += [(source, kind) for _, source in feeding(node)]
    return kinds


def _kind_by_title(title: Any, class_type: Any) -> Kind | None:
    """A note about keys, or a node that uses a password, holds other words too."""
    if class_type in ("Note", "MarkdownNote"):
        return "key" if _plain_kind(title) else None
    return _plain_kind(title) or (_plain_kind(class_type) and "key")


def _plain_kind(title: Any) -> Kind | None:
    return names.kind_of_title(title) if isinstance(title, str) else None


def _kind(name: Any) -> Kind | None:
    kind = names.kind_of(name) if isinstance(name, str) else None
    return None if kind == "bare key" else kind
