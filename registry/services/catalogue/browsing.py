"""Lists and searches."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from ...bundle.needs.items import file_name
from ...protocol.replies import Page
from ...protocol.requests import ListQuery
from ...storage import cards
from ...storage.cards import START, Order, Position, RankedRow
from ...storage.engagement import Recount
from ...storage.search import conditions, matches
from ...storage.search.text import facet
from .. import throttle
from ..context import Registry
from . import card_json, cursors, spelling
from .cursors import Cursor

ORDERS: dict[str, Order] = {"new": "created_at", "stars": "stars", "trending": "score", "relevance": "popularity"}
FILTERS = ("creator", "handle", "tag", "model", "node", "output")
DEFAULT_LIMIT, MAX_LIMIT = 24, 100


@dataclass(frozen=True)
class _Query:
    sort: str
    words: str
    filters: tuple[tuple[str, str], ...]
    nsfw: bool
    limit: int
    cursor: Cursor


@dataclass(frozen=True)
class Listing:
    body: bytes  # a `Page`, ready to send
    is_changed_by: Callable[[Recount], bool]

    def page(self) -> Page:
        return Page.model_validate(json.loads(self.body))


def _read(asked: ListQuery) -> _Query:
    sort = asked.sort if asked.sort in ORDERS else "new"
    limit = int(asked.limit) if re.fullmatch(r"[+-]?[0-9]{1,100}", asked.limit) else DEFAULT_LIMIT
    return _Query(
        sort=sort,
        words=" ".join(asked.q.split()),
        filters=tuple((name, value) for name in FILTERS if (value := getattr(asked, name))),
        nsfw=asked.nsfw == "1",
        limit=min(max(limit, 1), MAX_LIMIT),
        cursor=cursors.decode(sort, asked.cursor),
    )


async def page(registry: Registry, asked: ListQuery, address: str) -> Page:
    return (await listing(registry, asked, address)).page()


async def listing(registry: Registry, asked: ListQuery, address: str) -> Listing:
    query = _read(asked)
    if query.words or query.filters:
        await throttle.admit(registry, "search", address)
    if conditions.terms(query.words) or query.filters:
        return Listing(await _search(registry, query), lambda _: True)
    async with registry.db.autocommit() as connection:
        rows = await cards.page(connection, ORDERS[query.sort], query.nsfw, query.cursor.after, query.limit + 1)
    last = Cursor(after=(rows[-2].key, rows[-2].number)) if len(rows) > query.limit else None
    body = card_json.page(rows[: query.limit], cursors.encode(query.sort, last) if last else None)
    return Listing(body, _watch(rows, ORDERS[query.sort], query.cursor.after, last.after if last else (-1, 0)))


def _watch(rows: list[RankedRow], order: Order, top: Position, bottom: Position) -> Callable[[Recount], bool]:
    """A page changes with the counters of an app that is on it, or that moves onto it."""
    read = {row.number for row in rows}
    if order == "created_at":
        return lambda app: app.number in read
    return lambda app: app.number in read or bottom <= (getattr(app, order), app.number) < top


async def _search(registry: Registry, query: _Query) -> bytes:
    corrected = query.cursor.corrected_query if conditions.terms(query.cursor.corrected_query) else ""
    async with registry.db.snapshot() as snapshot:
        session = await matches.begin(snapshot)
        hits = await _find(session, query, corrected or query.words)
        if not hits and query.cursor == Cursor():
            for attempt in await spelling.mendings(snapshot, query.words, nothing_else=not query.filters):
                if hits := await _find(session, query, attempt):
                    corrected = attempt
                    break
        numbers = [hit.after[1] for hit in hits[: query.limit]]
        rows = await cards.by_numbers(snapshot, numbers) if numbers else {}
    last = Cursor(hits[-2].tier, hits[-2].after, corrected) if len(hits) > query.limit else None
    found = [rows[number] for number in numbers]
    return card_json.page(found, cursors.encode(query.sort, last) if last else None, corrected)


async def _find(session: matches.Session, query: _Query, words: str) -> list[Cursor]:
    """The position of each match, up to one more than a page."""
    terms, facets = conditions.terms(words), [_facets(name, value) for name, value in query.filters]
    tiered = query.sort == "relevance" and terms
    tiers = conditions.relevance_tiers(words, terms, facets) if tiered else [conditions.anywhere(terms, facets)]
    hits: list[Cursor] = []
    for tier, match in enumerate(tiers):
        if tier >= query.cursor.tier and len(hits) <= query.limit:
            after = query.cursor.after if tier == query.cursor.tier else START
            wanted = query.limit + 1 - len(hits)
            rare = bool(tiered) and tier == 0
            found = await matches.find(session, match, ORDERS[query.sort], query.nsfw, after, wanted, rare)
            hits += [Cursor(tier, position) for position in found]
    return hits


def _facets(name: str, value: str) -> list[int]:
    if name == "node":
        return [facet("class", value), facet("pack", value)]
    if name == "model":
        return [facet(name, file_name(value))]
    return [facet(name, "images" if (name, value) == ("output", "image") else value)]
