"""From a saved workflow to the API prompt that ComfyUI's frontend would make of it."""

import json
from dataclasses import dataclass
from typing import Any

from ...bundle.errors import InvalidApp, TooLarge
from ...bundle.fields import excerpt
from ...bundle.graphs.node_names import name_in_workflow
from ...bundle.jsonio import Json, member
from ...bundle.limits import MAX_BUNDLE_BYTES, MAX_NODES
from ..definitions import class_specs
from ..replacements import replaced
from . import checks, group_nodes
from .group_nodes import INPUT_NODE
from .packs import rules
from .scopes import BYPASSED, MUTED, NOTES, Scope, at, is_active, root_scope, widget_name
from .widgets import read_widgets

_CANVAS_ONLY = {*NOTES, "PrimitiveNode", *rules.CANVAS_ONLY}


@dataclass(frozen=True)
class _Value:
    value: Any
    from_primitive: bool = False


_Source = list[Any] | _Value | None  # a link, a value set further out, or nothing


def convert(workflow: Json, object_info: Json, warnings: list[str]) -> Json:
    scopes = list(root_scope(workflow).active())
    running = [
        (scope, node_id, node)
        for scope in scopes
        for node_id, node in scope.nodes.items()
        if is_active(node) and node_id not in scope.children and not _is_canvas_only(node, object_info)
    ]
    for scope, node_id, node in running:
        if group_nodes.definition(workflow, str(node.get("type"))):
            raise InvalidApp(
                f"the values or links of the group {name_in_workflow(scope.prefix + node_id, node)} do not fit the "
                "nodes inside it: open the workflow in ComfyUI, which turns it into a subgraph, and save it again"
            )
    checks.refuse_unknown([node for *_, node in running if str(node.get("type")) not in object_info])
    if len(running) > MAX_NODES:
        raise InvalidApp(f"the workflow runs more than {MAX_NODES:,} nodes")
    for scope in scopes:
        for added_links in rules.ADDED_LINKS:
            scope.add_links(added_links(scope, warnings))
    prompt, unplaced = {}, {}
    for scope, node_id, node in running:
        node_class, path = member(object_info, node["type"]), scope.prefix + node_id
        widgets = read_widgets(node, node_class)
        inputs = {name: _wrap(value) for name, value in widgets.values.items()}
        inputs |= _linked_inputs(scope, path, node, object_info, warnings)
        title = node.get("title") or node_class.get("display_name") or node["type"]
        prompt[path] = {"inputs": inputs, "class_type": node["type"], "_meta": {"title": title}}
        unplaced[path] = widgets.unplaced
    _check_size(prompt)
    warnings += checks.doubts(prompt, unplaced, object_info)
    return replaced(prompt, object_info)


def _is_canvas_only(node: Json, object_info: Json) -> bool:
    """Another pack may have a real node of the same name."""
    return (node_type := str(node.get("type"))) in _CANVAS_ONLY and node_type not in object_info


def _check_size(prompt: Json) -> None:
    """One value can be linked to thousands of inputs, and would be written out for each."""
    size = 0
    for piece in json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).iterencode(prompt):
        if (size := size + len(piece)) > MAX_BUNDLE_BYTES:
            raise TooLarge("the workflow's values add up to a prompt of more than 16 MiB")


def _linked_inputs(scope: Scope, path: str, node: Json, object_info: Json, warnings: list[str]) -> Json:
    sockets = {spec.name for spec in class_specs(member(object_info, node["type"])) if spec.options.get("forceInput")}
    inputs = {}
    for slot in scope.slots(node):
        try:
            source = _source(scope, scope.link_into(slot), slot.get("type"), object_info)
        except RecursionError:
            raise InvalidApp("the workflow's links run in a circle through reroutes or bypassed nodes") from None
        if isinstance(source, _Value) and source.from_primitive and widget_name(slot) in sockets:
            warnings.append(
                f'The input "{excerpt(widget_name(slot))}" of {name_in_workflow(path, node)} gets no value from its '
                "Primitive, as on the canvas, since it is not a widget: link a String, Int or Float node instead."
            )
        elif source is not None:
            inputs[widget_name(slot)] = _wrap(source.value) if isinstance(source, _Value) else source
    return inputs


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
        return None if (value := _promoted_value(scope, slot, object_info)) is None else _Value(value)
    node = scope.nodes.get(origin_id)
    if node is None or node.get("mode") == MUTED:
        return None
    if node.get("type") == "PrimitiveNode":
        return None if (value := at(node.get("widgets_values"), 0)) is None else _Value(value, from_primitive=True)
    if (relay := rules.RELAYS.get(str(node.get("type")))) and _is_canvas_only(node, object_info):
        scope, earlier = relay(scope, node)
    elif node.get("mode") == BYPASSED:
        earlier = scope.link_into(_bypass_slot(scope, node, slot, wanted_type))
    elif origin_id in scope.children:
        scope = scope.children[origin_id]
        earlier = scope.graph.output_links.get(str(slot))
    else:
        return None if _is_canvas_only(node, object_info) else [scope.prefix + origin_id, slot]
    return _source(scope, earlier, wanted_type, object_info)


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
            return read_widgets(node, member(object_info, str(node.get("type")))).values.get(name)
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
