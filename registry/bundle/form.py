"""Checks the run form (`appMode`), which says which inputs a user sets and which outputs they get."""

import math
from typing import Any, TypeVar, get_args

from . import fields
from .fields import excerpt
from .graphs.prompt import is_link
from .graphs.renumber import is_assigned
from .jsonio import Json, objects
from .limits import MAX_CHOICES, MAX_FORM_FIELDS, MAX_HELP, MAX_IDENTIFIER, MAX_NAME
from .media_kinds import as_medium
from .model import Form, FormInput, FormOutput, InputKind, OutputKind

_Kind = TypeVar("_Kind")


def named_ids(form: Json) -> set[str]:
    """Return the ids of the nodes that an unchecked form names."""
    entries = objects(form.get("inputs")) + objects(form.get("outputs"))
    return {node_of(entry) for entry in entries}


def node_of(item: Json) -> str:
    """Return the prompt key that an unchecked entry names."""
    value = item.get("nodeId")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def check_form(form: Json, prompt: Json, ids: dict[str, str], warnings: list[str]) -> Form:
    """Return the form with the prompt's new `ids`, less the entries that could not be set or shown."""
    inputs: dict[str, FormInput] = {}
    outputs: dict[int, FormOutput] = {}
    for entry in _entries(form, "inputs", warnings):
        checked_input = _check_input(entry, prompt, ids, warnings)
        if checked_input:
            inputs.setdefault(checked_input.key, checked_input)
    for entry in _entries(form, "outputs", warnings):
        checked_output = _check_output(entry, ids, warnings)
        if checked_output:
            outputs.setdefault(checked_output.node_id, checked_output)
    from_app_mode = None
    if "importedFromFrontend" in form:
        from_app_mode = bool(form["importedFromFrontend"])
    return Form(inputs=list(inputs.values()), outputs=list(outputs.values()), from_app_mode=from_app_mode)


def _entries(form: Json, part: str, warnings: list[str]) -> list[Json]:
    listed = fields.sequence(form.get(part), f"the form's {part}", MAX_FORM_FIELDS)
    entries = objects(listed)
    if len(entries) < len(listed):
        warnings.append(f"An entry of the form's {part} is not an object and was dropped.")
    return entries


def _check_input(entry: Json, prompt: Json, ids: dict[str, str], warnings: list[str]) -> FormInput | None:
    node_id = node_of(entry)
    widget = entry.get("widget")
    name = _name_in_messages(entry)
    problem = _why_unsettable(prompt.get(node_id), widget)
    if problem:
        warnings.append(f"The form input {name} was dropped: {problem}.")
        return None
    label = fields.line(entry.get("label"), f"the label of form input {name}", MAX_NAME)

    # A run starts from the prompt, so a default that differed would show one value and use another.
    value = prompt[node_id]["inputs"][widget]
    default = entry.get("default")
    if default is not None and default != value:
        warnings.append(f"The default of form input {name} was not the prompt's value, which is used instead.")
        default = value

    return FormInput(
        node_id=int(ids[node_id]),
        widget=str(widget),
        label=label or fields.line(widget, name, MAX_NAME),
        kind=_check_kind(entry, get_args(InputKind), f"form input {name}", warnings),
        choices=_choices(entry),
        default=default,
        min=_number(entry, "min"),
        max=_number(entry, "max"),
        step=_number(entry, "step"),
        seed_behavior=_line(entry, "seedBehavior"),
        control_after_generate=_line(entry, "control_after_generate"),
        node_type=_line(entry, "nodeType"),
        medium=as_medium(entry.get("medium")),
        advanced=_flag(entry, "advanced"),
        help=_line(entry, "help", MAX_HELP) or None,
        required=_flag(entry, "required"),
    )


def _name_in_messages(entry: Json) -> str:
    node_id = node_of(entry)
    widget = entry.get("widget")
    label = entry.get("label")
    key = f"{excerpt(node_id)}.{excerpt(widget)}"
    if not label or not isinstance(label, str) or label == widget:
        return key
    if is_assigned(node_id):  # such a number is on no canvas
        return f'"{excerpt(label)}"'
    return f'"{excerpt(label)}" ({key})'


def _choices(entry: Json) -> list[Any] | None:
    choices = entry.get("choices")
    if not isinstance(choices, list):
        return None
    return [choice for choice in choices[:MAX_CHOICES] if isinstance(choice, str | bool) or _is_finite(choice)]


def _number(entry: Json, key: str) -> int | float | None:
    value = entry.get(key)
    return value if _is_finite(value) else None


def _line(entry: Json, key: str, limit: int = MAX_IDENTIFIER) -> str | None:
    value = entry.get(key)
    return fields.line(value, key, limit) if isinstance(value, str) else None


def _flag(entry: Json, key: str) -> bool | None:
    value = entry.get(key)
    return value if isinstance(value, bool) else None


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


def _check_output(entry: Json, ids: dict[str, str], warnings: list[str]) -> FormOutput | None:
    node_id = node_of(entry)
    name = f"form output {excerpt(node_id)}"
    if node_id not in ids:
        warnings.append(f"The {name} was dropped: the prompt has no such node.")
        return None
    kind = _check_kind(entry, get_args(OutputKind), name, warnings)
    return FormOutput(node_id=int(ids[node_id]), kind=kind, medium=as_medium(entry.get("medium")))


def _check_kind(entry: Json, kinds: tuple[_Kind, ...], name: str, warnings: list[str]) -> _Kind:
    """Return the entry's kind. The first of `kinds` stands in for a missing or an unknown one."""
    kind = entry.get("kind") or kinds[0]
    if kind in kinds:
        return kind
    warnings.append(f'The {name} has the unknown kind "{excerpt(kind)}" and is shown as {kinds[0]}.')
    return kinds[0]


def _is_finite(value: Any) -> bool:
    return fields.is_number(value) and (isinstance(value, int) or math.isfinite(value))
