"""Finds what an app tells the registry about where models and node packs can be had. It runs in a worker."""

import re

from ...bundle.dependencies.from_graphs import is_core_pack, packs_of_classes
from ...bundle.dependencies.requirements import Model
from ...bundle.limits import MAX_DEPENDENCIES
from ...bundle.model import CheckedApp
from ...storage.claims import Claim
from ..catalogue.sources import name_subject
from ..moderation import blocklist

# A pack's name is a registry id or owner/name. Clients put it into commands and URLs.
_PACK_NAME = re.compile(r"\w[\w.-]{0,99}(/\w[\w.-]{0,99})?", re.ASCII)


def claims_of(app: CheckedApp) -> list[Claim]:
    """Return an app's claims. It gets one answer for each subject, so that one app cannot fill a reply."""
    about_models = {}
    for model in reversed(app.needs.models):  # so that the first model's claim is the one that stays
        for claim in model_claims(model):
            about_models[claim.kind, claim.subject] = claim

    about_classes: list[Claim] = []
    for class_name, pack in _packs_by_class(app).items():
        if len(about_classes) == MAX_DEPENDENCIES:
            break
        if not is_core_pack(pack):
            about_classes.append(pack_claim(class_name, pack))
    return [*about_models.values(), *about_classes]


def model_claims(model: Model) -> list[Claim]:
    """Return the claims that a model's link has its file name, and its digest if that is known."""
    if not model.link:
        return []
    by_name = Claim("name", name_subject(model.path), model.link, model.sha256, model.size, model.folder)
    if not model.sha256:
        return [by_name]
    return [by_name, by_name._replace(kind="digest", subject=model.sha256)]


def pack_claim(class_name: str, pack: str) -> Claim:
    return Claim("class", class_name, pack, blocked_as=blocklist.entry_name("pack", pack))


def is_pack_name(pack: str) -> bool:
    return bool(_PACK_NAME.fullmatch(pack))


def _packs_by_class(app: CheckedApp) -> dict[str, str]:
    """Return the pack of each class that the app needs: the one that is pinned, or else the one on its node."""
    candidates = []
    for pinned in app.needs.node_packs:
        candidates += [(class_name, pinned.name) for class_name in pinned.classes]
    candidates.extend(packs_of_classes(app.workflow, app.prompt).items())

    needed_classes = set(app.needs.node_classes)
    packs: dict[str, str] = {}
    for class_name, pack in candidates:
        if class_name in needed_classes and is_pack_name(pack):
            packs.setdefault(class_name, pack)
    return packs
