"""A form's defaults are the prompt's values. An author may change either."""

import copy
from dataclasses import replace
from typing import Any

from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt, is_number
from ...bundle.form import node_of
from ...bundle.graphs import each_run
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json, member, objects
from ...comfyui.workflows import texts


def set_default(node: Json, widget: str, value: Any) -> Any:
    """Returns what the prompt now holds: of a text with `{a|b}` choices, one that is fit to queue as it is."""
    noted = each_run.behaviour(node, widget)
    typed = value if noted.dynamic and isinstance(value, str) and texts.has_choices(value) else None
    node["inputs"][widget] = texts.with_choices_made(typed, lambda options: options[0]) if typed else value
    each_run.note(node, widget, replace(noted, text=typed))
    return node["inputs"][widget]


def typed_value(node: Json, widget: str) -> Any:
    """The input's value as its author typed it, with any `{a|b}` choices still open."""
    return each_run.behaviour(node, widget).text or node["inputs"][widget]


def settle_defaults(manifest: Json, prompt: Json, before: Json | None) -> tuple[Json, Json, set[str]]:
    """Makes an unchecked form and its prompt agree where an author changed one of them, and marks those inputs.

    The default wins, unless it is still as in the manifest `before`: then it was the prompt that changed.
    """
    manifest, prompt, marks = copy.deepcopy(manifest), copy.deepcopy(prompt), set()
    untouched = {_key(item): item.get("default") for item in objects(member(before, "appMode").get("inputs"))}
    for item in objects(member(manifest, "appMode").get("inputs")):
        values, widget, default = (
            member(member(prompt, node_of(item)), "inputs"),
            str(item.get("widget")),
            item.get("default"),
        )
        if default is None or widget not in values or is_link(values[widget]) or default == values[widget]:
            continue
        if untouched.get(_key(item)) == default:
            item["default"] = values[widget]
        elif values[widget] is not None and _type_of(default) != _type_of(values[widget]):
            name = excerpt(item.get("label") or _key(item))
            raise InvalidApp(f'the default of "{name}" must be {_type_of(values[widget])}, not {_type_of(default)}')
        item["default"] = set_default(prompt[node_of(item)], widget, item["default"])
        marks.add(f"{_key(item)}:default")
    return manifest, prompt, marks


def _key(item: Json) -> str:
    return f"{node_of(item)}.{item.get('widget')}"


def _type_of(value: Any) -> str:
    names = {str: "text", bool: "true or false", list: "a list", dict: "an object"}
    return "a number" if is_number(value) else names[type(value)]
