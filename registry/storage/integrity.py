"""What the rows say about the blobs, and whether they agree with each other."""

from collections.abc import Sequence

from . import cards
from .database.connections import Connection, Record, column, rows

PREFIXES = [f"{number:02x}" for number in range(256)]


async def referenced(connection: Connection, prefix: str) -> list[str]:
    """The digests in use that start with `prefix`, which may be a whole digest."""
    return await column(
        connection,
        """SELECT sha256 FROM versions WHERE sha256 >= :low AND sha256 < :high AND detail IS NOT NULL
           UNION SELECT thumbnail FROM apps WHERE thumbnail >= :low AND thumbnail < :high""",
        low=prefix,
        high=prefix + "g",
    )


async def users_of(connection: Connection, digest: str) -> list[str]:
    return await column(
        connection,
        """SELECT a.slug || '@' || v.version FROM versions v JOIN apps a ON a.number = v.app WHERE v.sha256 = :digest
           UNION ALL SELECT 'the thumbnail of ' || slug FROM apps WHERE thumbnail = :digest LIMIT 5""",
        digest=digest,
    )


async def stale_cards(connection: Connection) -> list[str]:
    """The slugs of apps whose stored card is not what their other rows say."""
    return await column(
        connection,
        f"""SELECT slug FROM ({cards.FRESH}) fresh FULL JOIN cards USING (app) JOIN apps ON number = app
            WHERE fresh.card IS DISTINCT FROM cards.card ORDER BY app""",
    )


async def wrong_counters(connection: Connection) -> Sequence[Record]:
    """Rows of slug, what is wrong, its stored value and its right one."""
    return await rows(
        connection,
        """SELECT a.slug, c.name, c.stored, c.counted FROM apps a
           LEFT JOIN ranks r ON r.app = a.number
           LEFT JOIN (SELECT app, count(*) AS n FROM stars GROUP BY app) s ON s.app = a.number
           LEFT JOIN (SELECT app, sum(stars) AS stars, sum(runs) AS runs FROM daily GROUP BY app) d ON d.app = a.number
           LEFT JOIN (SELECT app, sum(points) AS n FROM points GROUP BY app) p ON p.app = a.number,
           LATERAL (VALUES
               ('star count', r.stars, coalesce(s.n, 0)),
               ('charted star count', coalesce(d.stars, 0), coalesce(s.n, 0)),
               ('run count', r.runs, coalesce(d.runs, 0)),
               ('score', r.score, coalesce(p.n, 0)),
               ('listed flag', CAST(r.listed AS int), CAST(a.status = 'live' AS int))
           ) c (name, stored, counted)
           WHERE c.stored IS DISTINCT FROM c.counted ORDER BY a.number""",
    )
