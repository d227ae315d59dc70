"""Keeps a receipt of what this user last published of each app, and from which files.

Receipts only help: a second machine has none. What a folder still says as it did last time is no instruction, so
with a receipt it overrides nothing that was changed on the registry since.
"""

import time
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ...bundle import jsonio
from ...bundle.dependencies.deps import Deps
from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json, member
from ...client import identity
from ...client.config import config_file, write_config
from ..packing.draft import Draft, Origin
from ..packing.sources import digest
from ..store.folder import read_json
from ..store.state import FormMemory

_STATED_KEYS = ("name", "description", "tags", "tasks", "license", "nsfw")
_SOURCES_KEPT = 20


class Receipt(BaseModel):
    """A receipt is stored as JSON in the config folder, under these names."""

    app_id: str
    version: int
    at: float
    sources: list[str]  # each as `source_of` names it
    files: list[str]
    said: Json  # what the folder that it was last published from stated
    said_by: str | None  # that folder, as `source_of` names it
    thumbnail: str | None  # the digest of the one that was sent
    form_memory: FormMemory = FormMemory()


def source_of(origin: Origin) -> str:
    """Return a name for a draft's source. A path can come to hold another app, so its id or name is part of it."""
    if origin.folder:
        return f"{origin.folder} {origin.manifest.get('id')}"
    return f"{origin.files} {origin.name}"


def unchanged_in(origin: Origin, receipt: Receipt | None) -> set[str]:
    """Return the keys that a folder still states as it did last time."""
    if receipt is None or receipt.said_by != source_of(origin):
        return set()
    return {key for key, value in _stated_by(origin).items() if receipt.said.get(key) == value}


def fresh_marks(draft: Draft, receipt: Receipt | None) -> set[str]:
    """Return a draft's marks, where its folder wins only in what has changed there since the last publish."""
    origin = draft.origin
    marks = draft.marks
    if receipt is None or receipt.said_by != source_of(origin):
        return marks
    unchanged = unchanged_in(origin, receipt)
    is_from_the_store = "createdAt" in origin.manifest
    for part in ("name", "description", "thumbnail"):
        if getattr(draft.options, part) is not None:
            continue
        if part in unchanged:
            marks.discard(part)
        elif is_from_the_store and origin.manifest.get(part) is not None:
            marks.add(part)
    if "deps" in unchanged:
        marks.discard("deps")
    return marks


def withdrawn_models(origin: Origin, receipt: Receipt | None) -> set[str]:
    """Return the paths of the models whose entry or link a folder has dropped since the last publish."""
    if receipt is None or receipt.said_by != source_of(origin):
        return set()
    links = _model_links(origin)
    withdrawn = set()
    for path, earlier_link in member(receipt.said, "deps").items():
        if path not in links or (earlier_link and not links[path]):
            withdrawn.add(path)
    return withdrawn


def load(registry: str) -> dict[str, Receipt]:
    """Return a registry's receipts by app id, the latest first."""
    readable = []
    for path in _folder(registry).glob("*.json"):
        with suppress(InvalidApp, ValidationError):
            readable.append(Receipt.model_validate(read_json(path)))
    readable.sort(key=lambda receipt: receipt.at, reverse=True)
    return {receipt.app_id: receipt for receipt in readable}


def keep(registry: str, draft: Draft, version: int, last: Receipt | None) -> None:
    """Write the receipt for a publish. `last` is the app's receipt until now."""
    origin = draft.origin
    receipt = Receipt(
        app_id=draft.app.manifest.id,
        version=version,
        at=time.time(),
        sources=_latest_first(source_of(origin), last.sources if last else []),
        files=_latest_first(origin.files, last.files if last else []),
        said=_stated_by(origin),
        said_by=source_of(origin) if origin.folder else None,
        thumbnail=digest(draft.thumbnail) if draft.thumbnail else None,
        form_memory=draft.memory,
    )
    if last and not origin.folder:
        receipt.said = last.said
        receipt.said_by = last.said_by
    if last and not draft.thumbnail and version <= last.version + 1:  # no other machine can have replaced it
        receipt.thumbnail = last.thumbnail
    write_config(_folder(registry) / f"{receipt.app_id}.json", jsonio.dumps(receipt.model_dump()))


def _latest_first(new: str | None, earlier: list[str]) -> list[str]:
    names = [new, *earlier] if new else earlier
    return list(dict.fromkeys(names))[:_SOURCES_KEPT]


def _stated_by(origin: Origin) -> Json:
    stated = {key: origin.manifest.get(key) for key in _STATED_KEYS}
    return stated | {"thumbnail": origin.picture, "deps": _model_links(origin)}


def _model_links(origin: Origin) -> dict[str, str | None]:
    models = [entry.model for entry in Deps(member(origin.manifest, "deps")).models]
    return {model.path: model.link for model in models}


def _folder(registry: str) -> Path:
    return config_file("published") / identity.registry_label(registry)
