"""Does to a prompt what the canvas does each time that it queues. Each step changes it, and returns what it set."""

import math
import random
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from ...bundle.fields import is_number
from ...bundle.graphs.each_run import behaviour
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...comfyui.definitions import node_specs
from ...comfyui.workflows import texts
from . import counters
from .values import bounds, find_target, is_whole, random_number

_DIRECTIONS = {"increment": 1, "decrement": -1}


def add_new_defaults(prompt: Json, object_info: Json) -> None:
    """For inputs that a node has gained since the app was made."""
    for node in prompt.values():
        while absent := [
            spec
            for spec in node_specs(object_info, node).values()
            if spec.required and spec.is_widget and spec.name not in node["inputs"] and spec.default is not None
        ]:  # a dynamic combo's default brings further inputs
            node["inputs"] |= {spec.name: spec.default for spec in absent}


def control_of(app: CheckedApp, node_id: str, widget: str) -> str | None:
    """The form's word counts first, since an author can edit it."""
    item = app.fields.get(f"{node_id}.{widget}")
    on_form = item and (item.seed_behavior or item.control_after_generate)
    return on_form or behaviour(app.prompt[node_id], widget).control


def moves(app: CheckedApp, node_id: str, widget: str) -> bool:
    """Says whether an input gets a new number for each run."""
    if not is_number(app.prompt[node_id]["inputs"].get(widget)):
        return False
    return control_of(app, node_id, widget) in ("randomize", *_DIRECTIONS)


def move_numbers(app: CheckedApp, prompt: Json, given: Collection[str], object_info: Json, dry: bool) -> Json:
    moving = [
        (find_target(app, key, object_info), control_of(app, node_id, widget))
        for key, node_id, widget in _inputs(app.prompt)
        if key not in given and moves(app, node_id, widget)
    ]
    counted = {f"{target.key} from {target.current}" for target, control in moving if control in _DIRECTIONS}
    counts = counters.count(app.manifest.id, counted, advance=not dry) if counted else {}
    drawn: dict[str, Any] = {}
    moved = {}
    for target, control in moving:
        if control == "randomize":
            shared = behaviour(prompt[target.node_id], target.widget).shared or target.key
            value = drawn.setdefault(shared, random_number(target))
        else:
            options = target.spec.options if target.spec else {}
            step = options["step"] if is_number(options.get("step")) else 1
            steps = counts[f"{target.key} from {target.current}"] * _DIRECTIONS[str(control)]
            low, high = bounds(target)
            value = min(max(round(target.current + steps * step, 9), low), high)
        value = math.floor(value) if is_whole(target) else value
        moved[target.key] = prompt[target.node_id]["inputs"][target.widget] = value
    return moved


def typed_text(app: CheckedApp, node_id: str, widget: str) -> str | None:
    """An input's text before it was expanded, unless the prompt has since been given another."""
    typed, value = behaviour(app.prompt[node_id], widget).text, app.prompt[node_id]["inputs"][widget]
    return typed if typed and isinstance(value, str) and texts.could_give(typed, value, widget) else None


def expand_texts(
    app: CheckedApp, prompt: Json, given: Collection[str], named: dict[tuple[str, str], Any], literal: Collection[str]
) -> Json:
    expanded, now = {}, datetime.now().astimezone()
    for key, node_id, widget in _inputs(app.prompt):
        inputs = prompt[node_id]["inputs"]
        typed = inputs[widget] if key in given else typed_text(app, node_id, widget)
        if key in literal or not isinstance(typed, str):
            continue
        if widget == texts.FILE_NAME:
            expanded[key] = inputs[widget] = texts.with_tokens_filled(typed, now, lambda *name: named.get(name))
        elif behaviour(prompt[node_id], widget).dynamic:
            expanded[key] = inputs[widget] = texts.with_choices_made(typed, random.choice)
    return expanded


def _inputs(prompt: Json) -> Iterator[tuple[str, str, str]]:
    return ((f"{node_id}.{name}", node_id, name) for node_id, node in prompt.items() for name in node["inputs"])
