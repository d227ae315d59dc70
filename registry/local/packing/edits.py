"""Finds what an author set by hand, as the marks of a manifest's `edited`.

A mark is `name`, `description`, `thumbnail`, `deps`, `order` or `outputs`; or an input's key with `:added`,
`:removed`, or the attribute that was set, as in `6.text:label`.
"""

from contextlib import suppress
from dataclasses import replace

from pydantic import ValidationError

from ...bundle.dependencies.deps import fill_deps
from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp, Form, FormInput, Manifest
from ...comfyui.workflows import notes
from ..store.folder import LocalApp, read_checked, written_manifest
from .form import make_form

ATTRIBUTES = (
    *("label", "kind", "choices", "default", "min", "max", "step", "seed_behavior", "control_after_generate"),
    *("advanced", "help", "required"),
)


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
    had, has = ([(item.node, item.kind) for item in form.outputs] for form in (before, after))
    return marks | ({"outputs"} if had != has else set())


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


def since(written: Json, manifest: Manifest) -> set[str]:
    """What was changed in `manifest.json` since we wrote it."""
    with suppress(ValidationError):  # it is our own record, but anyone can edit it
        return between(Manifest.model_validate(written), manifest)
    return set()


def as_authored(stored: LocalApp, object_info: Json) -> CheckedApp:
    """A stored app with all its marks, for a change that must not lose them."""
    app = read_checked(stored)
    marks = combined(recorded_or_guessed(app, object_info), since(written_manifest(stored.path), app.manifest))
    return replace(app, manifest=app.manifest.model_copy(update={"edited": sorted(marks)}))


def combined(older: set[str], newer: set[str]) -> set[str]:
    """Of an input that was both added and removed, the later counts. One that is removed takes its edits along."""
    added = {mark.removesuffix(":added") for mark in newer if mark.endswith(":added")}
    removed = {mark.removesuffix(":removed") for mark in newer if mark.endswith(":removed")}
    standing = {mark for mark in older if mark.rpartition(":")[0] not in removed}
    return standing - {f"{key}:removed" for key in added} | newer
