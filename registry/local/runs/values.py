"""A run's values are checked here and patched into the prompt. ComfyUI would round or ignore a wrong one."""

import copy
import json
import math
import random
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...bundle.errors import InvalidApp
from ...bundle.fields import caseless, distinct, excerpt, is_number
from ...bundle.graphs.node_names import with_paths
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_CHOICES
from ...bundle.model import CheckedApp, FormInput, InputKind
from ...comfyui.definitions import DYNAMIC_COMBO, InputSpec, custom_choices, node_specs, runnable_choices, upload_kind
from ..packing.form import input_kind

_ALWAYS_WHOLE = ("steps", "width", "height", "length", "batch_size")
_MAX_SAFE_INTEGER = 2**53 - 1  # JavaScript's
_MAX_SEED = 2**64 - 1
_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_COLOUR = re.compile(r"#(?:[0-9a-fA-F]{3,4}){1,2}")
_COLOUR_AS_NUMBER = re.compile(r"#[0-9a-fA-F]{6}")
_NUMBER = re.compile(r"[+-]?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE][+-]?[0-9]{1,2})?")


@dataclass(frozen=True)
class InputTarget:
    """An InputTarget is one input of the prompt, with all that the form and ComfyUI say about it."""

    node_id: str
    widget: str
    current: Any
    kind: InputKind
    upload: str | None  # the kind of file that it takes, if it takes one
    field: FormInput | None
    spec: InputSpec | None
    choices: list[Any] | None  # that this ComfyUI can run, if it has said

    @property
    def key(self) -> str:
        return f"{self.node_id}.{self.widget}"


def input_names(app: CheckedApp) -> dict[str, FormInput]:
    """Return the form's inputs, each under a name of its own: its label, numbered if it repeats."""
    names = distinct(item.label for item in app.form.inputs)
    return dict(zip(names, app.form.inputs, strict=True))


def label_of(app: CheckedApp, key: str) -> str:
    """Return the name by which a user knows an input, which is its key if it is not on the form."""
    for name, item in input_names(app).items():
        if item.key == key:
            return name
    return key


def find_target(app: CheckedApp, key: str, object_info: Json) -> InputTarget:
    """Return the input that a key names, as `<nodeId>.<widget>`, by its label or by its widget."""
    node_id, widget = _locate(app, key)
    node = app.prompt[node_id]
    current = node["inputs"][widget]
    if is_link(current):
        raise InvalidApp(f'"{excerpt(key)}" is linked to another node and cannot be set')
    field = app.fields.get(f"{node_id}.{widget}")
    spec = node_specs(object_info, node).get(widget)
    authors_choices = custom_choices(node, widget)
    kind: InputKind
    if authors_choices:
        spec = InputSpec(widget, "COMBO", {"options": authors_choices}, required=True)
        kind = "combo"
    else:
        kind = _kind_of(node, widget, field, spec)
    upload = upload_kind(node["class_type"], widget, spec) or _upload_by_form(field, kind)
    choices = runnable_choices(spec, node) if spec else None
    return InputTarget(node_id, widget, current, kind, upload, field, spec, choices)


def _kind_of(node: Json, widget: str, field: FormInput | None, spec: InputSpec | None) -> InputKind:
    current = node["inputs"][widget]
    # A form says text when it does not know, and the panel takes `strength_model` for a model.
    if field and field.kind != "text":
        is_mistaken = field.kind == "model" and is_number(current)
        if not is_mistaken:
            return field.kind
    kind = input_kind(node["class_type"], widget, current, spec)
    is_defined_as_colour = spec is not None and spec.type == "COLOR"
    if kind == "color" and not is_defined_as_colour:
        return "text"
    return kind


def _upload_by_form(field: FormInput | None, kind: InputKind) -> str | None:
    if field and field.medium:
        return field.medium
    if kind in ("image", "video"):
        return kind
    return None


def _locate(app: CheckedApp, key: str) -> tuple[str, str]:
    """Return the node's id and the widget that a key names, by the first reading of it that fits one input."""
    node_id, _, widget = key.partition(".")
    if node_id in app.prompt and widget in app.prompt[node_id]["inputs"]:
        return node_id, widget
    inputs = input_names(app)
    by_name = [item for name, item in inputs.items() if name == key]
    by_name_in_any_case = [item for name, item in inputs.items() if caseless(name) == caseless(key)]
    by_widget = [item for item in inputs.values() if item.widget == key]
    by_name_with_spaces = [item for name, item in inputs.items() if caseless(name) == caseless(key.replace("_", " "))]
    for matches in (by_name, by_name_in_any_case, by_widget, by_name_with_spaces):
        if len(matches) == 1:
            return matches[0].node, matches[0].widget
    raise _no_such_input(app, key)


def _no_such_input(app: CheckedApp, key: str) -> InvalidApp:
    known = ", ".join(f"{name} ({item.key})" for name, item in input_names(app).items())
    return InvalidApp(f'the app has no input "{excerpt(key)}": its form has {known or "no inputs"}')


def check_on_form(app: CheckedApp, keys: Iterable[str]) -> None:
    """Refuse a key that names an input of the prompt which the form does not offer."""
    for key in keys:
        node_id, widget = _locate(app, key)
        if f"{node_id}.{widget}" not in app.fields:
            raise _no_such_input(app, key)


def patch(
    app: CheckedApp, values: Mapping[str, Any], object_info: Json, settled: Collection[str] = ()
) -> tuple[Json, list[InputTarget]]:
    """Return a patched copy of the prompt, and the inputs that were set. A file stays one until it is uploaded.

    The values under the keys in `settled` are an earlier run's, so the form's limits do not apply to them.
    """
    prompt = with_paths(copy.deepcopy(app.prompt), app.workflow)
    patched_app = replace(app, prompt=prompt)
    targets: dict[str, InputTarget] = {}
    # A dynamic combo is set before the inputs that it brings.
    for key in sorted(values, key=lambda key: _nesting_depth(app, key)):
        target = find_target(patched_app, key, object_info)
        is_of_another_choice = not target.spec and target.widget in node_specs(object_info, app.prompt[target.node_id])
        if is_of_another_choice:
            if key in settled:
                continue
            raise InvalidApp(f'"{excerpt(key)}" does not go with the choice that is given for its node')
        if key in settled:
            target = replace(target, field=None)
        if target.key in targets:
            raise InvalidApp(f'"{excerpt(key)}" names an input that is already given under another name')
        targets[target.key] = target
        try:
            value = _parse_value(target, values[key])
        except ValueError as expected:
            raise InvalidApp(f'"{excerpt(key)}" must be {expected}, not "{excerpt(values[key])}"') from None
        _set_value(prompt[target.node_id], target, value)
    return prompt, list(targets.values())


def _nesting_depth(app: CheckedApp, key: str) -> int:
    """Return under how many dynamic combos an input lies. Its name begins with theirs."""
    try:
        _, widget = _locate(app, key)
    except InvalidApp:
        return key.count(".") - 1
    return widget.count(".")


def _set_value(node: Json, target: InputTarget, value: Any) -> None:
    """Set an input, and those of its node's other inputs that follow from it."""
    node["inputs"][target.widget] = value
    authors_choices = custom_choices(node, target.widget)
    if authors_choices:
        node["inputs"]["index"] = authors_choices.index(value)
    if target.spec and target.spec.type == DYNAMIC_COMBO and value != target.current:
        _fit_branch(node, target.spec)


def _fit_branch(node: Json, combo: InputSpec) -> None:
    """Give a node the inputs of a dynamic combo's new choice. They keep their values where those fit."""
    inputs = node["inputs"]
    for spec in combo.branch(inputs[combo.name]):
        if spec.is_widget:
            has_fitting_value = spec.name in inputs and spec.takes(inputs[spec.name])
            if not has_fitting_value:
                inputs[spec.name] = spec.default
        if spec.type == DYNAMIC_COMBO:
            _fit_branch(node, spec)


def check_required(
    app: CheckedApp, prompt: Json, given: Collection[str], object_info: Json, exempt: Collection[str]
) -> None:
    """Refuse a run that gives no value for a required input.

    `prompt` is patched, and `given` has the keys that were set. An input that is absent from `prompt` is set later.
    """
    for name, item in input_names(app).items():
        node = prompt[item.node]
        if not item.required or item.key in exempt or item.widget not in node["inputs"]:
            continue
        original_specs = node_specs(object_info, app.prompt[item.node])
        is_of_another_choice = item.widget in original_specs and item.widget not in node_specs(object_info, node)
        if is_of_another_choice:
            continue
        is_blank = not str(node["inputs"][item.widget]).strip()
        if item.key not in given or is_blank:
            advice = f" ({excerpt(item.help, 300)})" if item.help else ""
            raise InvalidApp(f'"{excerpt(name)}" is required: give it a value{advice}')


def bounds(target: InputTarget) -> tuple[float, float]:
    """Return the least and the greatest number that both the form and the node allow."""
    limits: list[tuple[Any, Any]] = []
    if target.field:
        limits.append((target.field.min, target.field.max))
    if target.spec:
        limits.append((target.spec.options.get("min"), target.spec.options.get("max")))
    elif target.kind == "seed":
        limits.append((0, _MAX_SEED))
    lows = [low for low, _ in limits if is_number(low)]
    highs = [high for _, high in limits if is_number(high)]
    return max(lows, default=-math.inf), min(highs, default=math.inf)


def is_whole(target: InputTarget) -> bool:
    """Say whether an input takes only whole numbers."""
    if target.spec:
        return target.spec.type == "INT"
    if target.field and target.field.step == 1:
        return True
    return target.kind in ("seed", "color") or target.widget in _ALWAYS_WHOLE


def random_number(target: InputTarget) -> float:
    """Draw a number for an input, within what JavaScript holds exactly, so that it can be typed into a canvas again."""
    low, high = bounds(target)
    if target.kind == "seed" or low == -math.inf:
        low = max(low, 0)
    low = max(low, -_MAX_SAFE_INTEGER)
    high = max(low, min(high, _MAX_SAFE_INTEGER))
    looks_whole = not target.spec and isinstance(target.current, int)
    if is_whole(target) or looks_whole:
        return random.randint(math.ceil(low), math.ceil(high))
    return random.uniform(low, high)


def _parse_value(target: InputTarget, value: Any) -> Any:
    """Return a value as the type that its input takes, or raise ValueError with what it should have been."""
    if isinstance(value, Path | bytes) and target.upload:
        return value
    if target.kind in ("number", "seed") or (target.kind == "color" and is_number(target.current)):
        return _parse_number(target, value)
    if target.kind == "toggle":
        return _parse_flag(value)
    if isinstance(target.current, dict):
        return _parse_structure(target, value)
    if target.kind == "combo":
        choices = _known_choices(target)
        if choices:
            return _parse_choice(choices, value)
        if is_number(target.current):
            return _parse_number(target, value)
    if not isinstance(value, str):
        raise ValueError("text")
    if target.kind == "color" and not _COLOUR.fullmatch(value):
        raise ValueError("a colour such as #ff8800")
    return value


def _parse_flag(value: Any) -> bool:
    flag = _FLAGS.get(str(value).lower())
    if flag is None:
        raise ValueError("true or false")
    return flag


def _known_choices(target: InputTarget) -> list[Any] | None:
    """Return ComfyUI's own choices if it has said. The form's may be another machine's, or cut short."""
    if target.choices:
        return target.choices
    if target.field and target.field.choices and len(target.field.choices) < MAX_CHOICES:
        return target.field.choices
    return None


def _parse_choice(choices: list[Any], value: Any) -> Any:
    by_text = {str(choice): choice for choice in choices}
    if str(value) not in by_text:
        raise ValueError(f"one of {excerpt(', '.join(by_text), 600)}")
    return by_text[str(value)]


def _parse_number(target: InputTarget, value: Any) -> int | float:
    if value == "random" and target.kind == "seed":
        return int(random_number(target))
    number = _read_number(value)
    if is_whole(target) and (number is None or number % 1):
        raise ValueError("a whole number")
    if number is None:
        raise ValueError("a number")
    low, high = bounds(target)
    if number < low:
        raise ValueError(f"at least {low}")
    if number > high:
        raise ValueError(f"at most {high}")
    return int(number) if is_whole(target) else number


def _read_number(value: Any) -> int | float | None:
    """Return the finite number that a value is or spells, or None."""
    if not isinstance(value, str):
        is_finite = is_number(value) and (isinstance(value, int) or math.isfinite(value))
        return value if is_finite else None
    text = value.strip()
    if _COLOUR_AS_NUMBER.fullmatch(text):  # some nodes take a colour as one number
        return int(text[1:], 16)
    if not _NUMBER.fullmatch(text):
        return None
    if text.lstrip("+-").isdigit():
        return int(text)
    return float(text)


def _parse_structure(target: InputTarget, value: Any) -> Json:
    """Return an object, or a list as ComfyUI wraps one so that it is not taken for a link."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            value = None
    if isinstance(value, dict):
        return value
    takes_list = "__value__" in target.current
    if not takes_list:
        raise ValueError("a JSON object")
    if not isinstance(value, list):
        raise ValueError("a JSON list")
    return {"__value__": value}
