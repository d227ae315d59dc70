"""Examples are uploaded one by one, and then arranged at once, so that a failing line changes nothing that is shown."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from ...bundle.errors import InvalidApp, NotFound
from ...bundle.limits import MAX_EXAMPLES
from ...media.playable import playable
from ...media.renditions import render
from ...protocol.examples import Arrangement, ExamplesBody, arrangement_of, with_added
from ...storage import apps, changes, examples, moderation
from ...storage.blobs.store import digest_of
from ...storage.database.connections import Connection
from ...storage.examples import File, Rendition, Stored
from .. import store_owner
from ..accounts import owners
from ..catalogue import indexes
from ..catalogue.examples import cover, preview
from ..context import Registry
from ..workers.pool import Source
from .releases import Blob, blob_of, set_thumbnail, store_blobs
from .uploads import begin_upload, check_quota, confirm_upload, lock_own_app


@dataclass(frozen=True)
class Checked:
    example: Stored
    blobs: list[Blob]


async def check(registry: Registry, body: Source, sender: str = "", what: str = "the example") -> Checked:
    return await registry.offload(partial(_check, what=what), body, sender)


def _check(raw: bytes, what: str = "the example") -> Checked:
    whole = playable(raw, what)
    small = render(whole, what)
    made: dict[Rendition, bytes | None] = {
        "whole": whole.data,
        "poster": small.poster,
        "still": small.still,
        "clip": small.clip,
    }
    blobs = {name: blob_of(data) for name, data in made.items() if data}
    files = {name: File(blob.digest, len(blob.data)) for name, blob in blobs.items()}
    return Checked(Stored(digest_of(raw), whole.media_type, small.width, small.height, files), list(blobs.values()))


async def upload(registry: Registry, key_hash: str, app_id: str, checked: Checked) -> None:
    await store_owner.require_may_add(registry)
    async with registry.write() as transaction:
        owner, app = await begin_upload(transaction, key_hash, app_id)
        if is_new := checked.example.id not in await held(transaction, app.number):
            await check_quota(registry, transaction, owner.creator_id, *checked.blobs)
        await store_blobs(registry, transaction, *checked.blobs)
        await confirm_upload(transaction, key_hash, app_id)
        if is_new:
            await hold(transaction, app.number, checked.example)


async def add(registry: Registry, key_hash: str, app_id: str, group: list[Checked]) -> None:
    """One example, or a before and an after. They get the ids that a client would give, which first strips a file."""
    bare = [Checked(replace(one.example, id=one.example.files["whole"].digest), one.blobs) for one in group]
    for checked in bare:
        async with registry.publishing:
            await upload(registry, key_hash, app_id, checked)
    await _rearrange(registry, key_hash, app_id, lambda now: with_added(now, [one.example.id for one in bare]))


async def arrange(registry: Registry, key_hash: str, app_id: str, body: ExamplesBody) -> None:
    await _rearrange(registry, key_hash, app_id, body.applied_to)


async def _rearrange(
    registry: Registry, key_hash: str, app_id: str, change: Callable[[Arrangement], Arrangement]
) -> None:
    """The change is applied under the app's lock, so that of two at once neither undoes the other."""
    async with registry.write() as transaction:
        owner, app = await lock_own_app(transaction, key_hash, app_id)
        shown = await examples.of_app(transaction, app.number)
        arrangement = change(arrangement_of(shown))
        staying = {example_id for ids in arrangement for example_id in ids}
        if any(example.id not in staying for example in shown):
            owners.require_full(owner, "remove an example")
        await moderation.audit(
            transaction, registry.now(), owner.actor, "set-examples", app_id, f"{sum(map(len, arrangement))} examples"
        )
        await show(transaction, app, arrangement, registry.now())


async def held(connection: Connection, app: int) -> dict[str, Stored]:
    """Shown or waiting, by id."""
    both = await examples.of_app(connection, app) + await examples.waiting(connection, app)
    return {example.id: replace(example, pair=None) for example in both}


async def hold(transaction: Connection, app: int, example: Stored) -> None:
    """Its blobs are stored. Of those that wait, the oldest makes way."""
    waiting = [*await examples.waiting(transaction, app), example][-MAX_EXAMPLES:]
    await examples.replace(transaction, app, await examples.of_app(transaction, app), waiting)


async def show(transaction: Connection, app: apps.AppRow, arrangement: Arrangement, now: int) -> None:
    """Call this last, with the app locked. What it showed and does not name is dropped."""
    known, earlier = await held(transaction, app.number), cover(await examples.of_app(transaction, app.number))
    shown = [example for ids in arrangement for example in _one_or_pair(known, ids)]
    # Another sender may be about to arrange what is waiting.
    shown_ids = {example.id for example in shown}
    waiting = [example for example in await examples.waiting(transaction, app.number) if example.id not in shown_ids]
    await examples.replace(transaction, app.number, shown, waiting)
    first = cover(shown)
    await apps.change(transaction, app.number, preview=preview(app.id, first).model_dump_json() if first else None)
    # The panel shows nothing but a thumbnail, so an app without one borrows its cover. A mirror copies its source's.
    has_own_thumbnail = app.thumbnail is not None and not app.thumbnail_lent
    is_new_cover = (first and first.id) != (earlier and earlier.id)
    if is_new_cover and not has_own_thumbnail and not app.thumbnail_chosen and app.origin is None:
        await set_thumbnail(transaction, app.number, first.files["poster"] if first else None, lent=True)
    await indexes.refresh(transaction, app.number)
    await changes.record(transaction, [changes.Change(app.number, "update")], now)


def _one_or_pair(known: dict[str, Stored], ids: list[str]) -> list[Stored]:
    if any(example_id not in known for example_id in ids):
        raise NotFound("this app has no such example: upload it first")
    if len(found := [known[example_id] for example_id in ids]) == 1:
        return found
    if not all(example.media_type.startswith("image/") for example in found):
        raise InvalidApp("a before and an after must both be pictures")
    return [replace(found[0], pair="before"), replace(found[1], pair="after")]
