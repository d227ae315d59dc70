"""Lists and searches."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from ...bundle.dependencies.requirements import file_name
from ...protocol.replies import Page
from ...protocol.requests import ListQuery
from ...storage import cards
from ...storage.cards import Order, Position, RankedRow
from ...storage.engagement import Recount
from ...storage.search import conditions
from ...storage.search.conditions import Filters
from ...storage.search.text import facet, tag_facets
from .. import throttle
from ..context import Registry
from ..search import cursors, results
from ..search.cursors import Cursor
from ..search.word_matches import Search
from . import card_json

ORDERS: dict[str, Order] = {"new": "created_at", "stars": "stars", "trending": "score", "relevance": "popularity"}
FILTERS = ("creator", "handle", "tag", "model", "node", "output", "task")
DEFAULT_LIMIT, MAX_LIMIT = 24, 100


@dataclass(frozen=True)
class _Query:
    sort: str
    words: str
    filters: Filters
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
        filters=_filters(asked),
        nsfw=asked.nsfw == "1",
        limit=min(max(limit, 1), MAX_LIMIT),
        cursor=cursors.decode(sort, asked.cursor),
    )


async def page(registry: Registry, asked: ListQuery, address: str) -> Page:
    return (await listing(registry, asked, address)).page()


async def listing(registry: Registry, asked: ListQuery, address: str) -> Listing:
    query = _read(asked)
    if query.words or not query.filters.is_empty:
        await throttle.admit(registry, "search", address)
    if conditions.terms(query.words) or not query.filters.is_empty:
        search = Search(ORDERS[query.sort], query.sort == "relevance", query.filters, query.nsfw, query.limit)
        found = await results.page(registry, search, query.words, query.cursor)
        resume = cursors.encode(query.sort, found.resume) if found.resume else None
        return Listing(card_json.page(found.rows, resume, found.corrected_query, found.understood), lambda _: True)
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


def _filters(asked: ListQuery) -> Filters:
    facets = [_facets(name, value) for name in FILTERS if (value := getattr(asked, name))]
    facets += [[facet("credits", "0")]] if asked.credits == "0" else []
    gigabytes = re.fullmatch(r"[0-9]{1,9}(\.[0-9]{0,9})?|\.[0-9]{1,9}", asked.max_gb.replace(",", "."))
    return Filters(tuple(facets), round(float(gigabytes[0]) * 1e9) if gigabytes else None)


def _facets(name: str, value: str) -> list[int]:
    if name == "node":
        return [facet("class", value), facet("pack", value)]
    if name == "model":
        return [facet(name, file_name(value))]
    if name == "tag":
        return tag_facets(value)
    return [facet(name, "images" if (name, value) == ("output", "image") else value)]
