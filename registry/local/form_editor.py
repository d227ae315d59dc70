"""Changes to the form of an app that was made here. Only what is named changes, and each update keeps it."""

import copy
import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..bundle import fields
from ..bundle.errors import InvalidApp
from ..bundle.jsonio import Json, member
from ..bundle.limits import MAX_DESCRIPTION, MAX_FORM_FIELDS, MAX_HELP, MAX_NAME
from ..bundle.model import CheckedApp, FormInput, FormOutput
from ..bundle.validate import check_app, encode_bundle
from ..comfyui.workflows.node_pairs import Paired
from ..media.thumbnail import make_thumbnail
from .packing import edits
from .packing.form import other_inputs, output_of
from .packing.form_updates import memory_in
from .runs import values
from .store import app_folders, lock
from .store.app_store import AppStore
from .store.defaults import set_default, typed_value
from .store.folder import LocalApp, read_state, require_made_here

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


class Changes(BaseModel):
    """Inputs go by their keys. One in `inputs` that is not on the form is added."""

    model_config = ConfigDict(extra="forbid")

    name: str | None = Field(None, max_length=MAX_NAME)
    description: str | None = Field(None, max_length=MAX_DESCRIPTION)
    inputs: dict[str, InputChanges] = Field({}, max_length=MAX_FORM_FIELDS)
    removed: list[str] = Field([], max_length=MAX_FORM_FIELDS)
    reset_defaults: list[str] = Field([], max_length=MAX_FORM_FIELDS)  # these follow the workflow again
    order: list[str] = Field([], max_length=MAX_FORM_FIELDS)
    outputs: list[int] | None = Field(None, max_length=MAX_FORM_FIELDS)


@dataclass(frozen=True)
class Offer:
    """What could be on an app's form."""

    inputs: list[FormInput]
    outputs: list[FormOutput]


@dataclass(frozen=True)
class Override:
    """A default that its author set, and the other value that the workflow has for that input."""

    key: str
    label: str
    default: str
    workflow_value: str


def read_changes(sent: Json) -> Changes:
    try:
        return Changes.model_validate(sent)
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidApp(f"{fields.excerpt(' '.join(map(str, first['loc'][:3])))}: {first['msg']}") from None


def offer(app: CheckedApp, object_info: Json) -> Offer:
    form = app.manifest.form
    ends = [key for key, node in app.prompt.items() if member(object_info, node["class_type"]).get("output_node")]
    outputs = {int(key): output_of(int(key), app.prompt[key]["class_type"]) for key in ends}
    outputs |= {item.node_id: item for item in form.outputs}
    return Offer([*form.inputs, *other_inputs(app.prompt, app.workflow, object_info, form)], list(outputs.values()))


def overrides(stored: LocalApp, object_info: Json) -> list[Override]:
    app = edits.as_authored(stored, object_info)
    found = []
    for key, value in _overridden_values(stored, app, object_info).items():
        item = app.fields[key]
        default = typed_value(app.prompt[item.node], item.widget)
        if default != value:
            found.append(Override(key, item.label, fields.excerpt(default), fields.excerpt(value)))
    return found


def edit(store: AppStore, app_id: str, changes: Changes, picture: bytes | None, object_info: Json) -> None:
    thumbnail = None if picture is None else make_thumbnail(picture)
    with lock.writing(store.root):
        stored = require_made_here(store.get(app_id))
        old = edits.as_authored(stored, object_info)
        workflow_values = _overridden_values(stored, old, object_info)
        released = {*changes.reset_defaults, *changes.removed}
        given_back = {key: workflow_values.pop(key) for key in released if key in workflow_values}
        old = _with_values(old, given_back)
        new = _changed(old, changes, object_info)
        if fields.caseless(new.manifest.name) != fields.caseless(old.manifest.name):
            app_folders.require_free_name(store.root, new.manifest.name)

        marks = edits.combined(set(old.manifest.edited or ()), edits.between(old.manifest, new.manifest))
        marks -= {f"{key}:default" for key in released}
        for key, item in new.fields.items():
            if key in changes.inputs and "default" in changes.inputs[key].model_fields_set:
                marks.add(f"{key}:default")
                workflow_values.setdefault(key, typed_value(old.prompt[item.node], item.widget))
        if thumbnail:
            marks.add("thumbnail")
        new = replace(new, manifest=new.manifest.model_copy(update={"edited": sorted(marks)}))
        encode_bundle(new)
        memory = memory_in(read_state(stored.path)).model_copy(update={"workflow_values": workflow_values})
        app_folders.change(store.root, app_id, new, thumbnail, state={"packed": {}, "form_memory": memory.model_dump()})


def _overridden_values(stored: LocalApp, app: CheckedApp, object_info: Json) -> Json:
    """By key, what the workflow has for each input whose default was edited."""
    marks = app.manifest.edited or []
    edited = {key: item for key, item in app.fields.items() if f"{key}:default" in marks}
    remembered = memory_in(read_state(stored.path)).workflow_values
    found = {key: remembered[key] for key in edited if key in remembered}
    if app.workflow is None or len(found) == len(edited):
        return found
    paired = Paired(app.workflow, app.prompt)  # for a default that was edited in the manifest
    saved = {key: paired.saved_value(item.node, item.widget, object_info) for key, item in edited.items()}
    return {key: value for key, value in saved.items() if value is not None} | found


def _with_values(app: CheckedApp, values: Json) -> CheckedApp:
    prompt = copy.deepcopy(app.prompt)
    inputs = []
    for item in app.manifest.form.inputs:
        if item.key in values:
            default = set_default(prompt[item.node], item.widget, values[item.key])
            item = item.model_copy(update={"default": default})
        inputs.append(item)
    form = app.manifest.form.model_copy(update={"inputs": inputs})
    return replace(app, manifest=app.manifest.model_copy(update={"form": form}), prompt=prompt)


def _changed(app: CheckedApp, changes: Changes, object_info: Json) -> CheckedApp:
    offered = offer(app, object_info)
    known, ends = {item.key: item for item in offered.inputs}, {item.node_id: item for item in offered.outputs}
    if changes.inputs.keys() - known.keys() or set(changes.outputs or ()) - ends.keys():
        raise InvalidApp(
            "the app no longer has an input or output that you changed: discard the changes, and edit it again"
        )
    if changes.outputs == []:
        raise InvalidApp("at least one output must count")
    on_form = [item.key for item in app.form.inputs]
    keys = [key for key in dict.fromkeys([*on_form, *changes.inputs]) if key not in changes.removed]
    inputs = []
    for key in dict.fromkeys([*(key for key in changes.order if key in keys), *keys]):
        item = known[key]
        if key in changes.inputs:
            app, item = _changed_input(app, item, changes.inputs[key], object_info)
        inputs.append(item)
    outputs = app.manifest.form.outputs if changes.outputs is None else [ends[node] for node in changes.outputs]
    form = app.manifest.form.model_copy(update={"inputs": inputs, "outputs": outputs})
    texts = changes.model_dump(include={"name", "description"}, exclude_none=True)
    return check_app(app.manifest.model_copy(update={"form": form, **texts}).as_json(), app.prompt, app.workflow)


def _changed_input(
    app: CheckedApp, item: FormInput, changes: InputChanges, object_info: Json
) -> tuple[CheckedApp, FormInput]:
    """The default goes through the checks of a run, so that a form cannot refuse its own."""
    given = changes.model_dump(exclude_unset=True)
    item = item.model_copy(update={name: value if value is not False else None for name, value in given.items()})
    if not item.label.strip():
        raise InvalidApp(f'the input "{fields.excerpt(item.widget)}" needs a label')
    if not given.keys() & {"default", "min", "max", "step"}:
        return app, item
    form = app.manifest.form.model_copy(update={"inputs": [item.model_copy(update={"required": None})]})
    alone = replace(app, manifest=app.manifest.model_copy(update={"form": form}))
    _check_bounds(item, replace(values.find_target(alone, item.key, object_info), field=None))
    name = next(iter(values.input_names(alone)))
    prompt, _ = values.patch(alone, {name: given.get("default", app.value_of(item))}, object_info)
    if "default" not in given:
        return app, item
    default = set_default(prompt[item.node], item.widget, prompt[item.node]["inputs"][item.widget])
    return replace(app, prompt=prompt), item.model_copy(update={"default": default})


def _check_bounds(item: FormInput, of_node: values.Target) -> None:
    (least, most), name = values.bounds(of_node), fields.excerpt(item.label)
    low, high = -math.inf if item.min is None else item.min, math.inf if item.max is None else item.max
    if low > high:
        raise InvalidApp(f'the minimum of "{name}" is above its maximum')
    if any(bound is not None and not least <= bound <= most for bound in (item.min, item.max)):
        raise InvalidApp(f'the bounds of "{name}" must be within those of its node, {least} and {most}')
    if item.step is not None and item.step <= 0:
        raise InvalidApp(f'the step of "{name}" must be above 0')
