"""Keeps a form's defaults and its prompt's values the same. An author may change either."""

import copy
from dataclasses import dataclass, replace
from typing import Any

from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt, is_number
from ...bundle.form import node_of
from ...bundle.graphs.each_run import behaviour, set_behaviour
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json, member, objects
from ...comfyui.workflows import texts

_TYPES_IN_WORDS = {str: "text", bool: "true or false", list: "a list", dict: "an object"}


@dataclass(frozen=True)
class SettledDefaults:
    manifest: Json
    prompt: Json
    marks: set[str]  # for the inputs whose default or value was changed


def set_default(node: Json, widget: str, value: Any) -> Any:
    """Set an input's value, and return what the prompt now holds.

    Of a text with `{a|b}` choices it holds the first, so that it is fit to queue as it is.
    """
    recorded = behaviour(node, widget)
    typed_text = None
    if recorded.dynamic and isinstance(value, str) and texts.has_choices(value):
        typed_text = value
        value = with_first_choices(value)
    node["inputs"][widget] = value
    set_behaviour(node, widget, replace(recorded, text=typed_text))
    return value


def with_first_choices(text: str) -> str:
    return texts.with_choices_made(text, lambda options: options[0])


def typed_value(node: Json, widget: str) -> Any:
    """Return the input's value as its author typed it, with any `{a|b}` choices still open."""
    return behaviour(node, widget).text or node["inputs"][widget]


def settle_defaults(manifest: Json, prompt: Json, before: Json | None) -> SettledDefaults:
    """Make an unchecked form and its prompt agree where an author changed one of them.

    The default wins, unless it is still as in the manifest `before`: then it was the prompt that changed.
    """
    settled = SettledDefaults(copy.deepcopy(manifest), copy.deepcopy(prompt), set())
    earlier_defaults = {_key(entry): entry.get("default") for entry in _inputs(before)}
    for entry in _inputs(settled.manifest):
        node = member(settled.prompt, node_of(entry))
        widget = str(entry.get("widget"))
        default = entry.get("default")
        if default is None or widget not in member(node, "inputs"):
            continue
        value = node["inputs"][widget]
        if is_link(value) or default == value:
            continue
        if earlier_defaults.get(_key(entry)) == default:
            default = value
        elif value is not None and _type_in_words(default) != _type_in_words(value):
            name = excerpt(entry.get("label") or _key(entry))
            raise InvalidApp(f'the default of "{name}" must be {_type_in_words(value)}, not {_type_in_words(default)}')
        entry["default"] = set_default(node, widget, default)
        settled.marks.add(f"{_key(entry)}:default")
    return settled


def _inputs(manifest: Json | None) -> list[Json]:
    return objects(member(manifest, "appMode").get("inputs"))


def _key(entry: Json) -> str:
    return f"{node_of(entry)}.{entry.get('widget')}"


def _type_in_words(value: Any) -> str:
    return "a number" if is_number(value) else _TYPES_IN_WORDS[type(value)]
