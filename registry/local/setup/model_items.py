"""The plan for each model: whether it is here, and else where it would come from and go."""

import os
from dataclasses import replace

from ...bundle.dependencies.model_files import MODEL_SUFFIX
from ...bundle.dependencies.requirements import Model, file_link
from ...bundle.errors import InvalidApp
from ...comfyui.folders import Folders
from ...comfyui.jobs import Progress
from ...protocol.sources import ModelSource
from . import sites, substitutes
from .model_paths import place_for
from .plan import Consent, PlanItem
from .sites import Link
from .substitutes import StandIn

_ONLY_WEIGHTS = (".safetensors", ".sft", ".gguf")  # any other format can hold code


def file_to_get(model: Model) -> str:
    """Text names a model without its ending."""
    is_from_text = not model.uses and model.folder in ("embeddings", "loras") and not MODEL_SUFFIX.search(model.path)
    return f"{model.path}.safetensors" if is_from_text else model.path


async def present(model: Model, stand_in: StandIn | None, places: Folders, progress: Progress | None) -> PlanItem:
    folder, name = substitutes.folder_of(model, places), stand_in.name if stand_in else model.path
    note = stand_in.in_words(model) if stand_in else ""
    if model.sha256 and model.size is not None and folder and places.file(folder, name):
        if await substitutes.same_file(places, model, [name], progress):
            note = note or "It has the creator's digest."
        else:
            note = f"{note} It is not the creator's file, so results may differ. It is left as it is.".strip()
    return PlanItem("model", model.path, "here", note, size=model.size, sha256=model.sha256, folder=folder)


def absent(model: Model, answers: list[ModelSource], places: Folders) -> PlanItem:
    own = [ModelSource(url=url, match="digest", origin="app", origin_name="") for url in model.links]
    usable = [(source, link) for source in (*own, *answers) if (link := sites.allowed(file_link(source.url)))]
    item = PlanItem("model", model.path, "unavailable", size=model.size, sha256=model.sha256, folder=model.folder)
    if not usable:
        return replace(
            item, source=model.link, note=f"Get it yourself: {sites.ADVICE}." if own else "No link is known."
        )
    # Only the app's own digest makes another's link certain, whatever a registry says.
    certain = [
        (source, link) for source, link in usable if source in own or (source.match == "digest" and model.sha256)
    ]
    source, link = (certain or usable)[0]
    folder = substitutes.folder_of(model, places) or (None if model.folder else places.named(source.directory))
    item = replace(
        item,
        source=link.url,
        origin="this app" if source in own else f"the {source.origin} {source.origin_name}",
        size=source.size if model.size is None else model.size,
        sha256=model.sha256 or source.sha256,
        folder=folder or model.folder or source.directory,
    )
    try:
        path = _free_place(places, folder, item.folder, file_to_get(model))
    except InvalidApp as error:
        return replace(item, note=f"It is not downloaded: {error}.")
    asks: list[Consent] = [] if path.lower().endswith(_ONLY_WEIGHTS) else ["other-formats"]
    asks += [] if certain else ["guesses"]
    links: tuple[Link, ...] = tuple(dict.fromkeys(link for _, link in certain)) if certain and model.sha256 else (link,)
    notes = ["A guess, by its name alone." * (not certain), "No digest is known to check it by." * (not item.sha256)]
    note = " ".join(filter(None, notes))
    return replace(item, state="missing", note=note, path=path, asks=tuple(asks) or ("models",), _from=links)


def _free_place(places: Folders, folder: str | None, named: str | None, name: str) -> str:
    if not folder:
        raise InvalidApp(
            f"this ComfyUI has no model folder {named}, which a node pack may add" if named else "its folder is unknown"
        )
    path = place_for(places, folder, name)
    if places.is_here and (places.file(folder, name) or os.path.lexists(path)):
        raise InvalidApp("a file of that name is there already, though its loader does not offer it")
    return path
