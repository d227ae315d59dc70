"""From a saved workflow to the API prompt that ComfyUI's frontend would make of it."""

import json
from dataclasses import dataclass
from typing import Any

from ...bundle.errors import InvalidApp, TooLarge
from ...bundle.fields import excerpt
from ...bundle.graphs.naming import name_in_prompt
from ...bundle.jsonio import Json, member
from ...bundle.limits import MAX_BUNDLE_BYTES, MAX_NODES
from ..definitions import needed_nodes, node_specs
from .scopes import (
    BYPASSED,
    INPUT_NODE,
    MUTED,
    NOTES,
    Scope,
    at,
    is_active,
    root_scope,
    widget_name,
)
from .widgets import widget_values

_CANVAS_ONLY = (*NOTES, "Reroute", "PrimitiveNode")


@dataclass(frozen=True)
class _Value:
    value: Any


_Source = list[Any] | _Value | None  # a link, a value set further out, or nothing


def convert(workflow: Json, object_info: Json, warnings: list[str]) -> Json:
    running = [
        (scope, node_id, node)
        for scope in root_scope(workflow).active()
        for node_id, node in scope.nodes.items()
        if is_active(node) and node_id not in scope.children and node.get("type") not in _CANVAS_ONLY
    ]
    if unknown := sorted({str(node.get("type")) for *_, node in running} - set(object_info)):
        raise InvalidApp(
            f"this ComfyUI does not know the node types {', '.join(map(excerpt, unknown[:20]))}: "
            "install their packs, or give the prompt from Export (API) along with the workflow"
        )
    if len(running) > MAX_NODES:
        raise InvalidApp(f"the workflow runs more than {MAX_NODES:,} nodes")
    try:
        prompt = {scope.prefix + node_id: _node(scope, node, object_info) for scope, node_id, node in running}
    except RecursionError:
        raise InvalidApp("the workflow's links run in a circle through reroutes or bypassed nodes") from None
    _check_size(prompt)
    # As when a pack makes links of its own while it queues.
    for node_id in needed_nodes(prompt, object_info):
        for spec in node_specs(object_info, prompt[node_id]).values():
            if spec.required and spec.type != "COMFY_AUTOGROW_V3" and spec.name not in prompt[node_id]["inputs"]:
                name = name_in_prompt(node_id, prompt[node_id])
                warnings.append(f'Nothing is linked to the required input "{spec.name}" of {name}.')
    return prompt


def _check_size(prompt: Json) -> None:
    """One value can be linked to thousands of inputs, and would be written out for each."""
    size = 0
    for piece in json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).iterencode(prompt):
        if (size := size + len(piece)) > MAX_BUNDLE_BYTES:
            raise TooLarge("the workflow's values add up to a prompt of more than 16 MiB")


def _node(scope: Scope, node: Json, object_info: Json) -> Json:
    node_class = member(object_info, node["type"])
    inputs = {name: _wrap(value) for name, value in widget_values(node, node_class).items()}
    for slot in scope.slots(node):
        source = _source(scope, scope.link_into(slot), slot.get("type"), object_info)
        if source is not None:
            inputs[widget_name(slot)] = _wrap(source.value) if isinstance(source, _Value) else source
    title = node.get("title") or node_class.get("display_name") or node["type"]
    return {"inputs": inputs, "class_type": node["type"], "_meta": {"title": title}}


def _wrap(value: Any) -> Any:
    return {"__value__": value} if isinstance(value, list) else value  # a bare list would be taken for a link


def _source(scope: Scope, link: Json | None, wanted_type: Any, object_info: Json) -> _Source:
    """Follow a link back, through all that exists only on the canvas."""
    if link is None or not isinstance(slot := link.get("origin_slot"), int):
        return None
    scope.budget.spend(1)
    origin_id = str(link.get("origin_id"))
    if origin_id == INPUT_NODE and scope.parent:
        if outer := scope.parent.link_into(
            scope.slot_named(scope.instance, (at(scope.inputs, slot) or {}).get("name"))
        ):
            return _source(scope.parent, outer, wanted_type, object_info)
        return _as_value(_promoted_value(scope, slot, object_info))
    node = scope.nodes.get(origin_id)
    if node is None or node.get("mode") == MUTED:
        return None
    if node.get("type") == "PrimitiveNode":
        return _as_value(at(node.get("widgets_values"), 0))
    if node.get("type") == "Reroute":
        earlier = scope.link_into(at(scope.slots(node), 0))
    elif node.get("mode") == BYPASSED:
        earlier = scope.link_into(_bypass_slot(scope, node, slot, wanted_type))
    elif origin_id in scope.children:
        scope = scope.children[origin_id]
        earlier = scope.graph.output_links.get(str(slot))
    else:
        return [scope.prefix + origin_id, slot]
    return _source(scope, earlier, wanted_type, object_info)


def _as_value(value: Any) -> _Value | None:
    return None if value is None else _Value(value)


def _promoted_value(scope: Scope, slot: int, object_info: Json) -> Any:
    """The instance's own value for a subgraph's input, or else that of the first widget which the input feeds."""
    if (value := scope.promoted_values.get(str((at(scope.inputs, slot) or {}).get("name")))) is not None:
        return value
    for node_id, target in scope.fed_by(INPUT_NODE, slot):
        node, name = scope.nodes[node_id], widget_name(target)
        if "widget" in target and (inner := scope.children.get(node_id)):
            return _promoted_value(inner, next(iter(inner.inputs_named(name)), -1), object_info)
        if "widget" in target:
            scope.budget.spend(len(saved) if isinstance(saved := node.get("widgets_values"), list) else 1)
            return widget_values(node, member(object_info, str(node.get("type")))).get(name)
    return None


def _bypass_slot(scope: Scope, node: Json, slot: int, wanted_type: Any) -> Json | None:
    """The input that a bypassed node passes on: the one opposite if it fits, or else the first that does."""
    inputs, output_type = scope.slots(node), (at(scope.slots(node, "outputs"), slot) or {}).get("type")
    opposite = inputs[slot : slot + 1]
    if wanted_type in ("*", ""):
        return next(iter(opposite + inputs), None)
    fitting = [item for item in inputs if _fits(item.get("type"), output_type) and _fits(item.get("type"), wanted_type)]
    exact = [item for item in inputs if item.get("type") == wanted_type]
    return next(iter([item for item in opposite if item in fitting] + exact + fitting), None)


def _fits(one: Any, other: Any) -> bool:
    kinds = [set(str(kind or "*").lower().split(",")) for kind in (one, other)]
    return any("*" in kind for kind in kinds) or bool(kinds[0] & kinds[1])
