"""The feed gives the changes that a mirror follows, in pages of bounded size."""

from ...bundle.credit import Credit
from ...protocol import replies
from ...protocol.requests import FeedPlace
from ...storage import changes, versions
from ...storage.database.connections import Connection
from ...storage.examples import from_json
from ..context import Registry
from . import examples

PAGE = 100
PAGE_BYTES = 512 * 1024  # a page ends with the change that passes this
SLUGS_AT_ONCE = 200


async def changes_after(registry: Registry, place: FeedPlace) -> replies.Changes:
    """Return a page of changes. Each has its app as it is now, so a removed app's past shows nothing of it.

    A change with too many versions or slugs for one page ends its page, and comes again with the next of them.
    """
    page = []
    room = PAGE_BYTES
    last_finished = place.seq - 1 if place.is_inside else place.seq
    async with registry.db.snapshot() as snapshot:
        for row in await changes.after(snapshot, last_finished, PAGE):
            if row.seq != place.seq or not row.live:
                place = FeedPlace(row.seq)
            app = None
            if row.live:
                app, place = await _mirrored_app(snapshot, row, place)
            change = replies.Change(
                seq=row.seq, kind=row.kind, id=row.id, version=row.version, created_at=row.changed_at, app=app
            )
            page.append(change)
            room -= len(change.model_dump_json().encode())
            if room <= 0 or place.is_inside:
                break
    return replies.Changes(changes=page, next_cursor=place.as_cursor())


async def _mirrored_app(
    snapshot: Connection, row: changes.FeedRow, start: FeedPlace
) -> tuple[replies.MirroredApp, FeedPlace]:
    """Return a change's app with as much as fits from `start` on, and the place where that ends."""
    first = last = row.version or 0
    if row.is_last_restore:  # while the app was removed, a mirror may have skipped any of its versions
        first = 1
        last = versions.LAST
    first = max(first, start.version + 1)
    concerned, has_more_versions = await versions.oldest(snapshot, row.number, first, last, PAGE_BYTES)
    slugs = row.slugs or await changes.slugs(snapshot, row.number, start.slugs, SLUGS_AT_ONCE + 1)
    based_on = None
    if row.based_on_id and row.based_on_version:
        based_on = Credit(id=row.based_on_id, version=row.based_on_version)
    app = replies.MirroredApp(
        slug=row.slug,
        slugs=slugs[:SLUGS_AT_ONCE],
        creator=row.creator_name,
        handle=row.handle,
        tags=row.tags,
        tasks=row.tasks,
        license=row.license,
        nsfw=row.nsfw,
        verified=row.verified,
        featured=row.featured,
        based_on=based_on,
        thumbnail_sha256=row.thumbnail,
        examples=examples.shown(row.id, from_json(row.examples)),
        created_at=row.created_at,
        updated_at=row.updated_at,
        versions=concerned[::-1],
    )
    if not has_more_versions and len(slugs) <= SLUGS_AT_ONCE:
        return app, FeedPlace(row.seq)
    last_sent = concerned[-1].version if concerned else start.version
    return app, FeedPlace(row.seq, last_sent, start.slugs + len(app.slugs))
