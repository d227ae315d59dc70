"""Finds what an author set by hand, as the marks of a manifest's `edited`.

A mark is `name`, `description`, `thumbnail`, `deps`, `order` or `outputs`; or an input's key with `:added`,
`:removed`, or the attribute that was set, as in `6.text:label`. Marks name things and never hold a value, since an
earlier default may be private.
"""

from pydantic import ValidationError

from ...bundle.dependencies.deps import Deps
from ...bundle.dependencies.from_graphs import complete_deps
from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp, Form, FormInput, Manifest
from ...comfyui.workflows import notes
from ..store.folder import LocalApp, read_checked, written_manifest
from .form import make_form

ATTRIBUTES = (
    "label",
    "kind",
    "choices",
    "default",
    "min",
    "max",
    "step",
    "seed_behavior",
    "control_after_generate",
    "advanced",
    "help",
    "required",
)


def between(before: Manifest, after: Manifest) -> set[str]:
    """Return the marks of the edits that would make `after` of `before`."""
    marks = {name for name in ("name", "description", "deps") if getattr(before, name) != getattr(after, name)}
    return marks | between_forms(before.form, after.form)


def between_forms(before: Form, after: Form) -> set[str]:
    old = {item.key: item for item in before.inputs}
    new = {item.key: item for item in after.inputs}
    kept = [key for key in old if key in new]
    added = [key for key in new if key not in old]
    marks = {f"{key}:added" for key in added}
    marks.update(f"{key}:removed" for key in old if key not in new)
    for key in kept:
        marks.update(f"{key}:{name}" for name in ATTRIBUTES if getattr(old[key], name) != getattr(new[key], name))
    if list(new) != kept + added:
        marks.add("order")
    if _outputs(before) != _outputs(after):
        marks.add("outputs")
    return marks


def recorded_or_guessed(app: CheckedApp, object_info: Json) -> set[str]:
    """Return an app's marks. Without a record, as in the panel's apps, they are all that packing would not give."""
    manifest = app.manifest
    if manifest.edited is not None:
        return app.marks
    try:
        packed_form = make_form(app.prompt, app.workflow, object_info, [])
    except InvalidApp:  # its workflow cannot be unfolded, so none of the form is known to come from there
        packed_form = Form()
    # Without ComfyUI's definitions, a form has no choices or bounds, and its kinds fall back to text.
    packed_inputs = {item.key: item for item in packed_form.inputs}
    completed = [_completed(item, packed_inputs.get(item.key)) for item in manifest.form.inputs]
    marks = between_forms(packed_form, manifest.form.model_copy(update={"inputs": completed}))

    if manifest.name != notes.title(app.workflow):
        marks.add("name")
    if manifest.description and manifest.description != notes.description(app.workflow):
        marks.add("description")
    if app.deps != complete_deps(Deps({}), app.prompt, app.workflow):
        marks.add("deps")
    return marks


def since(written: Json, manifest: Manifest) -> set[str]:
    """Return the marks of what was changed in `manifest.json` since we wrote it."""
    try:
        return between(Manifest.model_validate(written), manifest)
    except ValidationError:  # it is our own record, but anyone can edit it
        return set()


def as_authored(stored: LocalApp, object_info: Json) -> CheckedApp:
    """Return a stored app with all its marks, for a change that must not lose them."""
    app = read_checked(stored)
    by_hand = since(written_manifest(stored.path), app.manifest)
    return app.with_marks(combined(recorded_or_guessed(app, object_info), by_hand))


def combined(older: set[str], newer: set[str]) -> set[str]:
    """Of an input that was both added and removed, the later counts. One that is removed takes its edits along."""
    removed = keys_marked(newer, "removed")
    standing = {mark for mark in older if mark.rpartition(":")[0] not in removed}
    standing -= {f"{key}:removed" for key in keys_marked(newer, "added")}
    return standing | newer


def keys_marked(marks: set[str], change: str) -> set[str]:
    """Return the keys of the inputs, and the ids of the outputs, that have this change among the marks."""
    return {mark.removesuffix(f":{change}") for mark in marks if mark.endswith(f":{change}")}


def _outputs(form: Form) -> list[tuple[str, str]]:
    return [(item.node, item.kind) for item in form.outputs]


def _completed(item: FormInput, packed: FormInput | None) -> FormInput:
    """Return the input with what packing gives it for each attribute that it lacks."""
    if packed is None:
        return item
    unset = [name for name in ATTRIBUTES if getattr(item, name) is None]
    if item.kind == "text":
        unset.append("kind")
    return item.model_copy(update={name: getattr(packed, name) for name in unset})
