"""This module answers a ListQuery with a page of cards, from the ranks or from a search."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from ...bundle.dependencies.requirements import file_name
from ...bundle.errors import InvalidApp
from ...protocol.replies import Page
from ...protocol.requests import ListQuery
from ...storage import cards
from ...storage.cards import Order, Position, RankedRow
from ...storage.engagement import Recount
from ...storage.search import queries
from ...storage.search.queries import Filters
from ...storage.search.text import facet, fold, tag_facets
from .. import throttle
from ..context import Registry
from ..search import cursors, results
from ..search.cursors import Cursor
from ..search.word_matches import Search
from . import card_json

ORDERS: dict[str, Order] = {
    "new": "created_at",
    "stars": "counted_stars",
    "trending": "score",
    "relevance": "popularity",
}
FILTERS = ("creator", "handle", "tag", "model", "node", "output", "task")
DEFAULT_LIMIT = 24
MAX_LIMIT = 100
_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")
_GIGABYTES = re.compile(r"(?P<number>[0-9]{1,9}(\.[0-9]{0,9})?|\.[0-9]{1,9}) ?(g|gb|г|гб)?")
_END: Position = (-1, 0)  # below every app


@dataclass(frozen=True)
class _Query:
    sort: str
    words: str
    filters: Filters
    nsfw: bool
    limit: int
    cursor: Cursor


@dataclass(frozen=True)
class AppListing:
    """An AppListing is a page of cards, with a test of whether an app's new counters put it out of date."""

    body: bytes  # a `Page`, ready to send
    is_changed_by: Callable[[Recount], bool]

    def page(self) -> Page:
        return Page.model_validate(json.loads(self.body))


def _parse_query(request: ListQuery) -> _Query:
    sort = request.sort if request.sort in ORDERS else "new"
    limit = int(request.limit) if _INTEGER.fullmatch(request.limit) else DEFAULT_LIMIT
    return _Query(
        sort=sort,
        words=" ".join(request.q.split()),
        filters=_filters(request),
        nsfw=request.nsfw == "1",
        limit=min(max(limit, 1), MAX_LIMIT),
        cursor=cursors.decode(sort, request.cursor),
    )


async def page(registry: Registry, request: ListQuery, address: str) -> Page:
    return (await listing(registry, request, address)).page()


async def listing(registry: Registry, request: ListQuery, address: str) -> AppListing:
    query = _parse_query(request)
    is_filtered = not query.filters.is_empty
    if query.words or is_filtered:
        await throttle.admit(registry, "search", address)
    if queries.terms(query.words) or is_filtered:
        return await _search(registry, query)
    return await _browse(registry, query)


async def _search(registry: Registry, query: _Query) -> AppListing:
    search = Search(ORDERS[query.sort], query.sort == "relevance", query.filters, query.nsfw, query.limit)
    result = await results.page(registry, search, query.words, query.cursor)
    next_cursor = cursors.encode(query.sort, result.resume) if result.resume else None
    body = card_json.page(result.rows, next_cursor, result.corrected_query, result.understood)
    return AppListing(body, is_changed_by=lambda _: True)


async def _browse(registry: Registry, query: _Query) -> AppListing:
    order = ORDERS[query.sort]
    rows = await registry.read(cards.page, order, query.nsfw, query.cursor.after, query.limit + 1)
    shown = rows[: query.limit]
    bottom = _END
    next_cursor = None
    if len(rows) > len(shown):
        bottom = (shown[-1].key, shown[-1].number)
        next_cursor = cursors.encode(query.sort, Cursor(after=bottom))
    return AppListing(card_json.page(shown, next_cursor), _change_test(rows, order, query.cursor.after, bottom))


def _change_test(rows: list[RankedRow], order: Order, top: Position, bottom: Position) -> Callable[[Recount], bool]:
    """A page changes with the counters of an app that is on it, or that moves onto it."""
    numbers = {row.number for row in rows}
    if order == "created_at":
        return lambda app: app.number in numbers
    return lambda app: app.number in numbers or bottom <= (getattr(app, order), app.number) < top


def _filters(request: ListQuery) -> Filters:
    facets = []
    for name in FILTERS:
        value = getattr(request, name)
        if value:
            facets.append(_facets(name, value))
    if request.credits == "0":
        facets.append([facet("credits", "0")])
    if request.featured == "1":
        facets.append([facet("featured", "1")])
    if request.reach == "0":
        facets.append([facet("reach", "0")])
    return Filters(tuple(facets), _max_bytes(request.max_gb))


def _max_bytes(max_gb: str) -> int | None:
    typed = fold(max_gb).strip().replace(",", ".")
    if not typed:
        return None
    match = _GIGABYTES.fullmatch(typed)
    if match is None:
        raise InvalidApp("max_gb must be a number of gigabytes, such as 8 or 0.5")
    return round(float(match["number"]) * 1e9)


def _facets(name: str, value: str) -> list[int]:
    """Return the facets of which an app must have one to pass this filter."""
    if name == "node":
        return [facet("class", value), facet("pack", value)]
    if name == "model":
        return [facet(name, file_name(value))]
    if name == "tag":
        return tag_facets(value)
    if name == "output" and value == "image":
        return [facet(name, "images")]
    return [facet(name, value)]
