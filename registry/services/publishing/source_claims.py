"""What an app tells the registry about where models and node packs can be had. It runs in a helper process."""

import re
from collections.abc import Iterator
from itertools import islice

from ...bundle.dependencies.from_graphs import packs_of_classes
from ...bundle.dependencies.requirements import Model
from ...bundle.limits import MAX_DEPENDENCIES
from ...bundle.model import CheckedApp
from ...storage.claims import Claim
from ..catalogue.sources import name_subject
from ..moderation import blocklist

# A registry id or owner/name. Clients put it into commands and URLs.
_PACK = re.compile(r"\w[\w.-]{0,99}(/\w[\w.-]{0,99})?", re.ASCII)
_CORE = {"comfy-core", "comfyanonymous/comfyui", "comfy-org/comfyui"}


def claims_of(app: CheckedApp) -> list[Claim]:
    """One answer for each subject, so that one app cannot fill a reply."""
    classes, packs = set(app.needs.node_classes), dict[str, str]()
    for name, pack in _packs(app):
        if name in classes and is_pack_name(pack):
            packs.setdefault(name, pack)
    models = {claim[:2]: claim for model in reversed(app.needs.models) for claim in model_claims(model)}
    custom = (pack_claim(name, pack) for name, pack in packs.items() if not is_core(pack))
    return [*models.values(), *islice(custom, MAX_DEPENDENCIES)]


def model_claims(model: Model) -> Iterator[Claim]:
    if model.link:
        claim = Claim("name", name_subject(model.path), model.link, model.sha256, model.size, model.folder)
        yield claim
        if model.sha256:
            yield claim._replace(kind="digest", subject=model.sha256)


def pack_claim(class_name: str, pack: str) -> Claim:
    return Claim("class", class_name, pack, blocked_as=blocklist.entry_name("pack", pack))


def is_pack_name(pack: str) -> bool:
    return bool(_PACK.fullmatch(pack))


def is_core(pack: str) -> bool:
    return pack.lower() in _CORE


def _packs(app: CheckedApp) -> Iterator[tuple[str, str]]:
    """Classes with their packs: first as pinned, then as the canvas noted them on its nodes."""
    yield from ((name, pack.name) for pack in app.needs.node_packs for name in pack.classes)
    yield from packs_of_classes(app.workflow).items()
