"""Finds a model that ComfyUI has under another name, or in a folder that no loader lists."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...bundle.dependencies.model_files import goes_by, usual_folder
from ...bundle.dependencies.requirements import Model, file_name, with_slashes
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...comfyui import folders
from ...comfyui.connection import ComfyUI
from ...comfyui.definitions import node_specs
from ...comfyui.folders import Folders
from ...comfyui.jobs import Progress
from . import digests


@dataclass(frozen=True)
class StandIn:
    name: str  # as ComfyUI lists it
    is_certain: bool

    def in_words(self, model: Model) -> str:
        why = "the same file" if self.is_certain else "the only file of that name"
        return f"{self.name} is used for {model.path}, as {why}."


def folder_of(model: Model, places: Folders) -> str | None:
    """Where its loader looks, which counts for more than what its creator said."""
    usual = (usual_folder(use.class_type, use.widget) for use in model.uses)
    return next(filter(None, map(places.named, (*usual, model.folder))), None)


def namesake(path: str, offered: Iterable[str], others: Iterable[Model]) -> str | None:
    """Unless the app needs that file as another model: many are called `model.safetensors`."""
    found = [name for name in offered if file_name(name) == file_name(path)]
    is_spare = len(found) == 1 and all(with_slashes(other.path) != with_slashes(found[0]) for other in others)
    return found[0] if is_spare else None


def offered_for(model: Model, prompt: Json, object_info: Json) -> list[str] | None:
    """The files that its loader offers, if that has a list."""
    specs = (node_specs(object_info, prompt[use.node]).get(use.widget) for use in model.uses)
    return next((list(map(str, spec.choices)) for spec in specs if spec and spec.choices is not None), None)


async def find(
    comfyui: ComfyUI, lacking: list[Model], app: CheckedApp, prompt: Json, object_info: Json
) -> dict[Model, StandIn]:
    """By its digest, or else as the only file of its name."""
    places, found = await folders.read(comfyui) if any(model.sha256 for model in lacking) else Folders({}, False), {}
    for model in lacking:
        offered = offered_for(model, prompt, object_info) or []
        if same := await same_file(places, model, offered):
            found[model] = StandIn(same, is_certain=True)
        elif alike := namesake(model.path, offered, app.needs.models):
            found[model] = StandIn(alike, is_certain=False)
    return found


async def is_in_folder(comfyui: ComfyUI, places: Folders, model: Model) -> bool:
    if not (folder := folder_of(model, places)):
        return False
    listed = await folders.listed(comfyui, folder)
    return any(goes_by(name, model.path) for name in listed) or bool(places.file(folder, model.path))


async def same_file(
    places: Folders, model: Model, offered: Iterable[str], progress: Progress | None = None
) -> str | None:
    """Of the `offered` files, one with the model's digest. Only those of its size are read."""
    folder = folder_of(model, places)
    for name in offered if folder and model.sha256 else ():
        file = places.file(str(folder), name)
        if file and file.stat().st_size == model.size and await digests.of_file(file, progress) == model.sha256:
            return name
    return None
