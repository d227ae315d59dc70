"""What a ComfyUI lacks for an app. Nothing is ever installed."""

import asyncio
from collections.abc import Sequence

from ..bundle.jsonio import Json, member
from ..bundle.model_files import is_model_file, model_uses
from ..bundle.needs import RequiredModel as Model
from ..bundle.needs import RequiredPack as NodePack
from ..bundle.needs import Requirements, file_name
from ._comfyui import ComfyUI, ComfyUIError
from ._object_info import class_specs, needed_nodes, node_specs

_ANSWER_SECONDS = 15


def missing(needs: Requirements, object_info: Json) -> Requirements:
    """The part of `needs` that a ComfyUI with this whole `object_info` does not have."""
    present = {
        _with_slashes(choice)
        for node_class in object_info.values()
        for spec in class_specs(node_class)
        for choice in spec.choices or ()
        if is_model_file(choice)
    }
    classes = [name for name in needs["node_classes"] if name not in object_info]
    models = [model for model in needs["models"] if _with_slashes(model["name"]) not in present]
    return Requirements(models=models, node_packs=_packs(needs, classes, object_info), node_classes=classes)


async def ask_missing(comfyui: ComfyUI, apps: Sequence[Requirements | None]) -> list[Requirements | None]:
    """What ComfyUI lacks for each app, or None where that is not known, as when it cannot be reached."""
    try:
        object_info = await asyncio.wait_for(comfyui.object_info(), _ANSWER_SECONDS)
    except (ComfyUIError, TimeoutError):
        return [None for _ in apps]
    return await asyncio.to_thread(lambda: [needs and missing(needs, object_info) for needs in apps])


def match_models(prompt: Json, needs: Requirements, object_info: Json) -> Requirements:
    """Spell the prompt's models as this ComfyUI lists them, and return what would stop it from running."""
    known, models = {file_name(model["name"]): model for model in needs["models"]}, {}
    for node_id in needed_nodes(prompt, object_info):
        node = prompt[node_id]
        specs = node_specs(object_info, node)
        for widget, name in ((use.widget, use.value) for use in model_uses({node_id: node})):
            choices = specs[widget].choices if widget in specs else None
            listed = {_with_slashes(str(choice)): choice for choice in choices or ()}
            if _with_slashes(name) in listed:
                node["inputs"][widget] = listed[_with_slashes(name)]
            elif choices is not None:
                facts = known.get(file_name(name))
                models[name] = Model(name=name, directory=facts and facts["directory"], url=facts and facts["url"])
    classes = sorted({node["class_type"] for node in prompt.values()} - set(object_info))
    return Requirements(
        models=list(models.values()), node_packs=_packs(needs, classes, object_info), node_classes=classes
    )


def in_words(lacking: Requirements) -> str:
    """Empty if nothing is lacking."""
    models = [
        model["name"]
        + (f" ({where})" if (where := ", from ".join(filter(None, (model["directory"], model["url"])))) else "")
        for model in lacking["models"]
    ]
    groups = {"models": models, "node packs": [pack["name"] for pack in lacking["node_packs"]]}
    groups["node classes"] = lacking["node_classes"]
    return "; ".join(f"{kind} {', '.join(names)}" for kind, names in groups.items() if names)


def _with_slashes(name: str) -> str:
    return name.replace("\\", "/")


def _packs(needs: Requirements, missing_classes: list[str], object_info: Json) -> list[NodePack]:
    """A pack's folder can be called anything, so one is missing only if some class is too."""
    modules = {str(member(object_info, name).get("python_module")).lower() for name in object_info}
    return [
        pack
        for pack in needs["node_packs"]
        if missing_classes and f"custom_nodes.{file_name(pack['name']).lower()}" not in modules
    ]
