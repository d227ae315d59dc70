"""Finds the apps that share an address, a graph or a link. No address's hash leaves the database."""

from typing import NamedTuple

from .database.connections import Connection, column, rows, scalar

_APPS = "apps a JOIN versions v ON v.app = a.number AND v.version = a.version"
_IS_STANDING = "a.status NOT IN ('removed', 'banned')"
_GROUP = """array_agg(a.number ORDER BY a.number) AS apps, count(DISTINCT a.creator_id) AS creator_count"""


class Group(NamedTuple):
    apps: list[int]  # the oldest first
    creator_count: int


class Text(NamedTuple):
    app: int
    creator_id: str | None
    text: str


class Brief(NamedTuple):
    number: int
    id: str
    name: str
    created_at: int


class Member(NamedTuple):
    number: int
    is_original: bool
    other_apps: int


async def by_address(connection: Connection, now: int, least_apps: int) -> list[Group]:
    sql = f"""SELECT {_GROUP} FROM origins o JOIN apps a ON a.number = o.app
              WHERE o.expires_at > :now AND {_IS_STANDING} GROUP BY o.address HAVING count(*) >= :least"""
    return await rows(connection, Group, sql, now=now, least=least_apps)


async def by_graph(connection: Connection, since: int, least_apps: int) -> list[Group]:
    sql = f"""SELECT {_GROUP} FROM {_APPS} WHERE a.updated_at > :since AND {_IS_STANDING}
              AND v.graph_digest IS NOT NULL GROUP BY v.graph_digest HAVING count(*) >= :least"""
    return await rows(connection, Group, sql, since=since, least=least_apps)


async def sharing_address(connection: Connection, app: int, now: int) -> list[int]:
    """Return the apps that came from any of this app's addresses."""
    sql = f"""SELECT DISTINCT a.number FROM origins own JOIN origins o USING (address) JOIN apps a ON a.number = o.app
              WHERE own.app = :app AND own.expires_at > :now AND o.expires_at > :now AND {_IS_STANDING} ORDER BY 1"""
    return await column(connection, sql, app=app, now=now)


async def with_one_address(connection: Connection, apps: list[int], now: int) -> int | None:
    """Return the first of these apps that came from one address only, and so can stand for it."""
    sql = """SELECT app FROM origins WHERE app = ANY(:apps) AND expires_at > :now
             GROUP BY app HAVING count(*) = 1 ORDER BY app LIMIT 1"""
    app: int | None = await scalar(connection, sql, apps=apps, now=now)
    return app


async def sharing_graph(connection: Connection, app: int, since: int) -> list[int]:
    sql = f"""SELECT a.number FROM {_APPS} WHERE a.updated_at > :since AND {_IS_STANDING}
              AND v.graph_digest = (SELECT v.graph_digest FROM {_APPS} WHERE a.number = :app) ORDER BY 1"""
    return await column(connection, sql, app=app, since=since)


async def texts_with_links(connection: Connection, since: int, limit: int) -> list[Text]:
    """Return the names and descriptions of the newest apps that may hold a link."""
    sql = f"""SELECT * FROM (
                  SELECT a.number AS app, a.creator_id, concat_ws(' ', v.name, v.description, v.changelog) AS text
                  FROM {_APPS} WHERE a.updated_at > :since AND {_IS_STANDING}
              ) recent WHERE text ~* '://|www[.]' ORDER BY app DESC LIMIT :limit"""
    return await rows(connection, Text, sql, since=since, limit=limit)


async def briefs(connection: Connection, apps: list[int]) -> dict[int, Brief]:
    sql = f"SELECT a.number, a.id, v.name, a.created_at FROM {_APPS} WHERE a.number = ANY(:apps)"
    return {brief.number: brief for brief in await rows(connection, Brief, sql, apps=apps)}


async def members(connection: Connection, apps: list[int]) -> dict[int, Member]:
    """Say of each app whether it had its graph before somebody elsewhere, and how many more apps its creator has.

    A version's arrival decides who was first, since an old app can be updated into a copy.
    """
    sql = f"""SELECT a.number,
                     coalesce(a.number = (SELECT app FROM versions WHERE graph_digest = v.graph_digest
                                          ORDER BY arrival NULLS FIRST, app LIMIT 1), false)
                     AND EXISTS (SELECT FROM versions same JOIN apps copy ON copy.number = same.app
                                 WHERE same.graph_digest = v.graph_digest
                                 AND copy.creator_id IS DISTINCT FROM a.creator_id
                                 AND NOT EXISTS (SELECT FROM origins own JOIN origins theirs USING (address)
                                                 WHERE own.app = a.number AND theirs.app = copy.number)
                                 ) AS is_original,
                     (SELECT count(*) FROM apps other WHERE other.creator_id = a.creator_id
                      AND other.takedown_reason IS NULL AND other.number <> ALL(:apps)) AS other_apps
              FROM {_APPS} WHERE a.number = ANY(:apps)"""
    return {member.number: member for member in await rows(connection, Member, sql, apps=apps)}
