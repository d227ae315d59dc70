"""Gives names to a saved node's `widgets_values`, which are in the order of its widgets on the canvas."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from ...bundle.graphs.each_run import CONTROLS, is_seed
from ...bundle.jsonio import Json, member
from ..definitions import Spec, class_specs
from .packs import rules
from .saved_values import Saved


@dataclass(frozen=True)
class Widgets:
    values: Json
    unplaced: list[Any]  # saved values that found no input


def read_widgets(node: Json, node_class: Json) -> Widgets:
    specs, node_type = class_specs(node_class), str(node.get("type"))
    saved = _saved(node, specs)
    for start, migrate in rules.MIGRATIONS.items():
        if node_type.startswith(start):
            migrate(node_type, saved)
    values: Json = {}

    def take(spec: Spec) -> None:
        values[spec.name] = _as_loaded(node_type, spec, saved.take(spec.name, spec.default))
        if _has_control(spec):
            _skip_control(spec, saved)
        for inner in spec.branch(values[spec.name]):
            if inner.is_widget:
                take(inner)

    widgets = [spec for spec in specs if spec.is_widget]
    required = [spec for spec in widgets if spec.required]
    for spec in required:
        take(spec)
    if any(spec.upload for spec in required) and saved.in_order and saved.in_order[0] in ("image", None):
        saved.in_order.popleft()  # the upload button
    for spec in widgets[len(required) :]:
        take(spec)
    if node_type == "CustomCombo" and saved.in_order:  # its author's options are widgets that only the frontend has
        values |= {"index": saved.in_order.popleft()} | {f"option{n}": text for n, text in enumerate(saved.in_order, 1)}
        saved.in_order.clear()
    values |= rules.undeclared_inputs(node, node_class, values, saved)
    return Widgets(values, _unplaced(saved, node_class, widgets))


def _saved(node: Json, specs: list[Spec]) -> Saved:
    listed, by_name = node.get("widgets_values"), member(node, "widgets_values_named") or member(node, "widgets_values")
    in_order = _without_placeholders(specs, listed) if isinstance(listed, list) and not by_name else ()
    return Saved(deque(in_order), dict(by_name))


def _as_loaded(node_type: str, spec: Spec, value: Any) -> Any:
    if spec.type == "IMAGECOMPARE":  # it only displays, and what it saves is the last run's pictures
        return ["", ""]
    if spec.name == "sampler_name" and node_type in ("KSampler", "KSamplerAdvanced") and isinstance(value, str):
        return value.removeprefix("sample_")
    return spec.choices[0] if value is None and spec.choices else value


def _has_control(spec: Spec) -> bool:
    usual = spec.type == "INT" and is_seed(spec.name)
    return bool(spec.options.get("control_after_generate", usual))


def _skip_control(spec: Spec, saved: Saved) -> None:
    """The frontend's "control after generate" follows a seed, and is saved with the rest. It began as a toggle."""
    if saved.in_order and (saved.in_order[0] in CONTROLS or isinstance(saved.in_order[0], bool)):
        saved.in_order.popleft()
        if spec.type == "COMBO" and saved.in_order:
            saved.in_order.popleft()  # and for a combo, its filter


def _without_placeholders(specs: list[Spec], saved: list[Any]) -> list[Any]:
    """Old frontends also saved a value for each input that is forced to be a socket."""
    slots = [spec for spec in specs if spec.is_widget or spec.options.get("forceInput")]
    is_real = [spec.is_widget for spec in slots for _ in range(1 + _has_control(spec))]
    return [value for value, real in zip(saved, is_real, strict=True) if real] if len(saved) == len(is_real) else saved


def _unplaced(saved: Saved, node_class: Json, widgets: list[Spec]) -> list[Any]:
    """A node that only displays saves what it last showed, and a list that is fetched saves its refresh buttons."""
    if (node_class.get("output_node") and not widgets) or any(spec.options.get("remote") for spec in widgets):
        return []
    left = [*saved.in_order, *saved.by_name.values()]
    return [value for value in left if value not in (None, "", [], {}, "image", *CONTROLS)]
