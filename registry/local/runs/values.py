"""Checks a run's values and patches them into the prompt. ComfyUI would round or ignore a wrong one."""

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
from ...comfyui.definitions import DYNAMIC_COMBO, Spec, custom_choices, node_specs, runnable_choices
from ..packing.form import input_kind, upload_kind

_ALWAYS_WHOLE = ("steps", "width", "height", "length", "batch_size")
_EXACT = 2**53 - 1
_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Target:
    """One input of the prompt, with all that is known about it."""

    node_id: str
    widget: str
    current: Any
    kind: InputKind
    upload: str | None
    field: FormInput | None
    spec: Spec | None
    choices: list[Any] | None  # that this ComfyUI can run, if it has said

    @property
    def key(self) -> str:
        return f"{self.node_id}.{self.widget}"


def input_names(app: CheckedApp) -> dict[str, FormInput]:
    """The form's inputs, each under a name of its own: its label, numbered if it repeats."""
    inputs = app.form.inputs
    return dict(zip(distinct(item.label for item in inputs), inputs, strict=True))


def find_target(app: CheckedApp, key: str, object_info: Json) -> Target:
    node_id, widget = _locate(app, key)
    node = app.prompt[node_id]
    if is_link(current := node["inputs"][widget]):
        raise InvalidApp(f'"{excerpt(key)}" is linked to another node and cannot be set')
    field = app.fields.get(f"{node_id}.{widget}")
    spec, kind = node_specs(object_info, node).get(widget), field.kind if field else "text"
    if own := custom_choices(node, widget):
        spec, kind = Spec(widget, "COMBO", {"options": own}, required=True), "combo"
    # A form says text when it does not know, and the panel takes `strength_model` for a model.
    if kind == "text" or (kind == "model" and is_number(current)):
        kind = input_kind(node["class_type"], widget, current, spec)
        kind = "text" if kind == "color" and not (spec and spec.type == "COLOR") else kind
    said = (field and field.medium) or (kind if kind in ("image", "video") else None)
    upload = upload_kind(node["class_type"], widget, spec) or said
    return Target(node_id, widget, current, kind, upload, field, spec, runnable_choices(spec, node) if spec else None)


def check_on_form(app: CheckedApp, keys: Iterable[str]) -> None:
    """Refuses a key that names an input of the prompt which the form does not offer."""
    for key in keys:
        node_id, widget = _locate(app, key)
        if f"{node_id}.{widget}" not in app.fields:
            raise _no_such_input(app, key)


def patch(
    app: CheckedApp, values: Mapping[str, Any], object_info: Json, settled: Collection[str] = ()
) -> tuple[Json, list[Target]]:
    """A patched copy of the prompt, and the inputs that were set. A `Path` stays one until it is uploaded.

    The values under the keys in `settled` are an earlier run's, so the form's limits do not apply to them.
    """
    prompt, targets = with_paths(copy.deepcopy(app.prompt), app.workflow), dict[tuple[str, str], Target]()
    patched = replace(app, prompt=prompt)
    for key, value in sorted(values.items(), key=lambda item: _depth(app, item[0])):
        target = find_target(patched, key, object_info)
        if not target.spec and target.widget in node_specs(object_info, app.prompt[target.node_id]):
            if key in settled:
                continue
            raise InvalidApp(f'"{excerpt(key)}" does not go with the choice that is given for its node')
        if key in settled:
            target = replace(target, field=None)
        if targets.setdefault((target.node_id, target.widget), target) is not target:
            raise InvalidApp(f'"{excerpt(key)}" names an input that is already given under another name')
        try:
            prompt[target.node_id]["inputs"][target.widget] = _checked(target, value)
        except ValueError as problem:
            raise InvalidApp(f'"{excerpt(key)}" must be {problem}, not "{excerpt(value)}"') from None
        if own := custom_choices(node := prompt[target.node_id], target.widget):
            node["inputs"]["index"] = own.index(node["inputs"][target.widget])
        if target.spec and target.spec.type == DYNAMIC_COMBO and node["inputs"][target.widget] != target.current:
            _fit_branch(node, target.spec)
    return prompt, list(targets.values())


def check_required(
    app: CheckedApp, prompt: Json, given: Collection[str], object_info: Json, exempt: Collection[str]
) -> None:
    """`prompt` is patched, and `given` has the keys that were set. One that is absent from `prompt` is set later."""
    for name, item in input_names(app).items():
        node = prompt[item.node]
        if not item.required or item.key in exempt or item.widget not in node["inputs"]:
            continue
        if item.widget in node_specs(object_info, app.prompt[item.node]).keys() - node_specs(object_info, node).keys():
            continue  # it does not go with the choice that is given for its node
        if item.key not in given or not str(node["inputs"][item.widget]).strip():
            advice = f" ({excerpt(item.help, 300)})" if item.help else ""
            raise InvalidApp(f'"{excerpt(name)}" is required: give it a value{advice}')


def _depth(app: CheckedApp, key: str) -> int:
    """A dynamic combo is set before the inputs that it brings, whose names begin with its own."""
    try:
        return _locate(app, key)[1].count(".")
    except InvalidApp:
        return key.count(".") - 1


def _fit_branch(node: Json, combo: Spec) -> None:
    """The inputs of a dynamic combo's new choice keep their values where those fit."""
    for spec in combo.branch(node["inputs"][combo.name]):
        if spec.is_widget and not (spec.name in node["inputs"] and spec.takes(node["inputs"][spec.name])):
            node["inputs"][spec.name] = spec.default
        if spec.type == DYNAMIC_COMBO:
            _fit_branch(node, spec)


def _locate(app: CheckedApp, key: str) -> tuple[str, str]:
    node_id, _, widget = key.partition(".")
    if node_id in app.prompt and widget in app.prompt[node_id]["inputs"]:
        return node_id, widget
    named = input_names(app)
    for matches in (
        [item for name, item in named.items() if name == key],
        [item for name, item in named.items() if caseless(name) == caseless(key)],
        [item for item in named.values() if item.widget == key],
        [item for name, item in named.items() if caseless(name) == caseless(key.replace("_", " "))],
    ):
        if len(matches) == 1:
            return matches[0].node, matches[0].widget
    raise _no_such_input(app, key)


def _no_such_input(app: CheckedApp, key: str) -> InvalidApp:
    known = ", ".join(f"{name} ({item.key})" for name, item in input_names(app).items())
    return InvalidApp(f'the app has no input "{excerpt(key)}": its form has {known or "no inputs"}')


def _checked(target: Target, value: Any) -> Any:
    """Raises ValueError with what the value should have been. Text is read as the type that is wanted."""
    if isinstance(value, Path) and target.upload:
        return value
    if target.kind in ("number", "seed") or (target.kind == "color" and is_number(target.current)):
        return _number(target, value)
    if target.kind == "toggle":
        if (flag := value if isinstance(value, bool) else _FLAGS.get(str(value).lower())) is None:
            raise ValueError("true or false")
        return flag
    if isinstance(target.current, dict):
        return _structure(target, value)
    if target.kind == "combo" and (choices := _choices(target)):
        by_text = {str(choice): choice for choice in choices}
        if str(value) not in by_text:
            raise ValueError(f"one of {excerpt(', '.join(by_text), 600)}")
        return by_text[str(value)]
    if target.kind == "combo" and is_number(target.current):
        return _number(target, value)
    if not isinstance(value, str):
        raise ValueError("text")
    if target.kind == "color" and not re.fullmatch(r"#(?:[0-9a-fA-F]{3,4}){1,2}", value):
        raise ValueError("a colour such as #ff8800")
    return value


def _choices(target: Target) -> list[Any] | None:
    """The ComfyUI's own if known. The form's may be another machine's, or cut."""
    listed = (target.field and target.field.choices) or []
    return target.choices or (listed if len(listed) < MAX_CHOICES else None)


def bounds(target: Target) -> tuple[float, float]:
    limits: list[Json] = [
        {"min": target.field.min, "max": target.field.max} if target.field else {},
        target.spec.options if target.spec else {},
        {"min": 0, "max": 2**64 - 1} if target.kind == "seed" and not target.spec else {},
    ]
    lows = [limit["min"] for limit in limits if is_number(limit.get("min"))]
    highs = [limit["max"] for limit in limits if is_number(limit.get("max"))]
    return max(lows, default=-math.inf), min(highs, default=math.inf)


def random_number(target: Target) -> float:
    """Within what JavaScript holds exactly, so that it can be typed into a canvas again."""
    low, high = bounds(target)
    low = max(low, 0 if target.kind == "seed" or low == -math.inf else -_EXACT)
    high = max(low, min(high, _EXACT))
    if is_whole(target) or (not target.spec and isinstance(target.current, int)):
        return random.randint(math.ceil(low), math.ceil(high))
    return random.uniform(low, high)


def _number(target: Target, value: Any) -> int | float:
    if value == "random" and target.kind == "seed":
        return int(random_number(target))
    (low, high), whole, number = bounds(target), is_whole(target), _read_number(value)
    if number is None or (whole and number % 1):
        raise ValueError("a whole number" if whole else "a number")
    if not low <= number <= high:
        raise ValueError(f"at least {low}" if number < low else f"at most {high}")
    return int(number) if whole else number


def is_whole(target: Target) -> bool:
    if target.spec:
        return target.spec.type == "INT"
    step = target.field.step if target.field else None
    return target.kind in ("seed", "color") or target.widget in _ALWAYS_WHOLE or step == 1


def _read_number(value: Any) -> int | float | None:
    if isinstance(value, str):
        text = value.strip()
        if re.fullmatch(r"#[0-9a-fA-F]{6}", text):  # some nodes take a colour as one number
            return int(text[1:], 16)
        if not re.fullmatch(r"[+-]?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE][+-]?[0-9]{1,2})?", text):
            return None
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return value if is_number(value) and (isinstance(value, int) or math.isfinite(value)) else None


def _structure(target: Target, value: Any) -> Json:
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        parsed = None
    if isinstance(parsed, list) and "__value__" in target.current:
        return {"__value__": parsed}
    if not isinstance(parsed, dict):
        raise ValueError("a JSON list" if "__value__" in target.current else "a JSON object")
    return parsed
