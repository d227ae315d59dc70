"""Tells which published app each file of a collection is.

The collection's record decides. A file that it lacks takes over an app only if their prompts are the same, or if this
machine published that app from that very file. Where a wrong guess would replace an app, the user is asked.
"""

import asyncio
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...bundle import fields
from ...bundle.errors import AppError, Conflict, InvalidApp
from ...client import App, RegistryClient
from ..packing.draft import Draft
from ..packing.ids import id_of_path
from ..publishing import find_existing, receipts
from ..publishing.find_existing import PublishedApp
from .record import RECORD, RecordEntry, read_record, record_key, write_record


@dataclass
class Matcher:
    client: RegistryClient
    key: str
    folder: Path
    record: dict[str, RecordEntry]
    own: dict[str, App]
    known: dict[str, receipts.Receipt]
    path_ids: dict[str, str]  # by path, the id that each file has in a collection that was published without a record
    chosen: dict[str, str]
    taken: dict[str, str] = field(default_factory=dict)  # the paths of the apps so far, by id
    downloads: dict[str, PublishedApp] = field(default_factory=dict)

    async def match(self, path: str, draft: Draft) -> tuple[PublishedApp | None, Draft]:
        """Return the app that the file at `path` updates, if any, and its draft with the id that it is to have."""
        path = record_key(path)
        app_id = self.chosen.get(path) or await self._id_of(path, draft)
        first = self.taken.setdefault(app_id, path)
        if first != path:
            raise InvalidApp(f"it has the same id as {first}")
        await asyncio.to_thread(self._keep, path, app_id)
        published = await self._published(app_id) if app_id in self.own else None
        self.downloads.pop(app_id, None)
        return published, draft.with_manifest(id=app_id)

    async def _id_of(self, path: str, draft: Draft) -> str:
        has_manifest = "id" in draft.origin.manifest
        if has_manifest and not draft.origin.named_after_file:
            return draft.app.manifest.id
        if path in self.record:
            return self.record[path].id
        if has_manifest:
            return await self._id_in_manifest(path, draft)
        doubtful = None
        for card in self._candidates(path, draft):
            published = await self._published(card.id)
            if published.has_prompt_of(draft):
                return card.id
            is_of_this_path = card.id == self.path_ids[path]
            if is_of_this_path and published.receipt and draft.origin.files in published.receipt.files:
                return card.id
            is_alike = published.app is None or published.is_related_to(draft)
            if is_alike and (is_of_this_path or card.id in self._recorded().values()):
                doubtful = doubtful or card
        if doubtful:
            raise _question(path, doubtful)
        return draft.app.manifest.id

    async def _id_in_manifest(self, path: str, draft: Draft) -> str:
        """`pack` gives all of a creator's files that are called `main.png` the same id."""
        app_id = draft.app.manifest.id
        if app_id not in self.own or app_id in self._recorded().values():
            return app_id
        published = await self._published(app_id)
        if published.came_from_source_of(draft) or published.has_prompt_of(draft):
            return app_id
        raise _question(path, published.card)

    def _candidates(self, path: str, draft: Draft) -> list[App]:
        """Return the app of that path; those whose files are gone, as after a rename; and those of that name."""
        recorded = self._recorded()
        of_other_files = {recorded.get(other, path_id) for other, path_id in self.path_ids.items() if other != path}
        orphans = [app_id for other, app_id in recorded.items() if other not in self.path_ids]
        namesakes = [card.id for card in find_existing.named(self.own.values(), draft.app.manifest.name)]
        ids = dict.fromkeys([self.path_ids[path], *orphans, *namesakes])
        free = [app_id for app_id in ids if app_id not in of_other_files and app_id not in self.taken]
        return [self.own[app_id] for app_id in free if app_id in self.own]

    async def _published(self, app_id: str) -> PublishedApp:
        if app_id not in self.downloads:
            self.downloads[app_id] = await find_existing.load(self.client, self.key, self.own[app_id], self.known)
        return self.downloads[app_id]

    def _recorded(self) -> dict[str, str]:
        return {path: entry.id for path, entry in self.record.items()}

    def _keep(self, path: str, app_id: str) -> None:
        """Record an app before its upload, so that a run which is cut short makes no second app."""
        if path in self.record and self.record[path].id == app_id:
            return
        entry = next((entry for entry in self.record.values() if entry.id == app_id), RecordEntry(id=app_id))
        record = {other: its_entry for other, its_entry in self.record.items() if its_entry is not entry}
        record[path] = entry
        try:
            write_record(self.folder, record)
        except OSError as error:
            if app_id not in self.own:  # an app that was found without the record will be found so again
                raise AppError(f"cannot write {self.folder / RECORD}, which names each app: {error.strerror}") from None
        self.record = record

    def note_examples(self, path: str, ids: list[str]) -> set[str]:
        """Record a file's examples, and return all that it has ever had."""
        entry = self.record[record_key(path)]
        if not set(ids) <= set(entry.examples):
            entry.examples = sorted({*entry.examples, *ids})
            with suppress(OSError):  # then a replaced example stays beside the new one
                write_record(self.folder, self.record)
        return set(entry.examples)


async def open_matcher(
    client: RegistryClient, key: str, folder: Path, paths: Sequence[str], chosen_ids: Mapping[str, str]
) -> Matcher:
    record = await asyncio.to_thread(read_record, folder)
    path_ids = {record_key(path): id_of_path(key, path) for path in paths}
    chosen = {}
    for path, app_id in chosen_ids.items():
        if record_key(path) not in path_ids:
            raise InvalidApp(f'"{fields.excerpt(path)}" is no app of {folder}: give its path without the ending')
        chosen[record_key(path)] = str(uuid.uuid4()) if app_id == "new" else fields.app_id(app_id)
    recorded = [entry.id for entry in record.values()]
    own = await find_existing.own_apps(client, key, [*recorded, *chosen.values(), *path_ids.values()])
    known = await asyncio.to_thread(receipts.load, client.url)
    return Matcher(client, key, folder, record, own, known, path_ids, chosen)


def _question(path: str, card: App) -> Conflict:
    return Conflict(
        f"it may be a newer {card.slug}, or another app: give --id '{path}={card.id}' to update that one, "
        f"or --id '{path}=new'"
    )
