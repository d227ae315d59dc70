"""These steps do to a prompt what the canvas does each time that it queues: move seeds, and expand texts."""

import math
import random
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import filelock

from ...bundle import jsonio
from ...bundle.errors import InvalidApp
from ...bundle.fields import is_number
from ...bundle.graphs.each_run import behaviour
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...client.config import config_file
from ...comfyui.definitions import node_specs
from ...comfyui.workflows import texts
from ...disk import write_file
from ..store.folder import read_json
from .values import InputTarget, bounds, find_target, is_whole, random_number

_DIRECTIONS = {"increment": 1, "decrement": -1}


def add_new_defaults(prompt: Json, object_info: Json) -> None:
    """Give each node the defaults of the inputs that it has gained since the app was made."""
    for node in prompt.values():
        while True:  # a dynamic combo's default brings further inputs
            defaults = _absent_defaults(node, object_info)
            if not defaults:
                break
            node["inputs"].update(defaults)


def _absent_defaults(node: Json, object_info: Json) -> Json:
    defaults = {}
    for spec in node_specs(object_info, node).values():
        is_absent = spec.required and spec.is_widget and spec.name not in node["inputs"]
        if is_absent and spec.default is not None:
            defaults[spec.name] = spec.default
    return defaults


def control_of(app: CheckedApp, node_id: str, widget: str) -> str | None:
    """Return an input's "control after generate". The form's counts first, since an author can edit it."""
    item = app.fields.get(f"{node_id}.{widget}")
    if item and (item.seed_behavior or item.control_after_generate):
        return item.seed_behavior or item.control_after_generate
    return behaviour(app.prompt[node_id], widget).control


def moves_each_run(app: CheckedApp, node_id: str, widget: str) -> bool:
    """Say whether an input gets a new number for each run."""
    if not is_number(app.prompt[node_id]["inputs"].get(widget)):
        return False
    return control_of(app, node_id, widget) in ("randomize", *_DIRECTIONS)


def move_numbers(app: CheckedApp, prompt: Json, given: Collection[str], object_info: Json, dry: bool) -> Json:
    """Set the random and counting numbers in `prompt`, but for the `given` keys, and return them by key."""
    moving = []
    for key, node_id, widget in _inputs(app.prompt):
        if key not in given and moves_each_run(app, node_id, widget):
            moving.append((find_target(app, key, object_info), control_of(app, node_id, widget)))
    counters = {_counter_name(target) for target, control in moving if control in _DIRECTIONS}
    run_counts = _count_runs(app.manifest.id, counters, advance=not dry)

    drawn: dict[str, float] = {}  # inputs that share a source on the canvas get one number
    moved = {}
    for target, control in moving:
        if control in _DIRECTIONS:
            value = _stepped(target, run_counts[_counter_name(target)] * _DIRECTIONS[control])
        else:
            source = behaviour(prompt[target.node_id], target.widget).shared or target.key
            value = drawn.setdefault(source, random_number(target))
        if is_whole(target):
            value = math.floor(value)
        prompt[target.node_id]["inputs"][target.widget] = value
        moved[target.key] = value
    return moved


def _stepped(target: InputTarget, steps: int) -> float:
    """Return an input's value after so many steps, within its bounds."""
    step = 1
    if target.spec and is_number(target.spec.options.get("step")):
        step = target.spec.options["step"]
    value: float = round(target.current + steps * step, 9)
    low, high = bounds(target)
    return min(max(value, low), high)


def _counter_name(target: InputTarget) -> str:
    """Return the name of an input's counter. It has the starting value, so that a new one starts again."""
    return f"{target.key} from {target.current}"


def _count_runs(app_id: str, counters: set[str], advance: bool) -> dict[str, int]:
    """Return how many earlier runs each counter has seen. The counts are kept in the config folder."""
    if not counters:
        return {}
    file = config_file("counters") / f"{app_id}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(file.with_name(".lock")):
        saved: Json = {}
        with suppress(InvalidApp):
            saved = read_json(file)
        counts = {}
        for name in counters:
            count = saved.get(name)
            counts[name] = count if isinstance(count, int) else 0
            saved[name] = counts[name] + 1
        if advance:
            write_file(file, jsonio.dumps(saved))
    return counts


def typed_text(app: CheckedApp, node_id: str, widget: str) -> str | None:
    """Return an input's text before it was expanded, unless the prompt has since been given another."""
    typed = behaviour(app.prompt[node_id], widget).text
    value = app.prompt[node_id]["inputs"][widget]
    if typed and isinstance(value, str) and texts.could_give(typed, value, widget):
        return typed
    return None


def expand_texts(
    app: CheckedApp, prompt: Json, given: Collection[str], named: dict[tuple[str, str], Any], literal: Collection[str]
) -> Json:
    """Fill in the tokens of file names and make the choices of dynamic texts in `prompt`, and return them by key.

    `named` has the values that a token can name. The inputs whose keys are in `literal` are left as they are.
    """
    now = datetime.now().astimezone()
    expanded = {}
    for key, node_id, widget in _inputs(app.prompt):
        inputs = prompt[node_id]["inputs"]
        typed = inputs[widget] if key in given else typed_text(app, node_id, widget)
        if key in literal or not isinstance(typed, str):
            continue
        if widget == texts.FILE_NAME:
            text = texts.with_tokens_filled(typed, now, lambda *name: named.get(name))
        elif behaviour(prompt[node_id], widget).dynamic:
            text = texts.with_choices_made(typed, random.choice)
        else:
            continue
        inputs[widget] = text
        expanded[key] = text
    return expanded


def _inputs(prompt: Json) -> Iterator[tuple[str, str, str]]:
    """Yield the key, the node's id and the widget of each input."""
    for node_id, node in prompt.items():
        for widget in node["inputs"]:
            yield f"{node_id}.{widget}", node_id, widget
