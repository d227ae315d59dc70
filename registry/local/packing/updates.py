"""The one rule of an update: what the author edited stays, and the rest follows the new source.

It holds for a registry, for a packed folder and for the tab's Bring up to date.
"""

from dataclasses import replace

from ...bundle.dependencies.deps import Deps, ModelEntry
from ...bundle.dependencies.from_graphs import complete_deps
from ...bundle.dependencies.model_files import model_uses, models_in_text
from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...bundle.private_files import without_private_files
from ...bundle.validate import check_again, shorten
from ..store.state import FormMemory
from . import edits
from .draft import Draft
from .form_updates import merge_form


def update(
    earlier: CheckedApp, draft: Draft, object_info: Json | None = None, memory: FormMemory | None = None
) -> Draft:
    """Return `draft` as the next version of `earlier`. If it has no thumbnail, the earlier one is to stay."""
    warnings = list(draft.app.warnings)
    earlier_marks = edits.recorded_or_guessed(earlier, object_info or {})
    marks = draft.marks | (earlier_marks & {"name", "description", "thumbnail", "deps"})
    app = _with_kept_texts(earlier, earlier_marks, draft)
    if "deps" in earlier_marks:
        app = app.with_deps(merge_deps(earlier, draft))

    if memory is None or draft.options.reset_form:
        memory = FormMemory()
    if not draft.origin.has_own_form and not draft.options.reset_form:
        merged = merge_form(earlier, earlier_marks, memory, draft.app)
        app = replace(app.with_manifest(form=merged.form), prompt=merged.prompt)
        memory = merged.memory
        marks |= merged.marks
        warnings += merged.warnings

    app = without_private_files(check_again(app.with_marks(marks)))
    if stays_hidden(earlier.manifest.hide_workflow, draft, warnings):
        app = app.without_workflow()
    app = replace(app, warnings=shorten(warnings + app.warnings))
    keeps_thumbnail = "thumbnail" in earlier_marks and "thumbnail" not in draft.marks
    return Draft(app, None if keeps_thumbnail else draft.thumbnail, draft.origin, memory)


def stays_hidden(was_hidden: bool, draft: Draft, warnings: list[str]) -> bool:
    """Showing a graph cannot be undone, nor can withdrawing the versions that showed it. So neither is assumed."""
    if draft.options.hide_workflow is not None:
        return False
    has_workflow = draft.app.workflow is not None
    if not was_hidden and not has_workflow and not draft.origin.manifest.get("hideWorkflow"):
        raise InvalidApp("the app has a workflow and this update has none: add it, or hide it (--hide-workflow)")
    if was_hidden and has_workflow:
        warnings.append("The workflow stays hidden, as it was before. --no-hide-workflow shows it.")
    return was_hidden


def merge_deps(earlier: CheckedApp, draft: Draft) -> Deps:
    """Return the author's entries over the new ones, less those that only the earlier graphs called for."""
    models = _merge_models(earlier, draft)
    if draft.origin.manifest:  # it lists its own packs, but not the models and links that were given at a publish
        return draft.app.deps.with_models(models)
    derived = complete_deps(Deps({}), earlier.prompt, earlier.workflow).custom_nodes
    # Each publish pins the packs anew, so a pinned entry is not the author's.
    by_hand = [pack for pack in earlier.deps.custom_nodes if not pack.is_pinned and pack not in derived]
    named = {pack.name for pack in by_hand}
    new_packs = [pack for pack in draft.app.deps.custom_nodes if pack.name not in named]
    return earlier.deps.with_models(models).with_packs(by_hand + new_packs, [])


def _with_kept_texts(earlier: CheckedApp, earlier_marks: set[str], draft: Draft) -> CheckedApp:
    """Return the draft's app with the earlier id, and with each earlier text that the draft does not speak of."""
    old = earlier.manifest
    app = draft.app.with_manifest(id=old.id, based_on=draft.app.manifest.based_on or old.based_on)
    if "name" not in draft.marks and ("name" in earlier_marks or draft.origin.named_after_file):
        app = app.with_manifest(name=old.name)
    if "description" not in draft.marks and ("description" in earlier_marks or not app.manifest.description):
        app = app.with_manifest(description=old.description)
    if draft.origin.manifest:  # which speaks for the rest itself
        return app
    if draft.options.translations is None:
        app = app.with_manifest(translations=old.translations)
    return app.with_manifest(pricing_json=old.pricing_json, hosted_only=old.hosted_only)


def _merge_models(earlier: CheckedApp, draft: Draft) -> list[ModelEntry]:
    unmatched = {(entry.model.path, entry.model.folder): entry for entry in earlier.deps.models}
    merged = []
    for entry in draft.app.deps.models:
        place = (entry.model.path, entry.model.folder)
        if place not in unmatched:  # then one of that path in another folder will do
            place = next((other for other in unmatched if other[0] == place[0]), place)
        earlier_entry = unmatched.pop(place, None)
        if earlier_entry is None:
            merged.append(entry)
        elif "deps" in draft.marks:  # the author has edited them again
            merged.append(earlier_entry.overlaid_with(entry))
        else:
            merged.append(entry.overlaid_with(earlier_entry))

    were_in_use = {use.value for use in model_uses(earlier.prompt)}
    were_in_use.update(model.path for model in models_in_text(earlier.prompt))
    added_by_hand = [entry for entry in unmatched.values() if entry.model.path not in were_in_use]
    return merged + added_by_hand
