"""An update changes only what it is told to. What the author edited stays, and the rest follows the new source."""

from dataclasses import replace

from ...bundle.dependencies.deps import fill_deps, read_model
from ...bundle.dependencies.model_files import model_uses, models_in_text
from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...bundle.private_files import without_private_files
from ...bundle.validate import check_app, shorten
from . import edits
from .draft import Draft, FormMemory, hidden
from .form_updates import merge_form


def update(
    earlier: CheckedApp, draft: Draft, object_info: Json | None = None, memory: FormMemory | None = None
) -> Draft:
    """`draft` as the next version of `earlier`. Without a thumbnail of its own, the earlier one is to stay."""
    old, new, origin, warnings = earlier.manifest, draft.app.manifest, draft.origin, list[str]()
    marks, own = edits.recorded_or_guessed(earlier, object_info or {}), draft.marks
    stays = {
        "name": "name" in marks or origin.named_after_file,
        "description": "description" in marks or not new.description,
    }
    changes: Json = {name: getattr(old, name) for name, kept in stays.items() if kept and name not in own}
    carried, prompt = marks & {"name", "description", "thumbnail"}, draft.app.prompt
    if not origin.manifest:  # a manifest speaks for itself
        changes |= {"pricing_json": old.pricing_json, "hosted_only": old.hosted_only}
        changes["translations"] = old.translations if origin.told.translations is None else new.translations
    if "deps" in marks:
        changes["deps"] = _deps(earlier, draft)
        carried.add("deps")
    if memory is None or origin.told.reset_form:
        memory = FormMemory()
    if not origin.has_own_form and not origin.told.reset_form:
        merged = merge_form(earlier, marks, memory, draft.app)
        changes["form"] = merged.form
        prompt = merged.prompt
        memory = merged.memory
        carried |= merged.marks
        warnings += merged.warnings
    manifest = new.model_copy(update={**changes, "id": old.id, "edited": sorted(own | carried)})
    app = without_private_files(check_app(manifest.as_json(), prompt, draft.app.workflow))
    if stays_hidden(old.hide_workflow, draft, warnings):
        app = hidden(app)
    app = replace(app, warnings=shorten(draft.app.warnings + warnings + app.warnings))
    return Draft(app, None if "thumbnail" in marks - own else draft.thumbnail, origin, memory)


def stays_hidden(was_hidden: bool, draft: Draft, warnings: list[str]) -> bool:
    """Showing a graph cannot be undone, nor can withdrawing the versions that showed it. So neither is assumed."""
    origin, shows = draft.origin, draft.app.workflow is not None
    if origin.told.hide_workflow is not None:
        return False
    if not was_hidden and not shows and not origin.manifest.get("hideWorkflow"):
        raise InvalidApp("the app has a workflow and this update has none: add it, or hide it (--hide-workflow)")
    if was_hidden and shows:
        warnings.append("The workflow stays hidden, as it was before. --no-hide-workflow shows it.")
    return was_hidden


def _deps(earlier: CheckedApp, draft: Draft) -> Json:
    """The author's entries over the new ones, less those that only the earlier graphs called for."""
    old = earlier.manifest.deps
    new = draft.app.manifest.deps
    if draft.origin.manifest:  # which lists its own packs, but not the models and links that were given at a publish
        return new | {"models": _models(earlier, draft)}
    derived = [None, *fill_deps({}, earlier.prompt, earlier.workflow)["customNodes"]]
    own_packs = [entry for entry in old["customNodes"] if _unpinned(entry) not in derived]
    return {
        **{key: value for key, value in old.items() if key != "nodePacks"},
        "models": _models(earlier, draft),
        "customNodes": _packs(own_packs, new["customNodes"]),
    }


def _models(earlier: CheckedApp, draft: Draft) -> list[object]:
    used = {use.value for use in model_uses(earlier.prompt)} | {named.path for named in models_in_text(earlier.prompt)}
    unmatched = {_place_of(entry): entry for entry in earlier.manifest.deps["models"]}
    is_edited_anew = "deps" in draft.marks
    models = []
    for entry in draft.app.manifest.deps["models"]:
        path, folder = _place_of(entry)
        namesake = next((place for place in unmatched if place[0] == path), (path, folder))
        own = unmatched.pop((path, folder), None) or unmatched.pop(namesake, None)
        models.append(_overlaid(own, entry) if own and is_edited_anew else _overlaid(entry, own))
    return models + [entry for (path, _), entry in unmatched.items() if path not in used]


def _place_of(entry: object) -> tuple[str, str | None]:
    model = read_model(entry)
    return model.path, model.folder


def _unpinned(entry: object) -> object:
    """Publishing pins the packs anew, so a pinned entry is not the author's."""
    return None if isinstance(entry, dict) and "classes" in entry else entry


def _overlaid(below: object, above: object) -> object:
    """An entry may be a bare name, which adds nothing."""
    if isinstance(below, dict) and isinstance(above, dict):
        return below | above
    return above if isinstance(above, dict) else below


def _packs(own: list[object], found: list[Json]) -> list[object]:
    named = {entry.get("pack") for entry in own if isinstance(entry, dict) and isinstance(entry.get("pack"), str)}
    return [*own, *(entry for entry in found if entry["pack"] not in named)]
