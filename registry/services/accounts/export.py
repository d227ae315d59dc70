"""A creator can take all of their data along, as a zip archive that is written while it is sent."""

import io
import mimetypes
import zipfile
from collections.abc import AsyncIterator
from typing import Any

import msgspec

from ...storage import apps, creators, departures, engagement, moderation
from ...storage.database.connections import Connection
from ..catalogue import records
from ..context import Registry
from . import keys, owners

FILE_NAME = "comfy-apps-account.zip"
_ALL = 2**31 - 1


class _Outbox(io.RawIOBase):
    """An _Outbox collects what zipfile writes. It cannot seek, so zipfile never goes back to what was sent."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, data: Any) -> int:
        self._chunks.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        taken = b"".join(self._chunks)
        self._chunks.clear()
        return taken


async def archive(registry: Registry, key_hash: str) -> AsyncIterator[bytes]:
    """Check the key, and return the archive's chunks. A creator who is banned gets theirs too."""
    async with registry.db.autocommit() as connection:
        owner = await owners.identify(connection, key_hash)
    owners.require_full(owner, "export the account")

    async def chunks() -> AsyncIterator[bytes]:
        outbox = _Outbox()
        with zipfile.ZipFile(outbox, "w") as packed:
            async for name, data in _entries(registry, owner):
                packed.writestr(name, data)
                yield outbox.take()
        yield outbox.take()

    return chunks()


async def _entries(registry: Registry, owner: owners.Owner) -> AsyncIterator[tuple[str, bytes]]:
    account = await keys.account(registry, owner.key_hash)
    async with registry.db.autocommit() as connection:
        creator = await creators.find(connection, owner.creator_id)
        assert creator is not None
        facts = {
            **account.model_dump(),
            "created_at": creator.created_at,
            "handles": [handle._asdict() for handle in await creators.named(connection, owner.creator_id)],
            "erased_apps": [app.id for app in await apps.erased_of(connection, owner.creator_id)],
            "actions": await _actions(connection, owner.creator_id),
        }
        app_ids = await departures.app_ids(connection, owner.creator_id)
    yield "account.json", _as_json(facts)
    for app_id in app_ids:
        async for name, data in _entries_of_app(registry, await records.read(registry, app_id)):
            yield f"apps/{app_id}/{name}", data


async def _entries_of_app(registry: Registry, record: records.AppRecord) -> AsyncIterator[tuple[str, bytes]]:
    versions = await records.versions_of(registry, record)
    async with registry.db.autocommit() as connection:
        days = await engagement.daily_totals(connection, record.row.number, first_day=0)
        facts = {
            **record.card.model_dump(),
            "versions": [version.model_dump() for version in versions],
            "days": [day._asdict() for day in days],
            "actions": await _actions(connection, record.row.id),
        }
        files = await departures.files(connection, record.row.number)
    yield "app.json", _as_json(facts)
    if record.row.takedown_reason is not None:  # the registry hands out no file that a moderator has removed
        return
    for file in files:
        yield _name_of(file, record), await registry.blobs.get(file.digest)


def _name_of(file: departures.OwnFile, record: records.AppRecord) -> str:
    if file.kind == "bundle":
        return f"versions/{file.version}.json"
    if file.kind == "thumbnail":
        return "thumbnail.webp"
    if file.kind == "sample":  # its version's bundle has its name
        return f"samples/{file.digest}"
    media_types = [example.media_type for example in record.examples if example.files["whole"].digest == file.digest]
    ending = mimetypes.guess_extension(media_types[0]) if media_types else None
    return f"examples/{file.digest}{ending or '.webp'}"


async def _actions(connection: Connection, subject: str) -> list[dict[str, Any]]:
    """Return what was done, and when. A moderator's name and notes are the moderators' own."""
    actions = []
    for entry in await moderation.audit_entries(connection, [subject], None, _ALL):
        action: dict[str, Any] = {"at": entry.created_at, "action": entry.action}
        if entry.actor.startswith("key:"):
            action.update(by=entry.actor, detail=entry.detail)
        actions.append(action)
    return actions


def _as_json(facts: dict[str, Any]) -> bytes:
    return msgspec.json.format(msgspec.json.encode(facts))
