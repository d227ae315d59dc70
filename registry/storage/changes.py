"""The change feed, which mirrors follow."""

from collections.abc import Iterable
from typing import NamedTuple

from ..protocol.replies import ChangeKind
from . import examples
from .cards import VERIFIED
from .database import locks
from .database.connections import Connection, column, execute, rows


class FeedEntry(NamedTuple):
    app: int
    kind: ChangeKind
    version: int | None = None


class FeedRow(NamedTuple):
    """A FeedRow is an entry of the feed, with its app as it is now."""

    seq: int
    kind: ChangeKind
    version: int | None
    changed_at: int
    number: int
    id: str
    live: bool
    is_last_restore: bool
    slug: str
    slugs: list[str]  # empty if it has more than a few
    creator_name: str
    handle: str
    tags: list[str]
    tasks: list[str]
    license: str
    nsfw: bool
    verified: bool
    featured: bool
    based_on_id: str | None
    based_on_version: int | None
    thumbnail: str | None
    examples: str | None
    created_at: int
    updated_at: int


async def record(transaction: Connection, changes: Iterable[FeedEntry], now: int) -> None:
    """Add entries to the feed. Call this last: it locks the feed until the commit, so numbers follow commit order.

    A held app gets none, since the feed is public. Its approval is a restoration, which brings all of its versions.
    """
    await locks.take(transaction, locks.CHANGES)
    for app, kind, version in changes:
        sql = """INSERT INTO changes (app, kind, version, created_at)
                 SELECT number, :kind, :version, :now FROM apps WHERE number = :app AND NOT held"""
        await execute(transaction, sql, app=app, kind=kind, version=version, now=now)


async def after(connection: Connection, seq: int, limit: int) -> list[FeedRow]:
    """Return the entries that follow the one numbered `seq`."""
    return await rows(
        connection,
        FeedRow,
        f"""SELECT c.seq, c.kind, c.version, c.created_at AS changed_at, a.number, a.id, a.status = 'live' AS live,
                  c.kind = 'restore' AND c.seq = (SELECT max(seq) FROM changes WHERE app = c.app AND kind = 'restore')
                  AS is_last_restore, a.slug,
                  (SELECT CASE WHEN count(*) < 10 THEN array_agg(slug ORDER BY slug) ELSE '{{}}' END
                   FROM (SELECT slug FROM slugs WHERE app = a.number LIMIT 10) few) AS slugs,
                  a.creator_name, a.handle, a.tags, a.tasks, a.license,
                  a.nsfw_declared OR a.nsfw_marked AS nsfw,
                  {VERIFIED} AS verified, a.featured, a.based_on_id, a.based_on_version,
                  a.thumbnail, {examples.SHOWN} AS examples, a.created_at, a.updated_at
           FROM changes c JOIN apps a ON a.number = c.app WHERE c.seq > :seq ORDER BY c.seq LIMIT :limit""",
        seq=seq,
        limit=limit,
    )


async def slugs(connection: Connection, app: int, skip: int, limit: int) -> list[str]:
    """Return a page of an app's slugs. None is ever released, so paging can repeat one but not miss one."""
    sql = "SELECT slug FROM slugs WHERE app = :app ORDER BY slug OFFSET :skip LIMIT :limit"
    return await column(connection, sql, app=app, skip=skip, limit=limit)
