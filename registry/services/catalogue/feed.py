"""The changes that a mirror follows."""

from ...protocol import replies
from ...storage import changes, versions
from ..context import Registry

PAGE = 100


async def changes_after(registry: Registry, seq: int) -> replies.Changes:
    """Each change comes with its app as it is now, so a removed app's past shows nothing of it."""
    async with registry.db.snapshot() as snapshot:
        rows = await changes.after(snapshot, seq, PAGE)
        live = {row.number for row in rows if row.live}
        of_app = {number: await versions.of_app(snapshot, number) for number in live}
    page = [
        replies.Change(
            seq=row.seq,
            kind=row.kind,
            id=row.id,
            version=row.version,
            created_at=row.changed_at,
            app=_app(row, of_app[row.number]) if row.number in live else None,
        )
        for row in rows
    ]
    return replies.Changes(changes=page, next_cursor=str(rows[-1].seq if rows else seq))


def _app(row: changes.FeedRow, held: list[replies.Version]) -> replies.MirroredApp:
    # While an app was removed a mirror may have skipped any of its versions, so a restoration has them all.
    concerned = [v for v in held if row.kind == "restore" or v.version == row.version]
    return replies.MirroredApp(
        slug=row.slug,
        slugs=row.slugs,
        creator=row.creator_name,
        handle=row.handle,
        tags=row.tags,
        license=row.license,
        nsfw=row.nsfw,
        thumbnail_sha256=row.thumbnail,
        created_at=row.created_at,
        updated_at=row.updated_at,
        versions=concerned,
    )
