"""This module gives names to a node's `widgets_values`, which are saved in the order of its widgets on the canvas."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from ...bundle.graphs.each_run import CONTROLS, is_seed
from ...bundle.jsonio import Json, member
from ..definitions import InputSpec, class_specs
from .packs import rules
from .saved_values import SavedValues

_MEANINGLESS_VALUES: tuple[Any, ...] = (None, "", [], {}, "image", *CONTROLS)


@dataclass(frozen=True)
class Widgets:
    """Widgets holds a node's values by input name."""

    values: Json
    unplaced: list[Any]  # values saved in order that found no input
    unknown_names: list[str]  # of values saved by name that found no input
    was_in_order: bool  # then one value too many or too few moves all that follow


def read_widgets(node: Json, node_class: Json) -> Widgets:
    """Return the values that the node's widgets would have once the frontend has loaded it."""
    node_type = str(node.get("type"))
    specs = class_specs(node_class)
    saved = _saved_values(node, specs)
    for prefix, migrate in rules.MIGRATIONS.items():
        if node_type.startswith(prefix):
            migrate(node_type, saved)

    was_in_order = bool(saved.in_order)
    widgets = [spec for spec in specs if spec.is_widget]
    required = [spec for spec in widgets if spec.required]
    optional = [spec for spec in widgets if not spec.required]
    values = _take_values(node_type, required, saved)
    if any(spec.upload for spec in required):
        _skip_upload_button(saved)
    values |= _take_values(node_type, optional, saved)
    values |= rules.undeclared_inputs(node, node_class, values, saved)
    if _saves_more_than_inputs(node_class, widgets):
        return Widgets(values, [], [], was_in_order)
    unplaced = [value for value in saved.in_order if _is_meaningful(value)]
    unknown_names = [name for name, value in saved.by_name.items() if _is_meaningful(value)]
    return Widgets(values, unplaced, unknown_names, was_in_order)


def _saved_values(node: Json, specs: list[InputSpec]) -> SavedValues:
    by_name = member(node, "widgets_values_named") or member(node, "widgets_values")
    in_order = node.get("widgets_values")
    if not isinstance(in_order, list):
        return SavedValues(deque(), dict(by_name))
    if by_name:
        return SavedValues(deque(), by_name | _edited_in_order(by_name, in_order))
    return SavedValues(deque(_without_placeholders(specs, in_order)), {})


def _edited_in_order(by_name: Json, in_order: list[Any]) -> Json:
    """Return the values that were changed only in the list, which is the copy that the frontend loads."""
    if len(by_name) != len(in_order):
        return {}
    edited = {name: value for name, value in zip(by_name, in_order, strict=True) if value != by_name[name]}
    were_names_reordered = {repr(by_name[name]) for name in edited} & {repr(value) for value in edited.values()}
    if were_names_reordered:
        return {}
    return edited


def _without_placeholders(specs: list[InputSpec], values: list[Any]) -> list[Any]:
    """Old frontends also saved a value for each input that is forced to be a socket."""
    is_real = []
    for spec in specs:
        if spec.is_widget or spec.options.get("forceInput"):
            is_real.append(spec.is_widget)
            if _has_control(spec):
                is_real.append(spec.is_widget)
    if len(values) != len(is_real):
        return values
    return [value for value, real in zip(values, is_real, strict=True) if real]


def _take_values(node_type: str, widgets: list[InputSpec], saved: SavedValues) -> Json:
    """Take each widget's value, followed by those of the widgets that it brings if it is a dynamic combo."""
    values = {}
    for spec in widgets:
        value = _as_loaded(node_type, spec, saved.take(spec.name, spec.default))
        values[spec.name] = value
        if _has_control(spec):
            _skip_control(spec, saved)
        inner_widgets = [inner for inner in spec.branch(value) if inner.is_widget]
        values |= _take_values(node_type, inner_widgets, saved)
    return values


def _as_loaded(node_type: str, spec: InputSpec, value: Any) -> Any:
    """Return a saved value as the frontend changes it on loading."""
    if spec.type == "IMAGECOMPARE":  # it only displays, and what it saves is the last run's pictures
        return ["", ""]
    if spec.name == "sampler_name" and node_type in ("KSampler", "KSamplerAdvanced") and isinstance(value, str):
        return value.removeprefix("sample_")
    if value is None and spec.choices:
        return spec.choices[0]
    return value


def _has_control(spec: InputSpec) -> bool:
    has_by_default = spec.type == "INT" and is_seed(spec.name)
    return bool(spec.options.get("control_after_generate", has_by_default))


def _skip_control(spec: InputSpec, saved: SavedValues) -> None:
    """The frontend's "control after generate" follows a seed, and is saved with the rest. It began as a toggle."""
    if not saved.in_order:
        return
    following = saved.in_order[0]
    if following in CONTROLS or isinstance(following, bool):
        saved.in_order.popleft()
        if spec.type == "COMBO" and saved.in_order:
            saved.in_order.popleft()  # and for a combo, its filter


def _skip_upload_button(saved: SavedValues) -> None:
    if saved.in_order and _is_upload_button(saved.in_order[0]):
        saved.in_order.popleft()


def _is_upload_button(value: Any) -> bool:
    if isinstance(value, dict):  # some frontends saved the whole widget
        return value.get("name") == "upload"
    return value in ("image", None)


def _saves_more_than_inputs(node_class: Json, widgets: list[InputSpec]) -> bool:
    if node_class.get("output_node") and not widgets:  # a node that only displays saves what it last showed
        return True
    return any(spec.options.get("remote") for spec in widgets)  # a list that is fetched saves its refresh buttons


def _is_meaningful(value: Any) -> bool:
    return value not in _MEANINGLESS_VALUES and not _is_upload_button(value)
