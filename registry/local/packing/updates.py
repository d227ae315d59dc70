"""An update changes only what it is told to. What the author edited stays, and the rest follows the new source."""

import copy
from dataclasses import replace

from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt
from ...bundle.graphs.each_run import behaviour
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json, member
from ...bundle.model import CheckedApp, Form, FormInput
from ...bundle.needs.deps import fill_deps, read_model
from ...bundle.needs.model_files import model_uses, models_in_text
from ...bundle.validate import check_app, shorten
from ..store.defaults import set_default
from . import edits
from .draft import Draft, hidden


def update(earlier: CheckedApp, draft: Draft, object_info: Json | None = None) -> Draft:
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
            changes["deps"], carried = _deps(earlier, draft.app), carried | {"deps"}
    if not origin.has_own_form and not origin.told.reset_form:
        changes["form"], prompt, form_marks = _form(earlier, marks, draft.app, warnings)
        carried |= form_marks
    manifest = new.model_copy(update={**changes, "id": old.id, "edited": sorted(own | carried)})
    app = check_app(manifest.as_json(), prompt, draft.app.workflow)
    if stays_hidden(old.hide_workflow, draft, warnings):
        app = hidden(app)
    app = replace(app, warnings=shorten(draft.app.warnings + warnings + app.warnings))
    return Draft(app, None if "thumbnail" in marks - own else draft.thumbnail, origin)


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


def _form(earlier: CheckedApp, marks: set[str], app: CheckedApp, warnings: list[str]) -> tuple[Form, Json, set[str]]:
    """The merged form, the prompt with its edited defaults, and the marks that still apply."""
    old, made, prompt = earlier.manifest.form, app.manifest.form, copy.deepcopy(app.prompt)
    generated = {item.key: item for item in made.inputs}
    if old.from_app_mode and not made.from_app_mode:  # what its author chose outweighs our guesses
        marks = marks | {mark for mark in edits.between_forms(made, old) if mark.endswith((":added", ":removed"))}
    kept: dict[str, FormInput] = {}
    for item in old.inputs:
        edited = [name for name in edits.ATTRIBUTES if f"{item.key}:{name}" in marks]
        if not _still_has(earlier, item, prompt):
            warnings.append(f'The form input "{excerpt(item.label)}" was dropped: its input is gone from the source.')
        elif item.key in generated or edited or f"{item.key}:added" in marks:
            values = prompt[item.node]["inputs"]
            if "default" in edited:
                typed = behaviour(earlier.prompt[item.node], item.widget).text
                with_choices = typed and behaviour(prompt[item.node], item.widget).dynamic
                set_default(prompt[item.node], item.widget, typed if with_choices else earlier.value_of(item))
            own = item if f"{item.key}:added" in marks else generated.get(item.key, item)
            base = own.model_copy(update={"default": values[item.widget]})
            kept[item.key] = base.model_copy(update={name: getattr(item, name) for name in edited if name != "default"})
    fresh = {key: item for key, item in generated.items() if f"{key}:removed" not in marks}
    inputs = {**kept, **fresh, **kept} if "order" in marks else {**fresh, **kept}
    outputs = [item for item in old.outputs if item.node in prompt] if "outputs" in marks else []
    if "outputs" in marks and len(outputs) < len(old.outputs):
        warnings.append("An output of the form was dropped: the new source has no such node.")
    uses_own = "outputs" in marks and (bool(outputs) or not old.outputs)
    form = made.model_copy(update={"inputs": list(inputs.values()), "outputs": outputs if uses_own else made.outputs})
    applying = {mark for mark in marks if mark.rpartition(":")[0] in kept or mark.endswith(":removed")}
    return form, prompt, applying | (marks & {"order"}) | ({"outputs"} if uses_own else set())


def _still_has(earlier: CheckedApp, item: FormInput, prompt: Json) -> bool:
    node = member(prompt, item.node)
    same_class = node.get("class_type") == earlier.prompt[item.node]["class_type"]
    return same_class and item.widget in node["inputs"] and not is_link(node["inputs"][item.widget])


def _deps(earlier: CheckedApp, app: CheckedApp) -> Json:
    """The author's entries over the new ones, less those that only the earlier graphs called for."""
    old, new = earlier.manifest.deps, app.manifest.deps
    used = {use.value for use in model_uses(earlier.prompt)} | {named.path for named in models_in_text(earlier.prompt)}
    own = {read_model(entry).path: entry for entry in old["models"]}
    models = [_overlaid(entry, own.pop(read_model(entry).path, None)) for entry in new["models"]]
    derived = [None, *fill_deps({}, earlier.prompt, earlier.workflow)["customNodes"]]
    return {
        **{key: value for key, value in old.items() if key != "nodePacks"},
        "models": models + [entry for path, entry in own.items() if path not in used],
        "customNodes": _packs(
            [entry for entry in old["customNodes"] if _unpinned(entry) not in derived], new["customNodes"]
        ),
    }


def _unpinned(entry: object) -> object:
    """Publishing pins the packs anew, so a pinned entry is not the author's."""
    return None if isinstance(entry, dict) and "classes" in entry else entry


def _overlaid(entry: Json, own: object) -> Json:
    return entry | own if isinstance(own, dict) else entry


def _packs(own: list[object], found: list[Json]) -> list[object]:
    named = {entry.get("pack") for entry in own if isinstance(entry, dict) and isinstance(entry.get("pack"), str)}
    return [*own, *(entry for entry in found if entry["pack"] not in named)]
