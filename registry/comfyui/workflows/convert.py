"""A saved workflow is converted here to the API prompt that ComfyUI's frontend would make of it."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...bundle.errors import InvalidApp, TooLarge
from ...bundle.fields import excerpt
from ...bundle.graphs.node_names import name_in_workflow
from ...bundle.jsonio import Json, member
from ...bundle.limits import MAX_BUNDLE_BYTES, MAX_NODES
from ...bundle.sizes import in_mib
from ..definitions import class_specs
from ..replacements import apply_replacements
from . import checks, group_nodes
from .group_nodes import INPUT_NODE
from .packs import core, rules
from .scopes import (
    BYPASSED,
    MUTED,
    NOTES,
    PRIMITIVE,
    GraphScope,
    first_value,
    is_active,
    item_at,
    root_scope,
    widget_name,
)
from .widgets import Widgets, read_widgets

_CANVAS_ONLY = {*NOTES, PRIMITIVE, *rules.CANVAS_ONLY}


class _RunningNode(NamedTuple):
    scope: GraphScope
    prompt_id: str
    node: Json


@dataclass(frozen=True)
class _OuterValue:
    """An _OuterValue reaches an input through a link, from a Primitive or from a subgraph's instance."""

    value: Any
    primitive_scope: GraphScope | None = None  # where its Primitive is, if it comes from one


_InputSource = list[Any] | _OuterValue | None  # the list is a prompt's link


def convert(workflow: Json, object_info: Json, warnings: list[str]) -> Json:
    """Return the workflow's prompt, and add to `warnings` whatever in it looks wrong."""
    scopes = list(root_scope(workflow).active_scopes())
    running = _running_nodes(scopes, object_info)
    _check_convertible(running, workflow, object_info)
    for scope in scopes:
        for added_links in rules.ADDED_LINKS:
            scope.add_links(added_links(scope, warnings))

    prompt = {}
    saved = {}
    for scope, prompt_id, node in running:
        node_class = member(object_info, node["type"])
        widgets = read_widgets(node, node_class)
        inputs = {name: _as_prompt_value(value) for name, value in widgets.values.items()}
        inputs |= _linked_inputs(_RunningNode(scope, prompt_id, node), widgets, object_info, warnings)
        title = node.get("title") or node_class.get("display_name") or node["type"]
        prompt[prompt_id] = {"inputs": inputs, "class_type": node["type"], "_meta": {"title": title}}
        core.set_custom_index(prompt[prompt_id])
        saved[prompt_id] = widgets
    _check_size(prompt)
    checks.refuse_shifted(prompt, saved, object_info)
    checks.reset_newer_values(prompt, saved, object_info, warnings)
    warnings += checks.conversion_warnings(prompt, saved, object_info)
    core.load_3d_without_browser(prompt, object_info, warnings)
    return apply_replacements(prompt, object_info)


def _running_nodes(scopes: list[GraphScope], object_info: Json) -> list[_RunningNode]:
    running = []
    for scope in scopes:
        for node_id, node in scope.nodes.items():
            is_subgraph = node_id in scope.children
            if is_active(node) and not is_subgraph and not _is_canvas_only(node, object_info):
                running.append(_RunningNode(scope, scope.prefix + node_id, node))
    return running


def _is_canvas_only(node: Json, object_info: Json) -> bool:
    node_type = str(node.get("type"))
    return node_type in _CANVAS_ONLY and node_type not in object_info  # a pack may have a real node of that name


def _check_convertible(running: list[_RunningNode], workflow: Json, object_info: Json) -> None:
    for _, prompt_id, node in running:
        if group_nodes.definition(workflow, str(node.get("type"))):  # it could not be unfolded
            raise InvalidApp(
                f"the values or links of the group {name_in_workflow(prompt_id, node)} do not fit the "
                "nodes inside it: open the workflow in ComfyUI, which turns it into a subgraph, and save it again"
            )
    checks.refuse_unknown([node for _, _, node in running if str(node.get("type")) not in object_info])
    if len(running) > MAX_NODES:
        raise InvalidApp(f"the workflow runs more than {MAX_NODES:,} nodes")


def _check_size(prompt: Json) -> None:
    """One value can be linked to thousands of inputs, and would be written out for each."""
    encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
    size = 0
    for piece in encoder.iterencode(prompt):
        size += len(piece)
        if size > MAX_BUNDLE_BYTES:
            raise TooLarge(f"the workflow's values add up to a prompt of more than {in_mib(MAX_BUNDLE_BYTES)}")


def _linked_inputs(running: _RunningNode, widgets: Widgets, object_info: Json, warnings: list[str]) -> Json:
    scope, prompt_id, node = running
    specs = class_specs(member(object_info, node["type"]))
    sockets = {spec.name for spec in specs if spec.options.get("forceInput")}
    inputs = {}
    for slot in scope.slots(node):
        try:
            source = _follow_link(scope, scope.link_into(slot), slot.get("type"), object_info)
        except RecursionError:
            raise InvalidApp("the workflow's links run in a circle through reroutes or bypassed nodes") from None
        if source is None:
            continue
        name = widget_name(slot)
        if not isinstance(source, _OuterValue):
            inputs[name] = source
        elif source.primitive_scope and name in sockets:
            warnings.append(
                f'The input "{excerpt(name)}" of {name_in_workflow(prompt_id, node)} gets no value from its '
                "Primitive, as on the canvas, since it is not a widget: link a String, Int or Float node instead."
            )
        else:
            inputs[name] = _as_prompt_value(source.value)
            comes_from_outside = source.primitive_scope not in (None, scope)
            if comes_from_outside and widgets.values.get(name, source.value) != source.value:
                warnings.append(
                    f'The input "{excerpt(name)}" of {name_in_workflow(prompt_id, node)} takes '
                    f"{excerpt(source.value)} from a Primitive outside its subgraph. "
                    f"ComfyUI's canvas may run it with {excerpt(widgets.values[name])}, which is saved inside."
                )
    return inputs


def _as_prompt_value(value: Any) -> Any:
    if isinstance(value, list):  # a bare list would be taken for a link
        return {"__value__": value}
    return value


def _follow_link(scope: GraphScope, link: Json | None, wanted_type: Any, object_info: Json) -> _InputSource:
    """Follow a link back, through all that exists only on the canvas."""
    if link is None:
        return None
    slot = link.get("origin_slot")
    if not isinstance(slot, int):
        return None
    scope.budget.spend(1)
    origin_id = str(link.get("origin_id"))

    if origin_id == INPUT_NODE and scope.parent:
        instance_slot = scope.slot_named(scope.instance, scope.input_name(slot))
        outer_link = scope.parent.link_into(instance_slot)
        if outer_link:
            return _follow_link(scope.parent, outer_link, wanted_type, object_info)
        return _outer_value(_promoted_value(scope, slot, object_info))

    origin = scope.nodes.get(origin_id)
    if origin is None or origin.get("mode") == MUTED:
        return None
    if origin.get("type") == PRIMITIVE:
        return _outer_value(first_value(origin), scope)

    relay = rules.RELAYS.get(str(origin.get("type")))
    if relay and _is_canvas_only(origin, object_info):
        scope, upstream_link = relay(scope, origin)
    elif origin.get("mode") == BYPASSED:
        upstream_link = scope.link_into(_bypassed_input(scope, origin, slot, wanted_type))
    elif origin_id in scope.children:
        scope = scope.children[origin_id]
        upstream_link = scope.graph.output_links.get(str(slot))
    elif _is_canvas_only(origin, object_info):
        return None
    else:
        return [scope.prefix + origin_id, slot]
    return _follow_link(scope, upstream_link, wanted_type, object_info)


def _outer_value(value: Any, primitive_scope: GraphScope | None = None) -> _OuterValue | None:
    if value is None:
        return None
    return _OuterValue(value, primitive_scope)


def _promoted_value(scope: GraphScope, index: int, object_info: Json) -> Any:
    """Return the instance's own value for a subgraph's input, or else that of the first widget which it feeds."""
    value = scope.promoted_values.get(str(scope.input_name(index)))
    if value is not None:
        return value
    for node_id, slot in scope.targets_of(INPUT_NODE, index):
        if "widget" not in slot:
            continue
        name = widget_name(slot)
        inner = scope.children.get(node_id)
        if inner:
            indexes = inner.inputs_named(name)
            return _promoted_value(inner, indexes[0] if indexes else -1, object_info)
        node = scope.nodes[node_id]
        saved = node.get("widgets_values")
        scope.budget.spend(len(saved) if isinstance(saved, list) else 1)
        node_class = member(object_info, str(node.get("type")))
        return read_widgets(node, node_class).values.get(name)
    return None


def _bypassed_input(scope: GraphScope, node: Json, output_index: int, wanted_type: Any) -> Json | None:
    """Return the input that a bypassed node passes on: the one opposite if it fits, or else the first that does."""
    inputs = scope.slots(node)
    output = item_at(scope.slots(node, "outputs"), output_index) or {}
    opposite = inputs[output_index : output_index + 1]

    def fits(slot: Json) -> bool:
        return _types_match(slot.get("type"), output.get("type")) and _types_match(slot.get("type"), wanted_type)

    if wanted_type in ("*", ""):
        candidates = opposite + inputs
    else:
        candidates = [slot for slot in opposite if fits(slot)]
        candidates += [slot for slot in inputs if slot.get("type") == wanted_type]
        candidates += [slot for slot in inputs if fits(slot)]
    return candidates[0] if candidates else None


def _types_match(one: Any, other: Any) -> bool:
    one_types = _split_types(one)
    other_types = _split_types(other)
    return "*" in one_types or "*" in other_types or not one_types.isdisjoint(other_types)


def _split_types(slot_type: Any) -> set[str]:
    return set(str(slot_type or "*").lower().split(","))
