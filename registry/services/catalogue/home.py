"""The home page leads with featured apps, shows each graph once, and gives each creator and address a share.

The pages after it are the plain list without what it showed, so that every app comes exactly once.
"""

import re
from collections import Counter

from ...storage import cards, home
from ...storage.cards import START, Order
from ...storage.database.connections import Connection
from ...storage.home import Candidate
from ..context import Registry
from ..search import cursors
from ..search.cursors import Cursor
from . import card_json
from .lists import DEFAULT_LIMIT, ORDERS, AppListing

APPS_PER_CREATOR = 3
APPS_PER_ADDRESS = 4
_READS = (4 * DEFAULT_LIMIT, 1_000)  # candidates; the second is for a page that the first leaves short
# The numbers of the apps on the first page, and a list's cursor.
_CURSOR = re.compile(rf"((?:[0-9]{{1,18}}\.){{1,{DEFAULT_LIMIT}}})([\w-]*)")


async def listing(registry: Registry, sort: str, nsfw: bool, cursor: str) -> AppListing:
    """Return the home page, or the page after it that a cursor names. An unreadable cursor is ignored."""
    match = _CURSOR.fullmatch(cursor)
    if match is None:
        return await registry.read(_first_page, ORDERS[sort], nsfw, is_open=registry.settings.access == "open")
    shown = [int(number) for number in match[1].split(".")[:-1]]
    return await _later_page(registry, sort, nsfw, shown, cursors.decode(sort, match[2]))


async def _first_page(connection: Connection, order: Order, nsfw: bool, is_open: bool) -> AppListing:
    featured = []
    if order == ORDERS["trending"]:
        featured = await home.featured(connection, order, nsfw, DEFAULT_LIMIT)
    for limit in _READS:
        candidates = await home.candidates(connection, order, nsfw, START, limit)
        if not is_open:  # whoever publishes has been let in, and they may all share one address
            candidates = [candidate._replace(addresses=[]) for candidate in candidates]
        page = _FirstPage(featured, candidates, order)
        if page.is_full or len(candidates) < limit:
            break
    numbers = page.numbers()
    by_number = await cards.by_numbers(connection, numbers)

    next_cursor = None
    if any(candidate.number not in by_number for candidate in candidates):
        next_cursor = _encode(numbers, "")
    body = card_json.page([by_number[number] for number in numbers if number in by_number], next_cursor)
    return AppListing(body, is_changed_by=lambda _: True)


async def _later_page(registry: Registry, sort: str, nsfw: bool, shown: list[int], cursor: Cursor) -> AppListing:
    ranked = await registry.read(cards.page, ORDERS[sort], nsfw, cursor.after, 2 * DEFAULT_LIMIT + 1)
    unseen = [row for row in ranked if row.number not in shown]
    rows = unseen[:DEFAULT_LIMIT]
    next_cursor = None
    if len(unseen) > len(rows):
        resume = Cursor(after=(rows[-1].key, rows[-1].number))
        next_cursor = _encode(shown, cursors.encode(sort, resume))
    return AppListing(card_json.page(rows, next_cursor), is_changed_by=lambda _: True)


def _encode(shown: list[int], list_cursor: str) -> str:
    return "".join(f"{number}." for number in shown) + list_cursor


class _FirstPage:
    """A _FirstPage chooses among candidates that come in the order of their rank."""

    def __init__(self, featured: list[Candidate], candidates: list[Candidate], order: Order) -> None:
        self._chosen = {app.number for app in featured}
        self._graphs = {app.graph for app in featured}
        self._owners: Counter[str] = Counter()
        self._addresses: Counter[bytes] = Counter()
        self._in_order = _without_copies(featured, candidates, order)
        for app in self._in_order:
            if not self.is_full and self._has_room_for(app):
                self._choose(app)

    @property
    def is_full(self) -> bool:
        return len(self._chosen) == DEFAULT_LIMIT

    def numbers(self) -> list[int]:
        """Return the chosen apps. Places that are left go to those that no stranger's address has sent of late."""
        spare = [app.number for app in self._in_order if app.number not in self._chosen and not app.addresses]
        shown = self._chosen.union(spare[: DEFAULT_LIMIT - len(self._chosen)])
        return [app.number for app in self._in_order if app.number in shown]

    def _has_room_for(self, app: Candidate) -> bool:
        if app.number in self._chosen:
            return False
        if app.graph is not None and app.graph in self._graphs:
            return False
        if self._owners[app.owner] >= APPS_PER_CREATOR:
            return False
        return all(self._addresses[address] < APPS_PER_ADDRESS for address in app.addresses)

    def _choose(self, app: Candidate) -> None:
        self._chosen.add(app.number)
        self._graphs.add(app.graph)
        self._owners[app.owner] += 1
        self._addresses.update(app.addresses)


def _without_copies(featured: list[Candidate], candidates: list[Candidate], order: Order) -> list[Candidate]:
    """Return the featured apps, and then the candidates that are no copy of another creator's graph.

    In an order by popularity an original takes the place of its best copy, so that no copy can push it off the page.
    """
    oldest_first = sorted(candidates, key=lambda app: (app.graph_since or 0, app.number))
    originals: dict[str, Candidate] = {}
    for app in featured + oldest_first:
        if app.graph is not None:
            originals.setdefault(app.graph, app)

    kept = {app.number: app for app in featured}
    for app in candidates:
        original = originals.get(app.graph or "", app)
        if original.owner == app.owner:
            kept.setdefault(app.number, app)
        elif order != "created_at":
            kept.setdefault(original.number, original)
    return list(kept.values())
