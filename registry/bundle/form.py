"""The run form (`appMode`): which inputs a user sets and which outputs they get."""

import math
from typing import Any

from . import fields
from .fields import excerpt
from .jsonio import Json, objects
from .limits import MAX_CHOICES, MAX_FORM_FIELDS, MAX_IDENTIFIER, MAX_NAME
from .prompt import is_link

INPUT_KINDS = ("text", "number", "combo", "toggle", "image", "video", "model", "seed", "color")
OUTPUT_KINDS = ("images", "video", "text")


def named_ids(form: Json) -> set[str]:
    return {_node_id(item) for part in ("inputs", "outputs") for item in objects(form.get(part))}


def check_form(form: Json, prompt: Json, ids: dict[str, str], warnings: list[str]) -> Json:
    """The form with the prompt's new `ids`, less the entries that could not be set or shown."""
    checked: Json = {}
    for part, check in (("inputs", _input), ("outputs", _output)):
        entries: dict[tuple[int, str | None], Json] = {}
        for item in fields.sequence(form.get(part), f"the form's {part}", MAX_FORM_FIELDS):
            if not isinstance(item, dict):
                warnings.append(f"An entry of the form's {part} is not an object and was dropped.")
            elif entry := check(item, prompt, warnings):
                node_id = int(ids[_node_id(item)])
                entries.setdefault((node_id, entry.get("widget")), {"nodeId": node_id, **entry})
        checked[part] = list(entries.values())
    if "importedFromFrontend" in form:
        checked["importedFromFrontend"] = bool(form["importedFromFrontend"])
    return checked


def _node_id(item: Json) -> str:
    value = item.get("nodeId")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _input(item: Json, prompt: Json, warnings: list[str]) -> Json | None:
    node_id, widget = _node_id(item), item.get("widget")
    place = f"{excerpt(node_id)}.{excerpt(widget)}"
    if problem := _why_unsettable(prompt.get(node_id), widget):
        warnings.append(f"The form input {place} was dropped: {problem}.")
        return None
    label = fields.line(item.get("label"), f"the label of form input {place}", MAX_NAME)
    entry = {
        "widget": widget,
        "label": label or fields.line(widget, place, MAX_NAME),
        "kind": _kind(item, INPUT_KINDS, f"form input {place}", warnings),
    }
    if isinstance(item.get("choices"), list):
        entry["choices"] = [choice for choice in item["choices"][:MAX_CHOICES] if _is_scalar(choice)]
    if "default" in item and item["default"] is not None:
        entry["default"] = item["default"]
    entry |= {key: item[key] for key in ("min", "max", "step") if _is_finite(item.get(key))}
    for key in ("seedBehavior", "control_after_generate", "nodeType"):
        if isinstance(item.get(key), str):
            entry[key] = fields.line(item[key], key, MAX_IDENTIFIER)
    return entry


def _why_unsettable(node: Json | None, widget: Any) -> str | None:
    if node is None:
        return "the prompt has no such node"
    if not isinstance(widget, str) or widget not in node["inputs"]:
        return "its node has no such input in the prompt"
    if is_link(node["inputs"][widget]):
        return "it is linked to another node"
    if not widget or widget != fields.one_line(widget):
        return "its name is not plain text"
    return None


def _output(item: Json, prompt: Json, warnings: list[str]) -> Json | None:
    node_id = _node_id(item)
    if node_id not in prompt:
        warnings.append(f"The form output {excerpt(node_id)} was dropped: the prompt has no such node.")
        return None
    return {"kind": _kind(item, OUTPUT_KINDS, f"form output {excerpt(node_id)}", warnings)}


def _kind(item: Json, kinds: tuple[str, ...], place: str, warnings: list[str]) -> str:
    kind = item.get("kind") or kinds[0]
    if kind in kinds:
        return str(kind)
    warnings.append(f'The {place} has the unknown kind "{excerpt(kind)}" and is shown as {kinds[0]}.')
    return kinds[0]


def _is_finite(value: Any) -> bool:
    return fields.is_number(value) and (isinstance(value, int) or math.isfinite(value))


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | bool) or _is_finite(value)
