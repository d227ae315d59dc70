"""Changes the form of an app that was made here. Only what is named changes, and each update keeps it."""

import copy
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..bundle import fields
from ..bundle.errors import InvalidApp
from ..bundle.jsonio import Json, member
from ..bundle.limits import MAX_DESCRIPTION, MAX_FORM_FIELDS, MAX_HELP, MAX_NAME
from ..bundle.model import CheckedApp, FormInput, FormOutput
from ..bundle.validate import check_again, encode_bundle
from ..comfyui.workflows.node_pairs import PairedWorkflow
from ..media.thumbnail import make_thumbnail
from .packing import edits
from .packing.form import other_inputs, output_of
from .runs import values
from .store import app_folders, consent, lock
from .store.app_store import AppStore
from .store.defaults import set_default, typed_value
from .store.folder import LocalApp, read_state, require_made_here
from .store.state import AppState, PackRecord

_Bound = int | Annotated[float, Field(allow_inf_nan=False)] | None


class InputChanges(BaseModel):
    model_config = ConfigDict(extra="forbid")

    label: str = Field("", max_length=MAX_NAME)
    help: str | None = Field(None, max_length=MAX_HELP)
    default: Any = None
    min: _Bound = None
    max: _Bound = None
    step: _Bound = None
    seed_behavior: Literal["fixed", "randomize", "increment", "decrement"] | None = None
    required: bool | None = None
    advanced: bool | None = None


class FormChanges(BaseModel):
    """These are the editor's changes. Inputs go by their keys. One in `inputs` that is not on the form is added."""

    model_config = ConfigDict(extra="forbid")

    name: str | None = Field(None, max_length=MAX_NAME)
    description: str | None = Field(None, max_length=MAX_DESCRIPTION)
    inputs: dict[str, InputChanges] = Field({}, max_length=MAX_FORM_FIELDS)
    removed: list[str] = Field([], max_length=MAX_FORM_FIELDS)
    reset_defaults: list[str] = Field([], max_length=MAX_FORM_FIELDS)  # these follow the workflow again
    order: list[str] = Field([], max_length=MAX_FORM_FIELDS)
    outputs: list[int] | None = Field(None, max_length=MAX_FORM_FIELDS)


@dataclass(frozen=True)
class FormOffer:
    """These are the inputs and outputs that could be on an app's form."""

    inputs: list[FormInput]
    outputs: list[FormOutput]


@dataclass(frozen=True)
class Override:
    """An override is a default that its author set, where the workflow has another value."""

    key: str
    label: str
    default: str
    workflow_value: str


def offer(app: CheckedApp, object_info: Json) -> FormOffer:
    form = app.manifest.form
    inputs = app.form.inputs + other_inputs(app.prompt, app.workflow, object_info, form)
    outputs = {}
    for node_id, node in app.prompt.items():
        if member(object_info, node["class_type"]).get("output_node"):
            outputs[int(node_id)] = output_of(int(node_id), node["class_type"])
    outputs.update({item.node_id: item for item in form.outputs})
    return FormOffer(inputs, list(outputs.values()))


def overrides(stored: LocalApp, object_info: Json) -> list[Override]:
    app = edits.as_authored(stored, object_info)
    found = []
    for key, value in _overridden_values(stored, app, object_info).items():
        item = app.fields[key]
        default = typed_value(app.prompt[item.node], item.widget)
        if default != value:
            found.append(Override(key, item.label, fields.excerpt(default), fields.excerpt(value)))
    return found


def edit(store: AppStore, app_id: str, changes: FormChanges, picture: bytes | None, object_info: Json) -> None:
    thumbnail = None if picture is None else make_thumbnail(picture)
    with lock.writing(store.root):
        stored = require_made_here(store.get(app_id))
        old = edits.as_authored(stored, object_info)
        workflow_values = _overridden_values(stored, old, object_info)
        released = {*changes.reset_defaults, *changes.removed}
        given_back = {key: workflow_values.pop(key) for key in released if key in workflow_values}
        before = old
        old = _with_values(old, given_back)
        new = _apply(changes, old, object_info)
        if fields.caseless(new.manifest.name) != fields.caseless(old.manifest.name):
            app_folders.require_free_name(store.root, new.manifest.name)

        marks = edits.combined(old.marks, edits.between(old.manifest, new.manifest))
        marks -= {f"{key}:default" for key in released}
        for key, item in new.fields.items():
            if key in changes.inputs and "default" in changes.inputs[key].model_fields_set:
                marks.add(f"{key}:default")
                workflow_values.setdefault(key, typed_value(old.prompt[item.node], item.widget))
        if thumbnail:
            marks.add("thumbnail")
        new = new.with_marks(marks)
        encode_bundle(new)  # which refuses one that is too large
        consent.note_edit(stored, before, new, typed=[change.default for change in changes.inputs.values()])

        memory = read_state(stored.path).form_memory.model_copy(update={"workflow_values": workflow_values})
        app_folders.change(store.root, app_id, new, thumbnail, state=AppState(packed=PackRecord(), form_memory=memory))


def _overridden_values(stored: LocalApp, app: CheckedApp, object_info: Json) -> Json:
    """Return, by key, what the workflow has for each input whose default was edited."""
    edited = {key: item for key, item in app.fields.items() if f"{key}:default" in app.marks}
    remembered = read_state(stored.path).form_memory.workflow_values
    overridden = {key: remembered[key] for key in edited if key in remembered}
    if app.workflow is None or len(overridden) == len(edited):
        return overridden
    paired = PairedWorkflow(app.workflow, app.prompt)  # for a default that was edited in the manifest
    for key, item in edited.items():
        saved = paired.saved_value(item.node, item.widget, object_info)
        if saved is not None:
            overridden.setdefault(key, saved)
    return overridden


def _with_values(app: CheckedApp, new_values: Json) -> CheckedApp:
    prompt = copy.deepcopy(app.prompt)
    inputs = []
    for item in app.manifest.form.inputs:
        if item.key in new_values:
            default = set_default(prompt[item.node], item.widget, new_values[item.key])
            item = item.model_copy(update={"default": default})
        inputs.append(item)
    return replace(app.with_inputs(inputs), prompt=prompt)


def _apply(changes: FormChanges, app: CheckedApp, object_info: Json) -> CheckedApp:
    offered = offer(app, object_info)
    known_inputs = {item.key: item for item in offered.inputs}
    known_outputs = {item.node_id: item for item in offered.outputs}
    if changes.inputs.keys() - known_inputs.keys() or set(changes.outputs or ()) - known_outputs.keys():
        raise InvalidApp(
            "the app no longer has an input or output that you changed: discard the changes, and edit it again"
        )
    if changes.outputs == []:
        raise InvalidApp("at least one output must count")

    inputs = []
    for key in _keys_in_order(changes, app):
        item = known_inputs[key]
        if key in changes.inputs:
            app, item = _apply_to_input(changes.inputs[key], app, item, object_info)
        inputs.append(item)
    form = app.manifest.form.model_copy(update={"inputs": inputs})
    if changes.outputs is not None:
        form = form.model_copy(update={"outputs": [known_outputs[node_id] for node_id in changes.outputs]})
    texts = changes.model_dump(include={"name", "description"}, exclude_none=True)
    return check_again(app.with_manifest(form=form, **texts))


def _keys_in_order(changes: FormChanges, app: CheckedApp) -> list[str]:
    on_form = [item.key for item in app.form.inputs]
    keys = [key for key in [*on_form, *changes.inputs] if key not in changes.removed]
    leading = [key for key in changes.order if key in keys]
    return list(dict.fromkeys(leading + keys))


def _apply_to_input(
    changes: InputChanges, app: CheckedApp, item: FormInput, object_info: Json
) -> tuple[CheckedApp, FormInput]:
    """The default goes through the checks of a run, so that a form cannot refuse its own."""
    given = changes.model_dump(exclude_unset=True)
    # A form leaves out a mark that is off.
    item = item.model_copy(update={name: None if value is False else value for name, value in given.items()})
    if not item.label.strip():
        raise InvalidApp(f'the input "{fields.excerpt(item.widget)}" needs a label')
    if not given.keys() & {"default", "min", "max", "step"}:
        return app, item

    alone = app.with_inputs([item.model_copy(update={"required": None})])
    target = values.find_target(alone, item.key, object_info)
    _check_bounds(item, *values.bounds(replace(target, field=None)))
    [name] = values.input_names(alone)
    prompt, _ = values.patch(alone, {name: given.get("default", app.value_of(item))}, object_info)
    if "default" not in given:
        return app, item
    node = prompt[item.node]
    default = set_default(node, item.widget, node["inputs"][item.widget])
    return replace(app, prompt=prompt), item.model_copy(update={"default": default})


def _check_bounds(item: FormInput, least: float, most: float) -> None:
    """`least` and `most` are the bounds of the input's node."""
    name = fields.excerpt(item.label)
    if item.min is not None and item.max is not None and item.min > item.max:
        raise InvalidApp(f'the minimum of "{name}" is above its maximum')
    if any(bound is not None and not least <= bound <= most for bound in (item.min, item.max)):
        raise InvalidApp(f'the bounds of "{name}" must be within those of its node, {least} and {most}')
    if item.step is not None and item.step <= 0:
        raise InvalidApp(f'the step of "{name}" must be above 0')
