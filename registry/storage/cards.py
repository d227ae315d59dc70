"""These queries read and write cards. A card is stored as JSON, and goes out unparsed with its counters appended."""

from typing import Literal, NamedTuple

from ..protocol.app_info import Status
from . import credits, examples
from .database.connections import Connection, column, execute, row, rows
from .versions import read_detail

Order = Literal["created_at", "counted_stars", "score", "popularity"]
Position = tuple[int, int]  # an app's sort key, then its number
START: Position = (2**63 - 1, 2**63 - 1)

# Above any detail that today's rules derive. One that earlier rules left may be 16 MiB, and is not sent.
_MAX_DETAIL_BYTES = 768 * 1024
_NO_DETAIL = (
    '{"inputs":[],"outputs":[],"requirements":{"models":[],"node_packs":[],"node_classes":[]},"abridged": true}'
)
_DETAIL = f"CASE WHEN octet_length(v.detail) <= {_MAX_DETAIL_BYTES} THEN v.detail ELSE '{_NO_DETAIL}' END AS detail"
CARD = "convert_to(c.card, 'UTF8') AS card, r.stars, r.runs, r.score"
_LATEST = "JOIN versions v ON v.app = a.number AND v.version = a.version"
_JOINED = "apps a JOIN ranks r ON r.app = a.number JOIN cards c ON c.app = a.number"


TASKS = "CASE WHEN a.tasks = '{}' THEN coalesce(v.tasks, '{}') ELSE a.tasks END"
# The mark belongs to one name of one creator, and not to whatever else they call themselves.
VERIFIED = """(a.verified_at_source OR EXISTS (
    SELECT FROM handles h
    WHERE h.handle = a.handle AND h.verified AND h.creator_id = a.creator_id AND h.display_name = a.creator_name
))"""


def _select_cards(description: str, pricing: str) -> str:
    """Return SQL that builds each app's Card, without its counters, from these two expressions."""
    return f"""SELECT a.number AS app, CAST(row_to_json(fields) AS text) AS card
    FROM apps a JOIN ranks r ON r.app = a.number {_LATEST}, LATERAL (
        SELECT {VERIFIED} AS verified, a.featured,
               a.id, a.slug, v.name, {description} AS description, a.creator_name AS creator, a.version,
               v.hide_workflow, r.nsfw, v.hosted_only, CAST({pricing} AS json) AS pricing, a.created_at, a.updated_at,
               v.sha256, a.thumbnail IS NOT NULL AS has_thumbnail, a.handle, a.tags, v.download_size,
               {TASKS} AS tasks, CAST(a.preview AS json) AS preview, v.reach
    ) fields"""


# What the table should hold. A change to it needs a migration that writes every card again.
# `reach` must stay last, since a detail cuts it off to put its own in its place.
FRESH = _select_cards("v.description", "v.pricing")
_SHORT = _select_cards("left(v.description, 300)", "CASE WHEN octet_length(v.pricing) <= 300 THEN v.pricing END")
_SHORT_CARD = (
    f"(SELECT convert_to(card, 'UTF8') FROM ({_SHORT}) short WHERE short.app = c.app) AS card, r.stars, r.runs, r.score"
)


class CardRow(NamedTuple):
    number: int
    card: bytes
    stars: int
    runs: int
    score: int


class DetailRow(NamedTuple):
    card: bytes
    stars: int
    runs: int
    score: int
    license: str
    detail: str
    examples: str | None
    id: str
    based_on: str | None  # JSON


class OwnedRow(NamedTuple):
    number: int
    card: bytes
    stars: int
    runs: int
    score: int
    license: str
    status: Status
    reason: str | None
    marked_nsfw: bool
    creator_id: str | None


class RankedRow(NamedTuple):
    number: int
    card: bytes
    stars: int
    runs: int
    score: int
    key: int  # what it was sorted by


class PublicSlug(NamedTuple):
    slug: str
    updated_at: int


async def store(transaction: Connection, app: int) -> None:
    """Write an app's card again from its other rows."""
    sql = f"""INSERT INTO cards (app, card) {FRESH} WHERE a.number = :app
              ON CONFLICT (app) DO UPDATE SET card = excluded.card"""
    await execute(transaction, sql, app=app)


def ranked(order: Order, nsfw: bool) -> str:
    """Return the SQL condition on `ranks` for listed apps past the position (:key, :app)."""
    visible = "listed" if nsfw else "listed AND NOT nsfw"
    return f"{visible} AND ({order}, app) < (:key, :app)"


async def page(connection: Connection, order: Order, nsfw: bool, after: Position, limit: int) -> list[RankedRow]:
    """Return the cards of listed apps in descending order, from after a position."""
    # With the limit written out, Postgres keeps one plan instead of planning each page anew.
    return await rows(
        connection,
        RankedRow,
        f"""SELECT r.app AS number, {CARD}, r.{order} AS key
            FROM (SELECT * FROM ranks WHERE {ranked(order, nsfw)}
                  ORDER BY {order} DESC, app DESC LIMIT {limit:d}) r
            JOIN cards c ON c.app = r.app ORDER BY r.{order} DESC, r.app DESC""",
        key=after[0],
        app=after[1],
    )


async def by_numbers(connection: Connection, numbers: list[int]) -> dict[int, CardRow]:
    one = f"SELECT r.app AS number, {CARD} FROM ranks r, cards c WHERE r.app = wanted AND c.app = wanted OFFSET 0"
    sql = f"SELECT one.* FROM unnest(CAST(:all AS bigint[])) AS wanted, LATERAL ({one}) one"
    cards = await rows(connection, CardRow, sql, all=numbers)
    return {card.number: card for card in cards}


async def model_names(connection: Connection, numbers: list[int]) -> list[str]:
    """Return the names of the models of these apps in turn, but for any app whose detail is long."""
    one = f"SELECT v.detail FROM apps a {_LATEST} WHERE a.number = wanted AND octet_length(v.detail) < 32768 OFFSET 0"
    sql = f"SELECT one.* FROM unnest(CAST(:all AS bigint[])) AS wanted, LATERAL ({one}) one"
    names = []
    for stored in await column(connection, sql, all=numbers):
        requirements = read_detail(stored).requirements
        if requirements:
            names += [model["name"] for model in requirements["models"]]
    return names


async def detail_by_id(connection: Connection, app_id: str) -> DetailRow | None:
    return await _detail(connection, "a.id = :ref", app_id)


async def detail_by_slug(connection: Connection, slug: str) -> DetailRow | None:
    """Find a live app by any slug that it ever had."""
    return await _detail(connection, "a.number = (SELECT app FROM slugs WHERE slug = :ref)", slug)


async def _detail(connection: Connection, condition: str, ref: str) -> DetailRow | None:
    sql = f"""SELECT {CARD}, a.license, {_DETAIL}, {examples.SHOWN} AS examples, a.id,
                     {credits.BASED_ON} AS based_on
              FROM {_JOINED} {_LATEST} WHERE {condition} AND a.status = 'live'"""
    return await row(connection, DetailRow, sql, ref=ref, nsfw=False)


async def owned_by(connection: Connection, creator_id: str) -> list[OwnedRow]:
    return await _in_any_state(connection, CARD, "a.creator_id = :wanted", creator_id)


async def owned(connection: Connection, number: int) -> OwnedRow | None:
    cards = await _in_any_state(connection, CARD, "a.number = :wanted", number)
    return cards[0] if cards else None


async def owned_among(connection: Connection, numbers: list[int]) -> list[OwnedRow]:
    """Return cards for moderators' long lists, in which a long description is cut and a long pricing left out."""
    return await _in_any_state(connection, _SHORT_CARD, "a.number = ANY(:wanted)", numbers)


async def _in_any_state(connection: Connection, card: str, condition: str, wanted: object) -> list[OwnedRow]:
    return await rows(
        connection,
        OwnedRow,
        f"""SELECT a.number, {card}, a.license, a.status, coalesce(a.takedown_reason, o.ban_reason) AS reason,
                   a.nsfw_marked AS marked_nsfw, a.creator_id
            FROM {_JOINED} LEFT JOIN creators o ON o.id = a.creator_id WHERE {condition} ORDER BY a.number DESC""",
        wanted=wanted,
    )


async def public_slugs(connection: Connection, first: int, last: int) -> list[PublicSlug]:
    return await rows(
        connection,
        PublicSlug,
        """SELECT a.slug, a.updated_at FROM ranks r JOIN apps a ON a.number = r.app
           WHERE r.app BETWEEN :first AND :last AND a.number BETWEEN :first AND :last
             AND r.listed AND NOT r.nsfw ORDER BY r.app""",
        first=first,
        last=last,
    )


async def stale(connection: Connection) -> list[str]:
    """Return the slugs of apps whose stored card is not what their other rows say."""
    return await column(
        connection,
        f"""SELECT slug FROM ({FRESH}) fresh FULL JOIN cards USING (app) JOIN apps ON number = app
            WHERE fresh.card IS DISTINCT FROM cards.card ORDER BY app""",
    )
