"""This module finds what a ComfyUI lacks for an app. Nothing is installed here."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...bundle.dependencies.model_files import is_model_file, is_usual_folder, model_uses, usual_folder
from ...bundle.dependencies.requirements import Model, ModelUse, Needs, NodePack, Requirements, file_name, with_slashes
from ...bundle.jsonio import Json, member
from ...bundle.model import CheckedApp
from ...bundle.public import Bundle, checked
from ...client import App, RegistryClient
from ...comfyui import folders
from ...comfyui.connection import ComfyUI, ComfyUIError
from ...comfyui.definitions import class_specs, needed_nodes, node_specs
from . import substitutes
from .substitutes import Substitute

_ANSWER_SECONDS = 15


@dataclass(frozen=True)
class _ListedModels:
    """The model files that loaders offer. They are gathered only when asked for, since most checks need none."""

    object_info: Json

    @cached_property
    def by_folder(self) -> dict[str | None, set[str]]:
        """All of them are under None as well."""
        return _listed_models(self.object_info)


@dataclass(frozen=True)
class MissingReport:
    """A MissingReport has what a ComfyUI lacks, and the models that it has under other names."""

    lacks: Needs
    substitutes: dict[Model, Substitute]


def missing(needs: Bundle | Requirements, object_info: Json) -> Requirements:
    """Return what a ComfyUI with this whole `object_info` lacks for a bundle.

    Bare `requirements` do not say which node uses a model, so there one that no output needs counts too.
    """
    if not isinstance(needs, Bundle):
        return _find_in_definitions(Needs.from_json(needs), object_info).as_json()
    app = checked(needs)
    lacks = _find_in_definitions(app, object_info)
    models = []
    for model in lacks.models:
        offered = substitutes.offered_for(model, app.prompt, object_info)
        if not substitutes.find_by_name(model.path, offered, app.needs.models):
            models.append(model)
    return replace(lacks, models=models).as_json()


async def find(
    comfyui: ComfyUI, app: CheckedApp | Needs, object_info: Json, prompt: Json | None = None
) -> MissingReport:
    """Find what ComfyUI lacks, by its whole `object_info` and by its folders.

    `prompt` is the app's with a run's values in it.
    """
    lacks = await asyncio.to_thread(_find_in_definitions, app, object_info, prompt)
    replacements = {}
    if isinstance(app, CheckedApp):
        replacements = await substitutes.find(comfyui, lacks.models, app, prompt or app.prompt, object_info)
    models = [model for model in lacks.models if model not in replacements]
    without_loader = [model for model in models if not model.uses and model.folder]
    if without_loader:
        model_folders = await folders.read(comfyui)
        present = [model for model in without_loader if await substitutes.is_in_folder(comfyui, model_folders, model)]
        models = [model for model in models if model not in present]
    return MissingReport(replace(lacks, models=models), replacements)


async def find_quickly(
    comfyui: ComfyUI, app: CheckedApp, definitions: Json, prompt: Json | None = None
) -> MissingReport:
    """Do as `find`, from the definitions of the app's own classes. All others are slow to get, and seldom needed."""
    lacks = _find_in_definitions(app, definitions, prompt)
    if lacks.is_empty:
        return MissingReport(lacks, {})
    return await find(comfyui, app, await comfyui.object_info(), prompt)


async def find_for_each(
    comfyui: ComfyUI, apps: Sequence[CheckedApp | Needs | None], prompt: Json | None = None
) -> list[Needs | None]:
    """Return what ComfyUI lacks for each app, or None where that is not known, as when it cannot be reached."""
    answers: list[Needs | None] = []
    try:
        object_info = await asyncio.wait_for(comfyui.object_info(), _ANSWER_SECONDS)
        for app in apps:
            if app is None:
                answers.append(None)
                continue
            report = await find(comfyui, app, object_info, prompt)
            answers.append(report.lacks)
    except (ComfyUIError, TimeoutError):
        return [None for _ in apps]
    return answers


async def fetch_for_check(client: RegistryClient, card: App) -> CheckedApp | Needs:
    """Fetch enough of a registry's app to check it. Which models it really needs, only its prompt can say."""
    detail = card
    if card.sha256 and not card.requirements:
        detail = await client.get(card.id)
    if detail.needs and not detail.needs.models:
        return detail.needs
    download = await client.download(card.id)
    return await asyncio.to_thread(checked, download.bundle)


def needs_of(app: CheckedApp | Needs) -> Needs:
    return app.needs if isinstance(app, CheckedApp) else app


def wanted_models(app: CheckedApp, object_info: Json) -> list[Model]:
    """Return an app's models, without those that no output depends on."""
    node_ids = set(needed_nodes(app.prompt, object_info)) or set(app.prompt)
    wanted = []
    for model in app.needs.models:
        if not model.uses or any(use.node in node_ids for use in model.uses):
            wanted.append(model)
    return wanted


async def unused_models(comfyui: ComfyUI, app: CheckedApp | Needs) -> list[Model]:
    """Return the models that no output depends on. They never count as lacking, whether they are here or not."""
    if not isinstance(app, CheckedApp):
        return []
    definitions = await comfyui.object_info(node["class_type"] for node in app.prompt.values())
    wanted = wanted_models(app, definitions)
    return [model for model in app.needs.models if model not in wanted]


def stops_a_run(lacks: Needs, prompt: Json) -> bool:
    """Say whether a prompt is sure to fail. What a creator only listed may be where no loader shows it."""
    lacks_a_loaded_model = any(model.uses for model in lacks.models)
    lacks_a_node = any(node["class_type"] in lacks.node_classes for node in prompt.values())
    return lacks_a_loaded_model or lacks_a_node


def what_was_checked(needs: Needs) -> str:
    """Return what to say when nothing is lacking. A node can load models that no input names, as by a preset."""
    message = "This ComfyUI has the nodes and the models that the app names."
    if needs.node_packs:
        message += " A node pack may load further models by itself."
    return message


def describe(lacks: Needs) -> str:
    """Return what is lacking in words, or an empty text if nothing is."""
    groups = {
        "models": [_describe_model(model) for model in lacks.models],
        "node packs": [pack.name for pack in lacks.node_packs],
        "node classes": lacks.node_classes,
    }
    return "; ".join(f"{kind} {', '.join(names)}" for kind, names in groups.items() if names)


def _describe_model(model: Model) -> str:
    details = [detail for detail in (model.folder, model.link) if detail]
    if not details:
        return model.path
    return f"{model.path} ({', from '.join(details)})"


def _find_in_definitions(app: CheckedApp | Needs, object_info: Json, prompt: Json | None = None) -> Needs:
    """Return what `object_info` lacks. A model keeps only those of its `uses` that are sure to fail."""
    needs = needs_of(app)
    listed = _ListedModels(object_info)
    models = []
    if isinstance(app, CheckedApp):
        models = _models_that_loaders_lack(needs, prompt or app.prompt, object_info, listed)
    models += [model for model in needs.models if not model.uses and not _is_listed(model, listed)]
    classes = [name for name in needs.node_classes if name not in object_info]
    packs = _absent_packs(needs, object_info) if classes else []
    return Needs(models, packs, classes)


def _models_that_loaders_lack(needs: Needs, prompt: Json, object_info: Json, listed: _ListedModels) -> list[Model]:
    models_by_use: dict[ModelUse, Model] = {}
    for model in needs.models:
        models_by_use.update(dict.fromkeys(model.uses, model))
    needed = {node_id: prompt[node_id] for node_id in needed_nodes(prompt, object_info)}
    failing_uses: dict[Model, list[ModelUse]] = {}
    for use in model_uses(needed or prompt):  # a prompt without any output is not thereby ready
        folder = usual_folder(use.class_type, use.widget)
        model = replace(models_by_use.get(use) or Model(use.value, folder), uses=())
        spec = node_specs(object_info, prompt[use.node]).get(use.widget)
        if spec and spec.choices is not None:
            offered = (with_slashes(str(choice)) for choice in spec.choices)
            if with_slashes(use.value) not in offered:
                failing_uses.setdefault(model, []).append(use)
        elif not _is_listed(replace(model, folder=folder or model.folder), listed):
            uses = failing_uses.setdefault(model, [])
            # A row of a LoRA stack is sure to fail. Free text may name a file that the node fetches or writes.
            is_free_text = spec is not None and spec.type == "STRING"
            if folder and not is_free_text:
                uses.append(use)
    return [replace(model, uses=tuple(uses)) for model, uses in failing_uses.items()]


def _listed_models(object_info: Json) -> dict[str | None, set[str]]:
    listed: dict[str | None, set[str]] = defaultdict(set)
    for class_type, definition in object_info.items():
        for spec in class_specs(definition):
            names = {with_slashes(choice) for choice in spec.choices or () if is_model_file(choice)}
            listed[None] |= names
            listed[usual_folder(class_type, spec.name)] |= names
    return listed


def _is_listed(model: Model, listed: _ListedModels) -> bool:
    folder = model.folder if is_usual_folder(model.folder) else None
    return with_slashes(model.path) in listed.by_folder[folder]


def _absent_packs(needs: Needs, object_info: Json) -> list[NodePack]:
    """Return the packs that ComfyUI lacks.

    Unless its classes are known, a pack goes by its folder, which is unsure. So ask only when some class is missing.
    """
    modules = {str(member(object_info, name).get("python_module")).lower() for name in object_info}
    absent = []
    for pack in needs.node_packs:
        if pack.classes:
            is_present = all(name in object_info for name in pack.classes)
        else:
            is_present = f"custom_nodes.{file_name(pack.name).lower()}" in modules
        if not is_present:
            absent.append(pack)
    return absent
