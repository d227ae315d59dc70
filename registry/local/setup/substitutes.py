"""This module finds a model that ComfyUI has under another name, or in a folder that no loader lists."""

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
class Substitute:
    """A Substitute is a file of ComfyUI's that a run uses in place of the model that the app names."""

    name: str  # as ComfyUI lists it
    is_certain: bool  # whether it has the model's digest, and not only its name

    def describe(self, model: Model) -> str:
        reason = "the same file" if self.is_certain else "the only file of that name"
        return f"{self.name} is used for {model.path}, as {reason}."


async def find(
    comfyui: ComfyUI, lacking: list[Model], app: CheckedApp, prompt: Json, object_info: Json
) -> dict[Model, Substitute]:
    """Return a substitute for each lacking model that has one: by its digest, or else as the only file of its name."""
    model_folders = Folders({}, False)
    if any(model.sha256 for model in lacking):
        model_folders = await folders.read(comfyui)
    substitutes = {}
    for model in lacking:
        offered = offered_for(model, prompt, object_info)
        same_digest = await find_by_digest(model_folders, model, offered)
        same_name = find_by_name(model.path, offered, app.needs.models)
        if same_digest:
            substitutes[model] = Substitute(same_digest, is_certain=True)
        elif same_name:
            substitutes[model] = Substitute(same_name, is_certain=False)
    return substitutes


def offered_for(model: Model, prompt: Json, object_info: Json) -> list[str]:
    """Return the files that a model's loader offers, if that has a list."""
    for use in model.uses:
        spec = node_specs(object_info, prompt[use.node]).get(use.widget)
        if spec and spec.choices is not None:
            return [str(choice) for choice in spec.choices]
    return []


async def find_by_digest(
    model_folders: Folders, model: Model, offered: Iterable[str], progress: Progress | None = None
) -> str | None:
    """Return one of the `offered` files that has the model's digest. Only those of its size are read."""
    folder = folder_of(model, model_folders)
    if not folder or not model.sha256:
        return None
    for name in offered:
        file = model_folders.file(folder, name)
        if not file or file.stat().st_size != model.size:
            continue
        if await digests.of_file(file, progress) == model.sha256:
            return name
    return None


def find_by_name(path: str, offered: Iterable[str], app_models: Iterable[Model]) -> str | None:
    """Return the only one of the `offered` files that has a model's name, in whatever subfolder."""
    matches = [name for name in offered if file_name(name) == file_name(path)]
    if len(matches) != 1:
        return None
    # The app may need that file as another model, since many are called `model.safetensors`.
    if any(with_slashes(other.path) == with_slashes(matches[0]) for other in app_models):
        return None
    return matches[0]


def folder_of(model: Model, model_folders: Folders) -> str | None:
    """Return ComfyUI's folder for a model. Where its loader looks counts for more than what its creator said."""
    loader_folders = [usual_folder(use.class_type, use.widget) for use in model.uses]
    for name in (*loader_folders, model.folder):
        folder = model_folders.named(name)
        if folder:
            return folder
    return None


async def is_in_folder(comfyui: ComfyUI, model_folders: Folders, model: Model) -> bool:
    """Say whether a model's folder has it, even if no loader offers it."""
    folder = folder_of(model, model_folders)
    if not folder:
        return False
    names = await folders.list_models(comfyui, folder)
    if any(goes_by(name, model.path) for name in names):
        return True
    return bool(model_folders.file(folder, model.path))
