"""What a ComfyUI lacks for an app. Nothing is installed here."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...bundle.dependencies.model_files import is_model_file, is_usual_folder, model_uses, usual_folder
from ...bundle.dependencies.requirements import Model, Needs, NodePack, Requirements, Use, file_name, with_slashes
from ...bundle.jsonio import Json, member
from ...bundle.model import CheckedApp
from ...bundle.public import Bundle, checked
from ...client import App, RegistryClient
from ...comfyui import folders
from ...comfyui.connection import ComfyUI, ComfyUIError
from ...comfyui.definitions import class_specs, needed_nodes, node_specs
from . import substitutes
from .substitutes import StandIn

_ANSWER_SECONDS = 15

_Listed = dict[str | None, set[str]]  # the model files that loaders offer, by folder; all of them under None


@dataclass(frozen=True)
class Findings:
    lacks: Needs
    stand_ins: dict[Model, StandIn]


def missing(needs: Bundle | Requirements, object_info: Json) -> Requirements:
    """What a ComfyUI with this whole `object_info` lacks for a bundle.

    Bare `requirements` do not say which node uses a model, so there one that no output needs counts too.
    """
    if not isinstance(needs, Bundle):
        return lacking(Needs.from_json(needs), object_info).as_json()
    lacks = lacking(app := checked(needs), object_info)
    offered = {model: substitutes.offered_for(model, app.prompt, object_info) or () for model in lacks.models}
    models = [model for model in lacks.models if not substitutes.namesake(model.path, offered[model], app.needs.models)]
    return replace(lacks, models=models).as_json()


def lacking(app: CheckedApp | Needs, object_info: Json, prompt: Json | None = None) -> Needs:
    """`prompt` is the app's with a run's values in it. A model keeps the `uses` that are sure to fail."""
    needs, listed = needs_of(app), _listed_models(object_info)
    models = _unmet_uses(needs, prompt or app.prompt, object_info, listed) if isinstance(app, CheckedApp) else []
    models += [model for model in needs.models if not model.uses and not _is_listed(model, listed)]
    classes = [name for name in needs.node_classes if name not in object_info]
    return Needs(models, _absent_packs(needs, object_info) if classes else [], classes)


def wanted_models(app: CheckedApp, object_info: Json) -> list[Model]:
    """Without those that no output depends on."""
    needed = set(needed_nodes(app.prompt, object_info)) or app.prompt.keys()
    return [model for model in app.needs.models if not model.uses or any(use.node in needed for use in model.uses)]


async def unused_models(comfyui: ComfyUI, app: CheckedApp | Needs) -> list[Model]:
    """Those that never count as lacking, whether they are here or not."""
    if not isinstance(app, CheckedApp):
        return []
    wanted = wanted_models(app, await comfyui.object_info(node["class_type"] for node in app.prompt.values()))
    return [model for model in app.needs.models if model not in wanted]


def stops_a_run(lacks: Needs, prompt: Json) -> bool:
    """What a creator only listed may be where no loader shows it, so that alone is no reason to refuse."""
    return any(model.uses for model in lacks.models) or any(
        node["class_type"] in lacks.node_classes for node in prompt.values()
    )


async def ask(
    comfyui: ComfyUI, apps: Sequence[CheckedApp | Needs | None], prompt: Json | None = None
) -> list[Needs | None]:
    """What ComfyUI lacks for each app, or None where that is not known, as when it cannot be reached."""
    try:
        object_info = await asyncio.wait_for(comfyui.object_info(), _ANSWER_SECONDS)
        return [(await look(comfyui, app, object_info, prompt)).lacks if app else None for app in apps]
    except (ComfyUIError, TimeoutError):
        return [None for _ in apps]


async def look(comfyui: ComfyUI, app: CheckedApp | Needs, object_info: Json, prompt: Json | None = None) -> Findings:
    """As `lacking`, but it also looks into ComfyUI's folders."""
    lacks, found = await asyncio.to_thread(lacking, app, object_info, prompt), {}
    if isinstance(app, CheckedApp):
        found = await substitutes.find(comfyui, lacks.models, app, prompt or app.prompt, object_info)
    models = [model for model in lacks.models if model not in found]
    if unlisted := [model for model in models if not model.uses and model.folder]:
        places = await folders.read(comfyui)
        there = [model for model in unlisted if await substitutes.is_in_folder(comfyui, places, model)]
        models = [model for model in models if model not in there]
    return Findings(replace(lacks, models=models), found)


async def confirm(comfyui: ComfyUI, app: CheckedApp, own_classes: Json, prompt: Json | None = None) -> Findings:
    """The same from the definitions of the app's own classes. All others are slow to get, and seldom needed."""
    if (lacks := lacking(app, own_classes, prompt)).is_empty:
        return Findings(lacks, {})
    return await look(comfyui, app, await comfyui.object_info(), prompt)


async def on_registry(client: RegistryClient, card: App) -> CheckedApp | Needs:
    """Enough of a registry's app to ask about. Which models it really needs, only its prompt can say."""
    detail = card if card.requirements or not card.sha256 else await client.get(card.id)
    if detail.needs and not detail.needs.models:
        return detail.needs
    return await asyncio.to_thread(checked, (await client.download(card.id)).bundle)


def needs_of(app: CheckedApp | Needs) -> Needs:
    return app.needs if isinstance(app, CheckedApp) else app


def what_was_checked(needs: Needs) -> str:
    """For when nothing is lacking. A node can load models that no input names, as by a preset."""
    caveat = " A node pack may load further models by itself." if needs.node_packs else ""
    return f"This ComfyUI has the nodes and the models that the app names.{caveat}"


def in_words(lacks: Needs) -> str:
    """Empty if nothing is lacking."""
    models = [
        model.path + (f" ({where})" if (where := ", from ".join(filter(None, (model.folder, model.link)))) else "")
        for model in lacks.models
    ]
    groups = {"models": models, "node packs": [pack.name for pack in lacks.node_packs]}
    groups["node classes"] = lacks.node_classes
    return "; ".join(f"{kind} {', '.join(names)}" for kind, names in groups.items() if names)


def _unmet_uses(needs: Needs, prompt: Json, object_info: Json, listed: _Listed) -> list[Model]:
    known = {use: model for model in needs.models for use in model.uses}
    unmet: dict[Model, list[Use]] = {}
    needed = {node_id: prompt[node_id] for node_id in needed_nodes(prompt, object_info)}
    for use in model_uses(needed or prompt):  # a prompt without any output is not thereby ready
        folder = usual_folder(use.class_type, use.widget)
        model = replace(known.get(use) or Model(use.value, folder), uses=())
        spec = node_specs(object_info, prompt[use.node]).get(use.widget)
        if spec and spec.choices is not None:
            if with_slashes(use.value) not in map(with_slashes, map(str, spec.choices)):
                unmet.setdefault(model, []).append(use)
        elif not _is_listed(replace(model, folder=folder or model.folder), listed):
            # A row of a LoRA stack is sure to fail. Free text may name a file that the node fetches or writes.
            unmet.setdefault(model, []).extend([use] if folder and not (spec and spec.type == "STRING") else [])
    return [replace(model, uses=tuple(uses)) for model, uses in unmet.items()]


def _listed_models(object_info: Json) -> _Listed:
    listed: _Listed = defaultdict(set)
    for class_type, node_class in object_info.items():
        for spec in class_specs(node_class):
            files = {with_slashes(choice) for choice in spec.choices or () if is_model_file(choice)}
            for folder in {None, usual_folder(class_type, spec.name)}:
                listed[folder] |= files
    return listed


def _is_listed(model: Model, listed: _Listed) -> bool:
    return with_slashes(model.path) in listed[model.folder if is_usual_folder(model.folder) else None]


def _absent_packs(needs: Needs, object_info: Json) -> list[NodePack]:
    """Unless its classes are known, a pack goes by its folder. So this is asked only when some class is missing."""
    modules = {str(member(object_info, name).get("python_module")).lower() for name in object_info}

    def is_absent(pack: NodePack) -> bool:
        if pack.classes:
            return any(name not in object_info for name in pack.classes)
        return f"custom_nodes.{file_name(pack.name).lower()}" not in modules

    return list(filter(is_absent, needs.node_packs))
