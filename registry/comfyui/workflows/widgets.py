"""Gives names to a saved node's `widgets_values`, which are in the order of its widgets on the canvas."""

from collections import deque
from typing import Any

from ...bundle.jsonio import Json, member
from ..definitions import Spec, class_specs

_CONTROLS = ("fixed", "increment", "decrement", "randomize", "increment-wrap")
_BLANK = {"INT": 0, "FLOAT": 0, "STRING": "", "BOOLEAN": False}


def widget_values(node: Json, node_class: Json) -> Json:
    specs, saved = class_specs(node_class), node.get("widgets_values")
    by_name = member(node, "widgets_values_named") or member(node, "widgets_values")
    in_order = deque(_without_placeholders(specs, saved) if isinstance(saved, list) and not by_name else ())
    values: Json = {}

    def take(spec: Spec) -> None:
        values[spec.name] = in_order.popleft() if in_order else by_name.get(spec.name, _default(spec))
        if spec.type == "IMAGECOMPARE":  # it only displays, and what it saves is the last run's pictures
            values[spec.name] = ["", ""]
        # The frontend's own "control after generate" widget follows a seed, and is saved with the rest.
        if _has_control(spec) and in_order and in_order[0] in _CONTROLS:
            in_order.popleft()
            if spec.type == "COMBO" and in_order:
                in_order.popleft()  # and for a combo, its filter
        for inner in spec.branch(values[spec.name]):
            if inner.is_widget:
                take(inner)

    widgets = [spec for spec in specs if spec.is_widget]
    required = [spec for spec in widgets if spec.required]
    for spec in required:
        take(spec)
    if any(spec.upload for spec in required) and in_order and in_order[0] in ("image", None):
        in_order.popleft()  # the upload button
    for spec in widgets[len(required) :]:
        take(spec)
    if (
        node.get("type") == "CustomCombo" and in_order
    ):  # its author's options are widgets that only the frontend declares
        values |= {"index": in_order.popleft()} | {f"option{n}": option for n, option in enumerate(in_order, 1)}
    return values


def _has_control(spec: Spec) -> bool:
    usual = spec.type == "INT" and spec.name.rpartition(".")[2] in ("seed", "noise_seed")
    return bool(spec.options.get("control_after_generate", usual))


def _without_placeholders(specs: list[Spec], saved: list[Any]) -> list[Any]:
    """Old frontends also saved a value for each input that is forced to be a socket."""
    slots = [spec for spec in specs if spec.is_widget or spec.options.get("forceInput")]
    is_real = [spec.is_widget for spec in slots for _ in range(1 + _has_control(spec))]
    return [value for value, real in zip(saved, is_real, strict=True) if real] if len(saved) == len(is_real) else saved


def _default(spec: Spec) -> Any:
    return spec.options.get("default", spec.choices[0] if spec.choices else _BLANK.get(spec.type))
