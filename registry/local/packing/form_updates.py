"""Carries what an author did to a form over to the form of a newer source."""

import copy
from dataclasses import dataclass
from typing import Any

from ...bundle.fields import excerpt
from ...bundle.graphs.each_run import behaviour
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json, member
from ...bundle.model import CheckedApp, Form, FormInput, FormOutput
from ..store.defaults import set_default, typed_value
from ..store.state import EditedInput, FormMemory
from . import edits
from .form import is_saver, output_of


@dataclass(frozen=True)
class MergedForm:
    """This is the new form, the prompt with its edited defaults, and the marks that still apply."""

    form: Form
    prompt: Json
    marks: set[str]
    memory: FormMemory
    warnings: list[str]


def merge_form(earlier: CheckedApp, marks: set[str], memory: FormMemory, app: CheckedApp) -> MergedForm:
    """`marks` and `memory` are those of `earlier`, and `app` has a form that was just made of the new source."""
    old = earlier.manifest.form
    made = app.manifest.form
    prompt = copy.deepcopy(app.prompt)
    generated = {item.key: item for item in made.inputs}
    if old.from_app_mode and not made.from_app_mode:  # what its author chose outweighs our guesses
        marks = marks | {mark for mark in edits.between_forms(made, old) if mark.endswith((":added", ":removed"))}

    kept: dict[str, FormInput] = {}
    applying = {mark for mark in marks if mark == "order" or mark.endswith(":removed")}
    remembered = FormMemory()
    warnings = []
    for edited in _edited_inputs(earlier, marks, memory):
        item = edited.field
        if not _is_in(prompt, edited):
            if edited.changes or "order" in marks:
                remembered.absent.append(edited)
            if item.key in earlier.fields:
                label = excerpt(item.label)
                warnings.append(f'The form input "{label}" was dropped: its input is gone from the source.')
            continue
        # A guess that users may have come to set stays, though the rules would not make it again.
        was_guessed = not old.from_app_mode and not made.from_app_mode
        if item.key not in generated and not edited.changes and not was_guessed:
            continue
        if "default" in edited.changes:
            remembered.workflow_values[item.key] = typed_value(prompt[item.node], item.widget)
            warnings += _override_default(prompt[item.node], edited)
        kept[item.key] = _with_changes(generated.get(item.key, item), edited, prompt)
        applying |= {f"{item.key}:{change}" for change in edited.changes}

    fresh = {key: item for key, item in generated.items() if f"{key}:removed" not in marks}
    inputs = {**kept, **fresh, **kept} if "order" in marks else {**fresh, **kept}
    outputs, output_marks = _merge_outputs(earlier, marks, app)
    if "outputs" in marks and any(item.node not in prompt for item in old.outputs):
        warnings.append("An output of the form was dropped: the new source has no such node.")
    applying = {mark for mark in applying if not _is_of_a_node(mark)} | output_marks
    form = made.model_copy(update={"inputs": list(inputs.values()), "outputs": outputs})
    return MergedForm(form, prompt, applying, remembered, warnings)


def _edited_inputs(earlier: CheckedApp, marks: set[str], memory: FormMemory) -> list[EditedInput]:
    """Return the earlier form's inputs, with those that were absent from its source back in their places."""
    found = []
    for item in earlier.manifest.form.inputs:
        node = earlier.prompt[item.node]
        changes = [change for change in (*edits.ATTRIBUTES, "added") if f"{item.key}:{change}" in marks]
        found.append(
            EditedInput(
                field=item.model_copy(update={"default": earlier.value_of(item)}),
                class_type=node["class_type"],
                changes=changes,
                typed_text=behaviour(node, item.widget).text,
            )
        )
    for absent in memory.absent:
        if absent.field.key not in earlier.fields:
            found.insert(absent.position, absent)
    return [edited.model_copy(update={"position": position}) for position, edited in enumerate(found)]


def _is_in(prompt: Json, edited: EditedInput) -> bool:
    node = member(prompt, edited.field.node)
    if node.get("class_type") != edited.class_type:
        return False
    return edited.field.widget in node["inputs"] and not is_link(node["inputs"][edited.field.widget])


def _override_default(node: Json, edited: EditedInput) -> list[str]:
    """Set the author's default in the node. Return a warning if that hides another value."""
    widget = edited.field.widget
    in_workflow = typed_value(node, widget)
    default: Any = edited.field.default
    if edited.typed_text and behaviour(node, widget).dynamic:
        default = edited.typed_text
    set_default(node, widget, default)
    if default == in_workflow:
        return []
    return [
        f'The default of "{excerpt(edited.field.label)}" stays "{excerpt(default)}", as you set it, '
        f'though the workflow has "{excerpt(in_workflow)}".'
    ]


def _with_changes(generated: FormInput, edited: EditedInput, prompt: Json) -> FormInput:
    item = edited.field
    base = item if "added" in edited.changes else generated
    changed = {name: getattr(item, name) for name in edits.ATTRIBUTES if name in edited.changes}
    return base.model_copy(update=changed | {"default": prompt[item.node]["inputs"][item.widget]})


def _merge_outputs(earlier: CheckedApp, marks: set[str], app: CheckedApp) -> tuple[list[FormOutput], set[str]]:
    """Return the outputs that count, with their marks.

    Beside `outputs`, a mark such as `9:added` or `9:removed` keeps a choice while its node is bypassed.
    """
    old = {item.node: item for item in earlier.manifest.form.outputs}
    made = {item.node: item for item in app.manifest.form.outputs}
    output_marks = {mark for mark in marks if _is_of_a_node(mark)}
    added = edits.keys_marked(output_marks, "added")
    removed = edits.keys_marked(output_marks, "removed")
    is_edited = "outputs" in marks and bool(old)
    if "outputs" in marks and not old:  # a form that names none shows every output
        return [], {"outputs"}
    if old:
        removed |= {key for key, node in earlier.prompt.items() if is_saver(node["class_type"]) and key not in old}
    if is_edited:
        added = (added - earlier.prompt.keys()) | (old.keys() - app.prompt.keys())
    removed -= old.keys()

    new_nodes = [key for key in app.prompt if key not in earlier.prompt and key not in removed]
    new_outputs = [key for key in new_nodes if key in made]
    if not new_outputs:  # App Mode has not been told of them
        new_outputs = [key for key in new_nodes if is_saver(app.prompt[key]["class_type"])]
        added |= set(new_outputs)
    chosen = old if is_edited else made
    counting = [key for key in dict.fromkeys([*chosen, *new_outputs, *sorted(added)]) if key in app.prompt]
    known = made | chosen
    outputs = [known.get(key) or output_of(int(key), app.prompt[key]["class_type"]) for key in counting]

    output_marks = {f"{key}:added" for key in added} | {f"{key}:removed" for key in removed - app.prompt.keys()}
    if is_edited and outputs:
        output_marks.add("outputs")
    return outputs or list(made.values()), output_marks


def _is_of_a_node(mark: str) -> bool:
    return mark.partition(":")[0].isdecimal()
