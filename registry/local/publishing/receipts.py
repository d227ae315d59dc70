"""What this user last published of each app, and from which files. It only helps: a second machine has none."""

import time
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ...bundle import jsonio
from ...bundle.dependencies.deps import read_model
from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json, member
from ...client import identity
from ..packing.draft import Draft, FormMemory, Origin
from ..packing.sources import digest
from ..store.folder import read_json

_SAID = ("name", "description", "tags", "tasks", "license", "nsfw")
_SOURCES_KEPT = 20


class Receipt(BaseModel):
    app_id: str
    version: int
    at: float
    sources: list[str]  # each as `source_of` names it
    files: list[str]
    said: Json  # by the manifest of the folder that it was last published from
    said_by: str | None
    thumbnail: str | None  # the digest of the one that was sent
    form_memory: FormMemory = FormMemory()


def source_of(origin: Origin) -> str:
    """A path can come to hold another app, so its id or its own name is part of this."""
    return f"{origin.folder} {origin.manifest.get('id')}" if origin.folder else f"{origin.files} {origin.name}"


def said_by(origin: Origin) -> Json:
    said = {key: origin.manifest.get(key) for key in _SAID}
    return said | {"thumbnail": origin.picture, "deps": _model_links(origin)}


def _model_links(origin: Origin) -> dict[str, str | None]:
    listed = member(origin.manifest, "deps").get("models")
    models = map(read_model, listed if isinstance(listed, list) else [])
    return {model.path: model.link for model in models}


def withdrawn_models(origin: Origin, receipt: Receipt | None) -> set[str]:
    """The paths of the models that a folder listed last time, and of which it has since dropped the entry or link."""
    if receipt is None or receipt.said_by != source_of(origin):
        return set()
    now = _model_links(origin)
    return {path for path, link in member(receipt.said, "deps").items() if path not in now or (link and not now[path])}


def unchanged_in(origin: Origin, receipt: Receipt | None) -> set[str]:
    """What a folder still says as it did last time. That is no instruction, so it overrides no later change."""
    if receipt is None or receipt.said_by != source_of(origin):
        return set()
    return {key for key, value in said_by(origin).items() if receipt.said.get(key) == value}


def load(registry: str) -> dict[str, Receipt]:
    """By app id, the latest first."""
    found = []
    for path in _folder(registry).glob("*.json"):
        with suppress(InvalidApp, ValidationError):
            found.append(Receipt.model_validate(read_json(path)))
    return {receipt.app_id: receipt for receipt in sorted(found, key=lambda receipt: -receipt.at)}


def keep(registry: str, draft: Draft, version: int, last: Receipt | None) -> None:
    def latest(new: str | None, old: list[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, [new, *old])))[:_SOURCES_KEPT]

    app_id = draft.app.manifest.id
    origin = draft.origin
    thumbnail = digest(draft.thumbnail) if draft.thumbnail else None
    said, by = (last.said, last.said_by) if last and not origin.folder else (said_by(origin), source_of(origin))
    receipt = Receipt(
        app_id=app_id,
        version=version,
        at=time.time(),
        sources=latest(source_of(origin), last.sources if last else []),
        files=latest(origin.files, last.files if last else []),
        said=said,
        said_by=by if origin.folder or last else None,
        thumbnail=thumbnail or (last.thumbnail if last and last.version + 1 >= version else None),
        form_memory=draft.memory,
    )
    identity.write_config(_folder(registry) / f"{app_id}.json", jsonio.dumps(receipt.model_dump()))


def _folder(registry: str) -> Path:
    return identity.config_file("published") / identity.registry_label(registry)
