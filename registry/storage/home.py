"""These queries read what the home page chooses its apps by."""

from typing import NamedTuple

from .cards import Order, Position, ranked
from .database.connections import Connection, rows


class Candidate(NamedTuple):
    number: int
    key: int  # what it was sorted by
    owner: str  # its creator's id, or a mirrored app's handle
    graph: str | None
    graph_since: int | None  # when the app first had that graph
    addresses: list[bytes]  # those that it was published from of late, without loopback


_CANDIDATES = """
    SELECT one.* FROM ({ranks}) r, LATERAL (
        SELECT a.number, r.key, coalesce(a.creator_id, a.handle) AS owner, v.graph_digest AS graph,
               (SELECT min(arrival) FROM versions WHERE app = a.number AND graph_digest = v.graph_digest)
               AS graph_since,
               ARRAY(SELECT address FROM origins WHERE app = a.number AND NOT loopback) AS addresses
        FROM apps a JOIN versions v ON v.app = a.number AND v.version = a.version WHERE a.number = r.app OFFSET 0
    ) one ORDER BY r.key DESC, r.app DESC"""


async def candidates(connection: Connection, order: Order, nsfw: bool, after: Position, limit: int) -> list[Candidate]:
    """Return listed apps in descending order, from after a position."""
    ranks = f"""SELECT app, {order} AS key FROM ranks WHERE {ranked(order, nsfw)}
                ORDER BY {order} DESC, app DESC LIMIT {limit:d}"""
    return await rows(connection, Candidate, _CANDIDATES.format(ranks=ranks), key=after[0], app=after[1])


async def featured(connection: Connection, order: Order, nsfw: bool, limit: int) -> list[Candidate]:
    """Return the first of the featured apps that are listed."""
    ranks = f"""SELECT one.* FROM apps a, LATERAL (
                    SELECT app, {order} AS key FROM ranks
                    WHERE app = a.number AND listed AND (:nsfw OR NOT nsfw) OFFSET 0
                ) one WHERE a.featured ORDER BY key DESC, app DESC LIMIT {limit:d}"""
    return await rows(connection, Candidate, _CANDIDATES.format(ranks=ranks), nsfw=nsfw)
