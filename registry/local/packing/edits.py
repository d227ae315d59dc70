"""Finds what an author set by hand, as the marks of a manifest's `edited`.

A mark is `name`, `description`, `thumbnail`, `deps`, `order` or `outputs`; or an input's key with `:added`,
`:removed`, or the attribute that was set, as in `6.text:label`.
"""

import copy
from typing import Any

from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt, is_number
from ...bundle.form import node_of
from ...bundle.graphs.each_run import forget_text
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json, member, objects
from ...bundle.model import CheckedApp, Form, FormInput, Manifest
from ...bundle.needs.deps import fill_deps
from ...comfyui.workflows import notes
from .form import make_form

ATTRIBUTES = ("label", "kind", "choices", "default", "min", "max", "step", "seed_behavior", "control_after_generate")


def between(before: Manifest, after: Manifest) -> set[str]:
    changed = {name for name in ("name", "description", "deps") if getattr(before, name) != getattr(after, name)}
    return changed | between_forms(before.form, after.form)


def between_forms(before: Form, after: Form) -> set[str]:
    old, new = ({item.key: item for item in form.inputs} for form in (before, after))
    marks = {f"{key}:added" for key in new.keys() - old.keys()} | {f"{key}:removed" for key in old.keys() - new.keys()}
    for key in old.keys() & new.keys():
        marks |= {f"{key}:{name}" for name in ATTRIBUTES if getattr(old[key], name) != getattr(new[key], name)}
    if list(new) != [*(key for key in old if key in new), *(key for key in new if key not in old)]:
        marks.add("order")
    return marks | ({"outputs"} if before.outputs != after.outputs else set())


def recorded_or_guessed(app: CheckedApp, object_info: Json) -> set[str]:
    """For an app without a record, such as the panel's: whatever packing its graphs would not have given."""
    manifest = app.manifest
    if manifest.edited is not None:
        return set(manifest.edited)
    try:
        form = make_form(app.prompt, app.workflow, object_info, [])
    except InvalidApp:  # its workflow cannot be unfolded, so none of the form is known to come from there
        form = Form()
    # Without ComfyUI's definitions, a form has no choices or bounds, and its kinds fall back to text.
    made, own = {item.key: item for item in form.inputs}, manifest.form
    completed = [_completed(item, made.get(item.key)) for item in own.inputs]
    packed = {
        "name": notes.title(app.workflow),
        "description": manifest.description and notes.description(app.workflow),
        "deps": fill_deps({}, app.prompt, app.workflow),
    }
    changed = {name for name, value in packed.items() if getattr(manifest, name) != value}
    return changed | between_forms(form, own.model_copy(update={"inputs": completed}))


def _completed(item: FormInput, made: FormInput | None) -> FormInput:
    unset = [name for name in ATTRIBUTES if getattr(item, name) is None or (name, item.kind) == ("kind", "text")]
    return item.model_copy(update={name: getattr(made, name) for name in unset}) if made else item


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
        elif values[widget] is None or _type_of(default) == _type_of(values[widget]):
            values[widget] = default
        else:
            name = excerpt(item.get("label") or _key(item))
            raise InvalidApp(f'the default of "{name}" must be {_type_of(values[widget])}, not {_type_of(default)}')
        forget_text(prompt[node_of(item)], widget)
        marks.add(f"{_key(item)}:default")
    return manifest, prompt, marks


def _key(item: Json) -> str:
    return f"{node_of(item)}.{item.get('widget')}"


def _type_of(value: Any) -> str:
    names = {str: "text", bool: "true or false", list: "a list", dict: "an object"}
    return "a number" if is_number(value) else names[type(value)]
