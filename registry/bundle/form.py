"""The run form (`appMode`): which inputs a user sets and which outputs they get."""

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
    return {node_of(item) for part in ("inputs", "outputs") for item in objects(form.get(part))}


def node_of(item: Json) -> str:
    """The prompt key that an unchecked entry names."""
    value = item.get("nodeId")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def check_form(form: Json, prompt: Json, ids: dict[str, str], warnings: list[str]) -> Form:
    """The form with the prompt's new `ids`, less the entries that could not be set or shown."""
    inputs: dict[str, FormInput] = {}
    outputs: dict[int, FormOutput] = {}
    for item in _entries(form, "inputs", warnings):
        if checked := _input(item, prompt, ids, warnings):
            inputs.setdefault(checked.key, checked)
    for item in _entries(form, "outputs", warnings):
        if output := _output(item, ids, warnings):
            outputs.setdefault(output.node_id, output)
    from_app_mode = bool(form["importedFromFrontend"]) if "importedFromFrontend" in form else None
    return Form(inputs=list(inputs.values()), outputs=list(outputs.values()), from_app_mode=from_app_mode)


def _entries(form: Json, part: str, warnings: list[str]) -> list[Json]:
    listed = fields.sequence(form.get(part), f"the form's {part}", MAX_FORM_FIELDS)
    if len(entries := objects(listed)) < len(listed):
        warnings.append(f"An entry of the form's {part} is not an object and was dropped.")
    return entries


def _input(item: Json, prompt: Json, ids: dict[str, str], warnings: list[str]) -> FormInput | None:
    node_id, widget = node_of(item), item.get("widget")
    place, named = f"{excerpt(node_id)}.{excerpt(widget)}", item.get("label")
    if named and isinstance(named, str) and named != widget:
        place = f'"{excerpt(named)}"' if is_assigned(node_id) else f'"{excerpt(named)}" ({place})'
    if problem := _why_unsettable(prompt.get(node_id), widget):
        warnings.append(f"The form input {place} was dropped: {problem}.")
        return None
    label = fields.line(item.get("label"), f"the label of form input {place}", MAX_NAME)
    # A run starts from the prompt, so a default that differed would show one value and use another.
    value, default = prompt[node_id]["inputs"][widget], item.get("default")
    if default is not None and default != value:
        warnings.append(f"The default of form input {place} was not the prompt's value, which is used instead.")
        default = value
    choices = item.get("choices")

    def bound(key: str) -> Any:
        return item[key] if _is_finite(item.get(key)) else None

    def word(key: str, limit: int = MAX_IDENTIFIER) -> str | None:
        return fields.line(item[key], key, limit) if isinstance(item.get(key), str) else None

    def flag(key: str) -> bool | None:
        return item[key] if isinstance(item.get(key), bool) else None

    return FormInput(
        node_id=int(ids[node_id]),
        widget=str(widget),
        label=label or fields.line(widget, place, MAX_NAME),
        kind=_kind(item, get_args(InputKind), f"form input {place}", warnings),
        choices=list(filter(_is_scalar, choices[:MAX_CHOICES])) if isinstance(choices, list) else None,
        default=default,
        min=bound("min"),
        max=bound("max"),
        step=bound("step"),
        seed_behavior=word("seedBehavior"),
        control_after_generate=word("control_after_generate"),
        node_type=word("nodeType"),
        medium=as_medium(item.get("medium")),
        advanced=flag("advanced"),
        help=word("help", MAX_HELP) or None,
        required=flag("required"),
    )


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


def _output(item: Json, ids: dict[str, str], warnings: list[str]) -> FormOutput | None:
    place = f"form output {excerpt(node_id := node_of(item))}"
    if node_id not in ids:
        warnings.append(f"The {place} was dropped: the prompt has no such node.")
        return None
    kind = _kind(item, get_args(OutputKind), place, warnings)
    return FormOutput(node_id=int(ids[node_id]), kind=kind, medium=as_medium(item.get("medium")))


def _kind(item: Json, kinds: tuple[_Kind, ...], place: str, warnings: list[str]) -> _Kind:
    kind = item.get("kind") or kinds[0]
    if kind in kinds:
        return kind
    warnings.append(f'The {place} has the unknown kind "{excerpt(kind)}" and is shown as {kinds[0]}.')
    return kinds[0]


def _is_finite(value: Any) -> bool:
    return fields.is_number(value) and (isinstance(value, int) or math.isfinite(value))


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | bool) or _is_finite(value)
