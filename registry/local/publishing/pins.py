"""Pins an app's models and packs: records in `deps` what the creator's ComfyUI has, so that others get the same."""

import asyncio
from collections import defaultdict

from ...bundle.dependencies.deps import Deps, ModelEntry, PackEntry, SiteFacts
from ...bundle.dependencies.from_graphs import packs_of_classes
from ...bundle.dependencies.model_files import goes_by, is_model_file
from ...bundle.dependencies.requirements import Model, file_name
from ...bundle.fields import excerpt
from ...bundle.model import CheckedApp
from ...comfyui import folders
from ...comfyui.connection import ComfyUI
from ...comfyui.folders import Folders
from ...comfyui.jobs import Progress
from ..setup import digests, lookup, sites, substitutes
from ..setup.lookup import ModelLookup, Question
from . import installed_packs


def carry_over(app: CheckedApp, latest: CheckedApp) -> Deps:
    """Return the app's deps with the latest version's pins, in case there is no ComfyUI to ask."""
    pinned_models = [entry.own_model for entry in latest.deps.models if entry.own_model.sha256]
    earlier_facts = {_link_and_name(entry): entry.site_facts for entry in latest.deps.models}
    entries = []
    for entry in app.deps.models:
        entry = _with_earlier_pin(entry, pinned_models)
        entries.append(entry.with_site_facts(earlier_facts.get(_link_and_name(entry), entry.site_facts)))
    deps = app.deps.with_models(entries)
    for pack in latest.deps.packs:
        if pack.is_pinned and pack.name:
            still_used = [name for name in pack.classes if name in app.needs.node_classes]
            deps = _pin_pack(deps, app, pack, still_used, overwrite=False)
    if deps.comfyui_version is None and latest.deps.comfyui_version:
        deps = deps.with_comfyui_version(latest.deps.comfyui_version)
    return deps


async def pin(app: CheckedApp, comfyui: ComfyUI, progress: Progress | None, warnings: list[str]) -> Deps:
    """Return the app's deps with the digests of this ComfyUI's models, the versions of its packs, and its own."""
    places = await folders.read(comfyui)
    needed = {(model.path, model.folder): model for model in app.needs.models}
    entries = []
    for entry in app.deps.models:
        model = needed.get((entry.model.path, entry.model.folder))
        if model and entry.is_object:
            entry = await _pin_model(entry, model, comfyui, places, progress, warnings)
        entries.append(entry)
    deps = app.deps.with_models(entries)

    for folder_name, classes in (await _classes_by_pack_folder(app, comfyui)).items():
        pack = await asyncio.to_thread(installed_packs.describe, folder_name, places)
        deps = _pin_pack(deps, app, pack, classes, overwrite=True)
    version = await folders.comfyui_version(comfyui)
    return deps.with_comfyui_version(version) if version else deps


async def ask_sites(app: CheckedApp, model_lookup: ModelLookup, warnings: list[str]) -> Deps:
    """Return the app's deps with what each model's site says of it. Without an answer, an earlier one stays."""
    entries = app.deps.models
    questions = {}
    for index, entry in enumerate(entries):
        model = entry.own_model
        link = sites.allowed_link(model.link or "")
        if link:
            questions[index] = Question(link, model.path, model.sha256)
    answers = await model_lookup.ask(list(questions.values()))

    unanswered = []
    for index, question in questions.items():
        entry = entries[index]
        if question in answers:
            entries[index] = _with_answer(entry, answers[question].facts, warnings)
        elif not entry.model.sha256:
            unanswered.append(question.name)
    if unanswered and lookup.is_on():
        names = excerpt(", ".join(unanswered), 300)
        warnings.append(f"No answer came from the site of {names}. It is asked again for the app's next version.")
    return app.deps.with_models(entries)


def _with_answer(entry: ModelEntry, facts: SiteFacts, warnings: list[str]) -> ModelEntry:
    path = entry.model.path
    if facts.contradict(entry.own_model):
        warnings.append(f"The link of {path} has another file than yours, so others cannot download it.")
    elif facts.contradict(entry.model):
        warnings.append(f"The link of {path} has another file than before, and this version names the new one.")
    else:  # a site may tell less than before, as to a publisher without a token
        facts = SiteFacts.read(entry.site_facts.as_json() | facts.as_json())
    return entry.with_site_facts(facts)


def _link_and_name(entry: ModelEntry) -> tuple[str | None, str]:
    model = entry.own_model
    return model.link, model.path


def _with_earlier_pin(entry: ModelEntry, pinned_models: list[Model]) -> ModelEntry:
    model = entry.own_model
    if model.sha256 or not entry.is_object:
        return entry
    for pinned in pinned_models:
        if pinned.sha256 and goes_by(pinned.path, model.path) and model.folder in (None, pinned.folder):
            entry = entry.with_place(pinned.path, pinned.folder).with_digest(pinned.sha256, pinned.size)
    return entry


async def _pin_model(
    entry: ModelEntry, model: Model, comfyui: ComfyUI, places: Folders, progress: Progress | None, warnings: list[str]
) -> ModelEntry:
    known_folder = substitutes.folder_of(model, places)
    for folder in [known_folder] if known_folder else places.of_models:
        listed = [name for name in await folders.list_models(comfyui, folder) if goes_by(name, model.path)]
        name = model.path
        if listed and not is_model_file(name):  # a text may name a model without its ending
            name = listed[0]
        file = places.file(folder, name)
        if file:
            digest = await digests.of_file(file, progress)
            if model.link and model.sha256 not in (None, digest):
                warnings.append(f"Your {model.path} is another file than before: check that its link has this one.")
            return entry.with_place(name, folder).with_digest(digest, file.stat().st_size)
        if listed:  # on a ComfyUI whose disk is not this machine's
            return entry.with_place(name, folder)
    return entry


async def _classes_by_pack_folder(app: CheckedApp, comfyui: ComfyUI) -> dict[str, list[str]]:
    classes = defaultdict(list)
    object_info = await comfyui.object_info(app.needs.node_classes)
    for name, definition in object_info.items():
        module = str(definition.get("python_module"))
        if module.startswith("custom_nodes.") and name in app.needs.node_classes:
            classes[module.removeprefix("custom_nodes.")].append(name)
    return classes


def _pin_pack(deps: Deps, app: CheckedApp, pack: PackEntry, classes: list[str], overwrite: bool) -> Deps:
    """Record that `pack` has these classes, in the entry that the app has for them or else in a new one."""
    if not classes:
        return deps
    in_workflow = packs_of_classes(app.workflow, app.prompt)
    names = [pack.name, *(in_workflow[name] for name in classes if name in in_workflow)]
    short_names = {_short_name(name) for name in names}

    custom_nodes = deps.custom_nodes
    node_packs = deps.node_packs
    for entries in (node_packs, custom_nodes):
        for index, entry in enumerate(entries):
            is_that_pack = _short_name(entry.name) in short_names or entry.classes == sorted(classes)
            if entry.is_object and is_that_pack:
                entries[index] = _merged_pack(entry, pack, classes, overwrite)
                return deps.with_packs(custom_nodes, node_packs)

    has_only_class_names = custom_nodes and not any(entry.is_object for entry in custom_nodes)  # as from the panel
    if has_only_class_names or node_packs:
        node_packs.append(pack.with_classes(classes))
    else:
        custom_nodes.append(pack.with_classes(classes))
    return deps.with_packs(custom_nodes, node_packs)


def _merged_pack(entry: PackEntry, pack: PackEntry, classes: list[str], overwrite: bool) -> PackEntry:
    if entry.is_pinned and not overwrite:
        return entry
    if not entry.name or entry.is_guess:
        return pack.with_classes(classes)
    # A registry's version number means nothing for a repository, nor a commit for the registry.
    is_named_alike = ("/" in pack.name) == ("/" in entry.name)
    if overwrite and is_named_alike and not pack.is_guess:
        entry = entry.with_release_of(pack)
    return entry.with_classes(classes)


def _short_name(pack_name: str) -> str:
    """A pack's folder, its registry id and its repository's last part are usually the same, but for case."""
    return file_name(pack_name).lower()
