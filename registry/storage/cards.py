"""What browsing reads: cards, details, and where a live app's blobs are."""

from collections.abc import Sequence
from typing import Any, Literal

from .database.connections import Connection, Record, execute, row, rows

Order = Literal["created_at", "stars", "score", "popularity"]
Position = tuple[int, int]  # an app's sort key, then its number
START: Position = (2**63 - 1, 2**63 - 1)

# In the order of services.replies.card_json().
_CARD = "r.app AS number, convert_to(c.card, 'UTF8') AS card, r.stars, r.runs, r.score"
_LATEST = "JOIN versions v ON v.app = a.number AND v.version = a.version"
_JOINED = "apps a JOIN ranks r ON r.app = a.number JOIN cards c ON c.app = a.number"
# What the table should hold. A change to it needs a migration that writes every card again.
FRESH = f"""SELECT a.number AS app, CAST(row_to_json(fields) AS text) AS card
    FROM apps a JOIN ranks r ON r.app = a.number {_LATEST}, LATERAL (
        SELECT a.id, a.slug, v.name, v.description, a.creator_name AS creator, a.version, v.hide_workflow, r.nsfw,
               v.hosted_only, CAST(v.pricing AS json) AS pricing, a.created_at, a.updated_at, v.sha256,
               a.thumbnail IS NOT NULL AS has_thumbnail, a.handle, a.tags
    ) fields"""


async def store(transaction: Connection, app: int) -> None:
    sql = f"INSERT INTO cards {FRESH} WHERE a.number = :app ON CONFLICT (app) DO UPDATE SET card = excluded.card"
    await execute(transaction, sql, app=app)


def ranked(order: Order, nsfw: bool) -> str:
    """The condition on `ranks` for listed apps past the position (:key, :app)."""
    return f"listed {'' if nsfw else 'AND NOT nsfw'} AND ({order}, app) < (:key, :app)"


async def page(connection: Connection, order: Order, nsfw: bool, after: Position, limit: int) -> Sequence[Record]:
    """Cards in descending order, each followed by its sort key."""
    # With the limit written out, Postgres keeps one plan instead of planning each page anew.
    return await rows(
        connection,
        f"""SELECT {_CARD}, r.{order} AS key
            FROM (SELECT * FROM ranks WHERE {ranked(order, nsfw)}
                  ORDER BY {order} DESC, app DESC LIMIT {limit:d}) r
            JOIN cards c ON c.app = r.app ORDER BY r.{order} DESC, r.app DESC""",
        key=after[0],
        app=after[1],
    )


async def by_numbers(connection: Connection, numbers: list[int]) -> dict[int, Record]:
    one = f"SELECT {_CARD} FROM ranks r, cards c WHERE r.app = wanted AND c.app = wanted OFFSET 0"
    sql = f"SELECT one.* FROM unnest(CAST(:all AS bigint[])) AS wanted, LATERAL ({one}) one"
    found = await rows(connection, sql, all=numbers)
    return {record[0]: record for record in found}


async def detail(connection: Connection, **by: str) -> Record | None:
    """A live app by its `id`, or by any `slug` that it ever had."""
    chosen = "a.id = :id" if "id" in by else "a.number = (SELECT app FROM slugs WHERE slug = :slug)"
    sql = f"SELECT {_CARD}, a.license, v.detail FROM {_JOINED} {_LATEST} WHERE {chosen} AND a.status = 'live'"
    return await row(connection, sql, **by)


async def with_status(connection: Connection, **by: Any) -> Sequence[Record]:
    """Apps in any state, by `creator` id or by `numbers`, newest first."""
    chosen = "a.creator_id = :creator" if "creator" in by else "a.number = ANY(:numbers)"
    return await rows(
        connection,
        f"""SELECT {_CARD}, a.status, coalesce(a.takedown_reason, o.ban_reason) AS reason, a.creator_id
            FROM {_JOINED} LEFT JOIN creators o ON o.id = a.creator_id WHERE {chosen} ORDER BY a.number DESC""",
        **by,
    )


async def live_app(connection: Connection, app_id: str) -> Record | None:
    sql = "SELECT number, thumbnail, thumbnail_size FROM apps WHERE id = :id AND status = 'live'"
    return await row(connection, sql, id=app_id)


async def bundle(connection: Connection, app_id: str, version: int | None) -> Record | None:
    """None for no live app; a row of nulls for no such version."""
    return await row(
        connection,
        """SELECT v.sha256, v.size, v.withdrawn FROM apps a
           LEFT JOIN versions v ON v.app = a.number AND v.version = coalesce(:version, a.version)
           WHERE a.id = :id AND a.status = 'live'""",
        id=app_id,
        version=version,
    )


async def last_number(connection: Connection) -> int:
    found = await row(connection, "SELECT max(number) FROM apps")
    return found[0] or 0 if found else 0


async def public_slugs(connection: Connection, first: int, last: int) -> Sequence[Record]:
    return await rows(
        connection,
        """SELECT a.slug, a.updated_at FROM ranks r JOIN apps a ON a.number = r.app
           WHERE r.app BETWEEN :first AND :last AND a.number BETWEEN :first AND :last
             AND r.listed AND NOT r.nsfw ORDER BY r.app""",
        first=first,
        last=last,
    )
