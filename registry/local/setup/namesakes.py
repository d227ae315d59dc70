"""A namesake is a file of the user's that has the name of an app's model, and another digest.

The user chooses: the creator's file is fetched beside it, or theirs is accepted. Runs follow that choice.
"""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from ...bundle.dependencies.requirements import Model, with_slashes
from ...bundle.errors import AppError
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...client.config import config_file, write_config
from ...comfyui import folders
from ...comfyui.connection import ComfyUI
from ...comfyui.folders import Folders
from ...comfyui.jobs import Progress
from ..store import records
from . import digests, substitutes
from .substitutes import Substitute


@dataclass
class RunChoices:
    """RunChoices are the files that a run uses in place of namesakes, and notes on those that it keeps."""

    substitutes: dict[Model, Substitute] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def name_beside(model: Model) -> str:
    """Return the name under which the creator's file is put beside a namesake."""
    stem, _, ending = model.path.rpartition(".")
    return f"{stem}.{(model.sha256 or '')[:8]}.{ending}"


def file_of(model: Model, name: str, model_folders: Folders) -> Path | None:
    """Return the file of that name which the model's loader would read, if it is on this disk."""
    folder = substitutes.folder_of(model, model_folders)
    return model_folders.file(folder, name) if folder else None


async def differs(file: Path, model: Model, progress: Progress | None) -> bool:
    """Say whether a file is another than the pinned model. It is read only if its size does not tell."""
    return _has_another_size(file, model) or await digests.of_file(file, progress) != model.sha256


def accept(file: Path, sha256: str) -> None:
    """Record that the user takes this file, as it is now, for the model with that digest."""
    try:
        write_config(_acceptance_file(file, sha256), digests.stamp(file).encode())
    except OSError as error:
        raise AppError(f"the choice of {file} cannot be recorded: {error.strerror}") from None


def is_accepted(file: Path, model: Model) -> bool:
    try:
        return _acceptance_file(file, model.sha256 or "").read_bytes() == digests.stamp(file).encode()
    except OSError:
        return False


async def for_run(comfyui: ComfyUI, app: CheckedApp, prompt: Json, object_info: Json) -> RunChoices:
    """Return what a run does about namesakes. A file that no setup has read is not read for this."""
    choices = RunChoices()
    pinned = [model for model in app.needs.models if model.sha256 and _is_loaded_as_published(model, prompt)]
    if not pinned:
        return choices
    model_folders = await folders.read(comfyui)
    records.note_comfyui(model_folders)
    for model in pinned:
        offered = substitutes.offered_for(model, prompt, object_info)
        beside = [name for name in offered if with_slashes(name) == with_slashes(name_beside(model))]
        if beside and not model_folders.is_here:
            choices.substitutes[model] = Substitute(beside[0], is_certain=True)
        file = file_of(model, model.path, model_folders)
        if not file or not (beside or _is_known_to_differ(file, model)):
            continue
        right_name = await find_right_file(model, offered, model_folders)
        if right_name:
            choices.substitutes[model] = Substitute(right_name, is_certain=True)
        elif not is_accepted(file, model):
            choices.notes.append(f"Your {model.path} is not the creator's file, so results may differ: set the app up.")
    return choices


async def find_right_file(
    model: Model, offered: list[str], model_folders: Folders, progress: Progress | None = None
) -> str | None:
    """Return the name under which the creator's file lies beside a namesake, if it does."""
    for name in offered:
        file = file_of(model, name, model_folders)
        is_beside = with_slashes(name) == with_slashes(name_beside(model))
        if file and is_beside and not await differs(file, model, progress):
            return name
    others = [name for name in offered if with_slashes(name) != with_slashes(model.path)]
    return await substitutes.find_by_digest(model_folders, model, others, progress)


def _is_loaded_as_published(model: Model, prompt: Json) -> bool:
    """Say whether the run's values have left each of a model's loaders as it was."""
    values = [prompt.get(use.node, {}).get("inputs", {}).get(use.widget) for use in model.uses]
    return {with_slashes(str(value)) for value in values} == {with_slashes(model.path)}


def _has_another_size(file: Path, model: Model) -> bool:
    return model.size not in (None, file.stat().st_size)


def _is_known_to_differ(file: Path, model: Model) -> bool:
    return _has_another_size(file, model) or digests.cached(file) not in (None, model.sha256)


def _acceptance_file(file: Path, sha256: str) -> Path:
    name = hashlib.sha256(os.fsencode(file.resolve()) + sha256.encode()).hexdigest()
    return config_file("accepted-models") / name
