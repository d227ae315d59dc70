"""A plan has an item for each model, which says whether it is here, and else where it would come from and go."""

import os
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ...bundle.dependencies.model_files import MODEL_SUFFIX
from ...bundle.dependencies.requirements import Model, file_link, with_slashes
from ...bundle.errors import InvalidApp
from ...comfyui.folders import NOT_MODELS, Folders
from ...comfyui.jobs import Progress
from ...disk import safe_name
from ...protocol.sources import ModelSource
from . import sites, substitutes
from .plan import Consent, PlanItem
from .sites import ModelLink
from .substitutes import Substitute

_ONLY_WEIGHTS = (".safetensors", ".sft", ".gguf")  # any other format can hold code
_MAX_PATH_PARTS = 8


@dataclass(frozen=True)
class _Candidate:
    """A _Candidate is a link on an allowed site from which a model could be downloaded."""

    link: ModelLink
    source: ModelSource
    origin: str  # who named the link
    is_certain: bool  # whether the link is known to be of this model, and not only of its name


def file_to_get(model: Model) -> str:
    """Return the name of a model's file. A prompt's text names an embedding or a LoRA without its ending."""
    is_from_text = not model.uses and model.folder in ("embeddings", "loras")
    if is_from_text and not MODEL_SUFFIX.search(model.path):
        return f"{model.path}.safetensors"
    return model.path


async def item_for_present(
    model: Model, substitute: Substitute | None, folders: Folders, progress: Progress | None
) -> PlanItem:
    """Return the item for a model that ComfyUI has, with a note on whether it is the creator's file."""
    folder = substitutes.folder_of(model, folders)
    name = model.path
    note = ""
    if substitute:
        name = substitute.name
        note = substitute.describe(model)
    is_pinned = model.sha256 and model.size is not None
    if is_pinned and folder and folders.file(folder, name):
        if await substitutes.find_by_digest(folders, model, [name], progress):
            note = note or "It has the creator's digest."
        else:
            note = f"{note} It is not the creator's file, so results may differ. It is left as it is.".strip()
    return PlanItem("model", model.path, "here", note, size=model.size, sha256=model.sha256, folder=folder)


def item_for_absent(model: Model, registry_sources: list[ModelSource], folders: Folders) -> PlanItem:
    """Return the item for a model that ComfyUI lacks, with the best link to it and the place for its file."""
    item = PlanItem("model", model.path, "unavailable", size=model.size, sha256=model.sha256, folder=model.folder)
    candidates = _candidates(model, registry_sources)
    if not candidates:
        note = f"Get it yourself: {sites.ADVICE}." if model.links else "No link is known."
        return replace(item, source=model.link, note=note)

    certain = [candidate for candidate in candidates if candidate.is_certain]
    best = (certain or candidates)[0]
    folder = substitutes.folder_of(model, folders)
    if not folder and not model.folder:
        folder = folders.named(best.source.directory)
    item = replace(
        item,
        source=best.link.url,
        origin=best.origin,
        size=best.source.size if model.size is None else model.size,
        sha256=model.sha256 or best.source.sha256,
        folder=folder or model.folder or best.source.directory,
    )
    try:
        path = _free_place(folders, folder, item.folder, file_to_get(model))
    except InvalidApp as error:
        return replace(item, note=f"It is not downloaded: {error}.")

    links: tuple[ModelLink, ...] = (best.link,)
    if certain and model.sha256:  # the digest checks the file, so the other links can stand in for the best
        links = tuple(dict.fromkeys(candidate.link for candidate in certain))
    notes = []
    if not best.is_certain:
        notes.append("A guess, by its name alone.")
    if not item.sha256:
        notes.append("No digest is known to check it by.")
    return replace(item, state="missing", note=" ".join(notes), path=path, asks=_consents(path, best), _from=links)


def _candidates(model: Model, registry_sources: list[ModelSource]) -> list[_Candidate]:
    """Return the app's own links, and then the registry's, without those on sites that are not allowed."""
    app_sources = [ModelSource(url=url, match="digest", origin="app", origin_name="") for url in model.links]
    candidates = []
    for source in (*app_sources, *registry_sources):
        link = sites.allowed_link(file_link(source.url))
        if not link:
            continue
        if source in app_sources:
            candidates.append(_Candidate(link, source, "this app", is_certain=True))
            continue
        # Only the app's own digest makes another's link certain, whatever a registry says.
        is_certain = source.match == "digest" and bool(model.sha256)
        candidates.append(_Candidate(link, source, f"the {source.origin} {source.origin_name}", is_certain))
    return candidates


def _consents(path: str, candidate: _Candidate) -> tuple[Consent, ...]:
    """Return what the user must allow before a model is downloaded."""
    consents: list[Consent] = []
    if not path.lower().endswith(_ONLY_WEIGHTS):
        consents.append("other-formats")
    if not candidate.is_certain:
        consents.append("guesses")
    return tuple(consents) or ("models",)


def _free_place(folders: Folders, folder: str | None, stated_folder: str | None, name: str) -> str:
    """Return the path for a new model, or raise with why it has none. `folder` is None if ComfyUI lacks it."""
    if not folder:
        if stated_folder:
            raise InvalidApp(f"this ComfyUI has no model folder {stated_folder}, which a node pack may add")
        raise InvalidApp("its folder is unknown")
    path = place_for(folders, folder, name)
    if folders.is_here and (folders.file(folder, name) or os.path.lexists(path)):
        raise InvalidApp("a file of that name is there already, though its loader does not offer it")
    return path


def place_for(folders: Folders, folder: str, name: str) -> str:
    """Return a model's path on ComfyUI's machine, or raise `InvalidApp`. Its name and folder are a stranger's words."""
    parts = with_slashes(name).split("/")
    is_plain = all(part == safe_name(part) and not part.startswith(".") for part in parts)
    if not is_plain or len(parts) > _MAX_PATH_PARTS:
        raise InvalidApp("its name is not a plain path inside its folder")
    if not MODEL_SUFFIX.search(name):
        raise InvalidApp("its ending is not a model's")
    roots = [with_slashes(root) for root in folders.paths[folder]]
    # ComfyUI lists `unet`, the old name of `diffusion_models`, first.
    roots.sort(key=lambda root: PurePosixPath(root).name == "unet")
    for root in roots:
        path = "/".join([root.rstrip("/"), *parts])
        if not _is_forbidden(folders, path):
            return path
    raise InvalidApp(f"the folder {folder} lies in custom_nodes or configs, where nothing is put")


def _is_forbidden(folders: Folders, path: str) -> bool:
    """Say whether a path lies where ComfyUI keeps code or configs."""
    if "custom_nodes" in with_slashes(path).lower().split("/"):
        return True
    real_path = _real_path(folders, path)
    for name in NOT_MODELS:
        for root in folders.paths.get(name, ()):
            if real_path.is_relative_to(_real_path(folders, root)):
                return True
    return False


def _real_path(folders: Folders, path: str) -> PurePosixPath:
    """Return a path with its links followed, which can be done only on this machine's disk."""
    if folders.is_here:
        return PurePosixPath(Path(path).resolve().as_posix())
    return PurePosixPath(with_slashes(path))
