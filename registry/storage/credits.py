"""These queries read which app is based on which."""

from typing import NamedTuple

from .database.connections import Connection, column, row

# The listed original of the app `a`, as JSON. An NSFW one is named only beside another, or if `:nsfw` asks for it.
BASED_ON = """(
    SELECT CAST(json_build_object('id', o.id, 'slug', o.slug, 'version', a.based_on_version) AS text)
    FROM apps o JOIN ranks o_rank ON o_rank.app = o.number
    WHERE o.id = a.based_on_id AND o_rank.listed AND (NOT o_rank.nsfw OR r.nsfw OR :nsfw)
)"""


class OriginalRow(NamedTuple):
    """An OriginalRow is a version that an app claims to be based on."""

    slug: str
    license: str
    listed: bool
    nsfw: bool
    based_on_id: str | None
    node_facets: list[int] | None


async def original(connection: Connection, app_id: str, version: int) -> OriginalRow | None:
    sql = """SELECT a.slug, a.license, r.listed, r.nsfw, a.based_on_id, v.node_facets
             FROM apps a JOIN ranks r ON r.app = a.number JOIN versions v ON v.app = a.number
             WHERE a.id = :id AND v.version = :version"""
    return await row(connection, OriginalRow, sql, id=app_id, version=version)


async def made_from(connection: Connection, app_id: str, nsfw: bool, limit: int) -> list[str]:
    """Return the ids of the listed apps that are based on this one, the most popular first, and one of each creator."""
    sql = """SELECT id FROM (
                 SELECT DISTINCT ON (coalesce(a.creator_id, a.handle)) a.id, a.number, r.popularity
                 FROM apps a JOIN ranks r ON r.app = a.number
                 WHERE a.based_on_id = :id AND r.listed AND (:nsfw OR NOT r.nsfw)
                 ORDER BY coalesce(a.creator_id, a.handle), r.popularity DESC, a.number
             ) best ORDER BY popularity DESC, number LIMIT :limit"""
    return await column(connection, sql, id=app_id, nsfw=nsfw, limit=limit)
