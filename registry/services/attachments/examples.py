"""Examples show what an app makes.

They are uploaded one by one and then arranged at once, so an upload that fails changes nothing that is shown.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from ...bundle.errors import InvalidApp, NotFound
from ...bundle.limits import MAX_EXAMPLES
from ...media.playable import make_playable
from ...media.renditions import render
from ...protocol.examples import Arrangement, ExamplesBody, arrangement_of, with_added
from ...storage import apps, examples
from ...storage.blobs.store import digest_of
from ...storage.database.connections import Connection
from ...storage.examples import BlobRef, Rendition, StoredExample
from ..catalogue import indexes
from ..catalogue.details import StoredBlob
from ..catalogue.examples import cover, media_type, preview
from ..context import Registry
from ..workers.pool import Source
from . import pipeline, thumbnails
from .blobs import Blob, blob_of
from .editors import AppEdit, OwnerEditor
from .pipeline import Attachment, ServedFile


@dataclass(frozen=True)
class ExampleFile(Attachment):
    example: StoredExample
    renditions: list[Blob]

    @property
    def id(self) -> str:
        return self.example.id

    @property
    def blobs(self) -> list[Blob]:
        return self.renditions

    def with_id(self, example_id: str) -> "ExampleFile":
        return ExampleFile(replace(self.example, id=example_id), self.renditions)

    async def is_new(self, connection: Connection, app: apps.AppRow) -> bool:
        return self.id not in await uploaded(connection, app.number)

    async def record(self, edit: AppEdit) -> None:
        """Add the example to those that wait to be arranged. If too many wait, the oldest makes way."""
        shown = await examples.of_app(edit.transaction, edit.app.number)
        waiting = await examples.waiting(edit.transaction, edit.app.number)
        waiting.append(self.example)
        await examples.replace(edit.transaction, edit.app.number, shown, waiting[-MAX_EXAMPLES:])

    @staticmethod
    async def locate(connection: Connection, app: apps.LiveApp, name: str, rendition: str) -> ServedFile:
        for example in await examples.of_app(connection, app.number):
            for stored_rendition, file in example.files.items():
                if example.id == name and stored_rendition == rendition:
                    return ServedFile(StoredBlob(file.digest, file.size), media_type(example, stored_rendition))
        raise NotFound("this app has no such example")


async def check(registry: Registry, body: Source, sender: str = "", what: str = "the example") -> ExampleFile:
    """Have a worker strip a file of its metadata and make its small renditions. Errors call the file `what`."""
    return await registry.offload(partial(_check, what=what), body, sender)


def _check(raw: bytes, what: str) -> ExampleFile:
    whole = make_playable(raw, what)
    small = render(whole, what)
    renditions: dict[Rendition, bytes | None] = {
        "whole": whole.data,
        "poster": small.poster,
        "still": small.still,
        "clip": small.clip,
    }
    blobs = {name: blob_of(data) for name, data in renditions.items() if data}
    files = {name: BlobRef(blob.digest, blob.size) for name, blob in blobs.items()}
    example = StoredExample(digest_of(raw), whole.media_type, small.width, small.height, files)
    return ExampleFile(example, list(blobs.values()))


async def add(registry: Registry, key_hash: str, app_id: str, group: list[ExampleFile]) -> None:
    """Upload and show one example, or a before and an after."""
    example_ids = []
    for file in group:
        # A client strips a file before it uploads it, and the same file must get the same id either way.
        example_id = file.example.files["whole"].digest
        await pipeline.upload(registry, key_hash, app_id, file.with_id(example_id))
        example_ids.append(example_id)
    await _rearrange(registry, key_hash, app_id, lambda current: with_added(current, example_ids))


async def arrange(registry: Registry, key_hash: str, app_id: str, body: ExamplesBody) -> None:
    """Add, remove or move the examples that an app shows."""
    await _rearrange(registry, key_hash, app_id, body.applied_to)


async def _rearrange(
    registry: Registry, key_hash: str, app_id: str, change: Callable[[Arrangement], Arrangement]
) -> None:
    """Apply a change under the app's lock, so that of two at once neither undoes the other."""
    async with pipeline.editing(registry, OwnerEditor(key_hash), app_id) as edit:
        shown = await examples.of_app(edit.transaction, edit.app.number)
        arrangement = change(arrangement_of(shown))
        arranged_ids = []
        for group in arrangement:
            arranged_ids.extend(group)
        if any(example.id not in arranged_ids for example in shown):
            edit.require_full_key("remove an example")
        await edit.audit("set-examples", f"{len(arranged_ids)} examples")
        await show(edit, arrangement)


async def uploaded(connection: Connection, app: int) -> dict[str, StoredExample]:
    """Return an app's examples by their ids, whether they are shown or waiting."""
    shown = await examples.of_app(connection, app)
    waiting = await examples.waiting(connection, app)
    return {example.id: replace(example, pair=None) for example in shown + waiting}


async def show(edit: AppEdit, arrangement: Arrangement) -> None:
    """Show the examples that an arrangement names, and drop the others that were shown. Call this last."""
    transaction = edit.transaction
    app = edit.app
    old_cover = cover(await examples.of_app(transaction, app.number))

    available = await uploaded(transaction, app.number)
    shown = []
    for group in arrangement:
        shown.extend(_single_or_pair(available, group))

    # What is waiting stays, since another sender may be about to arrange it.
    shown_ids = {example.id for example in shown}
    waiting = [example for example in await examples.waiting(transaction, app.number) if example.id not in shown_ids]
    await examples.replace(transaction, app.number, shown, waiting)

    await _set_cover(edit, old_cover, cover(shown))
    await indexes.refresh(transaction, app.number)
    await edit.announce()


async def _set_cover(edit: AppEdit, old_cover: StoredExample | None, new_cover: StoredExample | None) -> None:
    app = edit.app
    if new_cover is None:
        await apps.change(edit.transaction, app.number, preview=None)
        poster = None
        has_changed = old_cover is not None
    else:
        await apps.change(edit.transaction, app.number, preview=preview(app.id, new_cover).model_dump_json())
        poster = new_cover.files["poster"]
        has_changed = old_cover is None or old_cover.id != new_cover.id
    if has_changed and _borrows_thumbnail(app):
        await thumbnails.set_thumbnail(edit.transaction, app.number, poster, lent=True)


def _borrows_thumbnail(app: apps.AppRow) -> bool:
    """Say whether the app's cover stands in for its thumbnail, which is the only picture that the panel shows."""
    if app.origin is not None:  # a mirror copies its source's
        return False
    if app.thumbnail_chosen:
        return False
    return app.thumbnail is None or app.thumbnail_lent


def _single_or_pair(available: dict[str, StoredExample], example_ids: list[str]) -> list[StoredExample]:
    if any(example_id not in available for example_id in example_ids):
        raise NotFound("this app has no such example: upload it first")
    group = [available[example_id] for example_id in example_ids]
    if len(group) == 1:
        return group
    if not all(example.media_type.startswith("image/") for example in group):
        raise InvalidApp("a before and an after must both be pictures")
    return [replace(group[0], pair="before"), replace(group[1], pair="after")]
