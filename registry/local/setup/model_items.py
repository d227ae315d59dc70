"""A plan has an item for each model, which says whether it is here, and else where it would come from and go."""

import os
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ...bundle.dependencies.deps import SiteFacts
from ...bundle.dependencies.model_files import MODEL_SUFFIX
from ...bundle.dependencies.requirements import Model, file_link, with_slashes
from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...comfyui.folders import NOT_MODELS, Folders
from ...comfyui.jobs import Progress
from ...disk import safe_name
from ...protocol.sources import ModelSource
from ..store import records
from . import missing, namesakes, sites, substitutes
from .lookup import Answer, ModelLookup, Question
from .missing import MissingReport
from .plan import Consent, ItemState, PlanItem
from .sites import ModelLink
from .substitutes import Substitute

_ONLY_WEIGHTS = (".safetensors", ".sft", ".gguf")  # any other format can hold code
_MAX_PATH_PARTS = 8
_ACCEPTED = "You have accepted your own file, which is not the creator's, so results may differ."


@dataclass(frozen=True)
class _Candidate:
    """A _Candidate is a link on an allowed site from which a model could be downloaded."""

    link: ModelLink
    source: ModelSource
    origin: str  # who named the link
    is_certain: bool  # whether the link is known to be of this model, and not only of its name
    answer: Answer | None = None  # of its site

    @property
    def file_link(self) -> ModelLink:
        return self.answer.link if self.answer else self.link


@dataclass(frozen=True)
class AbsentModel:
    """An AbsentModel is one that ComfyUI lacks, though it may have another file of that name."""

    model: Model
    own_file: Path | None = None
    can_lie_beside: bool = False  # whether a run could give its loader another name


def file_to_get(model: Model) -> str:
    """Return the name of a model's file. A prompt's text names an embedding or a LoRA without its ending."""
    is_from_text = not model.uses and model.folder in ("embeddings", "loras")
    if is_from_text and not MODEL_SUFFIX.search(model.path):
        return f"{model.path}.safetensors"
    return model.path


async def sort_models(
    app: CheckedApp, report: MissingReport, object_info: Json, folders: Folders, progress: Progress | None
) -> tuple[list[PlanItem], list[AbsentModel]]:
    """Return the items for the models that ComfyUI has, and the models that it lacks."""
    records.note_comfyui(folders)
    # The report's models have other `uses` than the app's, so they are matched by path and folder.
    found = {(model.path, model.folder): substitute for model, substitute in report.substitutes.items()}
    lacking = {(model.path, model.folder) for model in report.lacks.models}
    items = []
    absent = [AbsentModel(model) for model in report.lacks.models]
    for model in missing.wanted_models(app, object_info):
        place = (model.path, model.folder)
        substitute = found.get(place)
        digest_was_checked = model.sha256 and folders.is_here
        if substitute and digest_was_checked and not substitute.is_certain:
            absent.append(AbsentModel(model))  # a run would take the file of its name, which is known to be another
        elif substitute:
            items.append(_item_for_present(model, folders, substitute.describe(model)))
        elif place not in lacking:
            offered = substitutes.offered_for(model, app.prompt, object_info)
            outcome = await _check_file_of_its_name(model, offered, folders, progress)
            if isinstance(outcome, AbsentModel):
                absent.append(outcome)
            else:
                items.append(outcome)
    return items, absent


async def _check_file_of_its_name(
    model: Model, offered: list[str], folders: Folders, progress: Progress | None
) -> PlanItem | AbsentModel:
    file = namesakes.file_of(model, model.path, folders)
    if not file or not model.sha256:
        return _item_for_present(model, folders, "")
    if not await namesakes.differs(file, model, progress):
        return _item_for_present(model, folders, "It has the creator's digest.")
    right_name = await namesakes.find_right_file(model, offered, folders, progress)
    if right_name:
        return _item_for_present(model, folders, Substitute(right_name, is_certain=True).describe(model))
    if namesakes.is_accepted(file, model):
        return _item_for_present(model, folders, _ACCEPTED)
    return AbsentModel(model, file, can_lie_beside=bool(offered))


def _item_for_present(model: Model, folders: Folders, note: str) -> PlanItem:
    return replace(_item(model, "here"), note=note, folder=substitutes.folder_of(model, folders))


def _item(model: Model, state: ItemState) -> PlanItem:
    item = PlanItem("model", model.path, state, size=model.size, sha256=model.sha256, folder=model.folder)
    return replace(item, license=model.license, gated=model.gated)


def as_accepted(item: PlanItem) -> PlanItem:
    """Return a model's item as it is once the user has accepted their own file."""
    present = replace(item, state="here", note=_ACCEPTED, own_file=None)
    return replace(present, source=None, origin=None, path=None, asks=(), _from=())


async def items_for_absent(
    absent: list[AbsentModel], registry_sources: list[list[ModelSource]], folders: Folders
) -> list[PlanItem]:
    """Return the items for the models that ComfyUI lacks, with what their sites say of them."""
    choices = [_candidates(lack.model, sources) for lack, sources in zip(absent, registry_sources, strict=True)]
    questions = []
    for lack, candidates in zip(absent, choices, strict=True):
        questions += [_question(lack.model, candidate) for candidate in candidates]
    answers = await ModelLookup().ask(questions)

    items = []
    for lack, candidates in zip(absent, choices, strict=True):
        answered = [
            replace(candidate, answer=answers.get(_question(lack.model, candidate))) for candidate in candidates
        ]
        item = _item_for_absent(lack, answered, folders)
        if lack.own_file:
            note = f"Your file of that name is not the creator's. {item.note}"
            item = replace(item, note=note, own_file=str(lack.own_file))
        items.append(item)
    return items


def _question(model: Model, candidate: _Candidate) -> Question:
    return Question(candidate.link, file_to_get(model), model.sha256 or candidate.source.sha256)


def _item_for_absent(lack: AbsentModel, candidates: list[_Candidate], folders: Folders) -> PlanItem:
    """Return the item for a model that ComfyUI lacks, with the best link to it and the place for its file."""
    model = lack.model
    usable = [candidate for candidate in candidates if not _fault_of(candidate, model)]
    if not usable:
        return replace(_item(model, "unavailable"), source=model.link, note=_why_no_link(model, candidates))

    certain = [candidate for candidate in usable if candidate.is_certain]
    best = (certain or usable)[0]
    folder = substitutes.folder_of(model, folders)
    if not folder and not model.folder:
        folder = folders.named(best.source.directory)
    item = replace(
        _item(_as_known(model, best), "unavailable"),
        source=best.link.url,
        origin=best.origin,
        folder=folder or model.folder or best.source.directory,
    )
    if lack.own_file and not lack.can_lie_beside:
        return replace(item, note="Its node takes no other name, so move yours away to get the creator's.")
    name = namesakes.name_beside(model) if lack.own_file else file_to_get(model)
    try:
        path = _free_place(folders, folder, item.folder, name)
    except InvalidApp as error:
        return replace(item, note=f"It is not downloaded: {error}.")

    links: tuple[ModelLink, ...] = (best.file_link,)
    if certain and model.sha256:  # the digest checks the file, so the other links can stand in for the best
        links = tuple(dict.fromkeys(candidate.file_link for candidate in certain))
    notes = []
    if lack.own_file:
        notes.append(f"Theirs is put beside it, as {name}.")
    if not best.is_certain:
        notes.append("A guess, by its name alone.")
    if not item.sha256:
        notes.append("No digest is known to check it by.")
    return replace(item, state="missing", note=" ".join(notes), path=path, asks=_consents(path, best), _from=links)


def _as_known(model: Model, candidate: _Candidate) -> Model:
    """Return the model with what it lacks: from the link's site, or else from whoever named the link."""
    if candidate.answer:
        model = candidate.answer.facts.complete(model)
    return SiteFacts(candidate.source.sha256, candidate.source.size).complete(model)


def _fault_of(candidate: _Candidate, model: Model) -> str | None:
    """Return why nothing can be downloaded from a link, if that is known."""
    if candidate.file_link.is_page:
        return "Its link is a page on Civitai, which has not said which file is meant."
    if candidate.answer and candidate.answer.facts.contradict(model):
        return "Its link has another file now than the app was made with."
    return None


def _why_no_link(model: Model, candidates: list[_Candidate]) -> str:
    if candidates:
        return _fault_of(candidates[0], model) or ""
    if model.links:
        return f"Get it yourself: {sites.ADVICE}."
    return "No link is known."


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
