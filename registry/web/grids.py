"""A grid is a page of cards. Every page that lists apps has one."""

from collections.abc import Callable
from dataclasses import dataclass

from markupsafe import Markup

from ..api.http.requests import Request
from ..protocol.replies import Page
from ..protocol.requests import ListQuery
from ..services.catalogue import home, lists
from ..storage.engagement import Recount
from . import fragments
from .visitor import Visitor

_LONGEST_VALUE = 300


@dataclass(frozen=True)
class Grid:
    page: Page
    cards: list[Markup]
    chosen: dict[str, str]  # the visitor's choices, which the page's links carry on
    sort: str
    continued: bool
    is_changed_by: Callable[[Recount], bool]


def chosen(request: Request, *names: str) -> dict[str, str]:
    """Return these parameters of the query, each of bounded length."""
    return {name: request.query_params.get(name, "").strip()[:_LONGEST_VALUE] for name in names}


def must_ask(request: Request, who: Visitor) -> bool:
    """Say whether to ask first. An address can ask for NSFW apps, but only its reader can agree to them."""
    return not who.nsfw and request.query_params.get("nsfw") == "1"


async def load(request: Request, who: Visitor, choices: dict[str, str], usual_sort: str, **fixed: str) -> Grid:
    """Load the grid for the visitor's `choices`, and for the filters that are `fixed` on this page."""
    sort = choices["sort"] if choices["sort"] in lists.ORDERS else usual_sort
    cursor = request.query_params.get("cursor", "")
    nsfw = "1" if who.nsfw else ""
    query = ListQuery.model_validate({**choices, **fixed, "sort": sort, "cursor": cursor, "nsfw": nsfw})
    is_narrowed = bool(fixed) or any(value for name, value in choices.items() if name != "sort")
    if is_narrowed:
        listing = await lists.listing(request.registry, query, request.address)
    else:
        listing = await home.listing(request.registry, sort, who.nsfw, cursor)
    page = listing.page()
    cards = await fragments.cards(request.registry, [app.id for app in page.apps], who)
    return Grid(page, cards, choices, sort, bool(cursor), listing.is_changed_by)


async def unfiltered(request: Request, grid: Grid, **fixed: str) -> Page:
    """Return a page with any app that fits, so that what has only NSFW apps still has a page."""
    if grid.page.apps:
        return grid.page
    return await lists.page(request.registry, ListQuery(nsfw="1", limit="1", **fixed), request.address)
