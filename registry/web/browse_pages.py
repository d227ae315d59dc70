"""The catalogue and the creators' pages."""

from collections.abc import Callable
from dataclasses import dataclass

from litestar import Response, Router, get
from litestar.params import FromPath

from ..api.http.page_cache import Loaded
from ..api.http.requests import Request
from ..bundle.errors import NotFound
from ..protocol.replies import Page
from ..protocol.requests import ListQuery
from ..services.catalogue import app_page, browsing
from ..services.catalogue.naming import SHARED_HANDLES
from ..storage.engagement import Recount
from .rendering import origin, render, send

_LONGEST_VALUE = 300


@dataclass(frozen=True)
class _Results:
    page: Page
    summaries: dict[str, str]
    chosen: dict[str, str]  # the visitor's choices, which the page's links carry on
    sort: str
    continued: bool
    origin: str
    is_changed_by: Callable[[Recount], bool]


@get("/")
async def catalogue_page(request: Request) -> Response[bytes]:
    async def load() -> Loaded:
        chosen = _chosen(request, "q", "sort", "tag", "model", "node", "output", "nsfw")
        results = await _results(request, chosen, "relevance" if chosen["q"] else "trending")
        return render("browse.html", **vars(results)), results.is_changed_by

    key = ("/", origin(request), request.scope["query_string"])
    return await send(request, await request.pages.get(key, load))


@get("/creators/{handle:str}")
async def creator_page(request: Request, handle: FromPath[str]) -> Response[bytes]:
    handle = handle.lower()
    results = await _results(request, _chosen(request, "sort", "nsfw"), "new", handle=handle)
    # Asked apart, so that a creator whose apps are all NSFW still has a page.
    any_app = results.page.apps or (await _listing(request, handle=handle, nsfw="1")).page().apps
    if not any_app or any_app[0].handle != handle:
        raise NotFound("no creator with that handle has a listed app")
    name = handle if handle in SHARED_HANDLES else any_app[0].creator
    return await send(request, render("creator.html", handle=handle, name=name, **vars(results)))


def _chosen(request: Request, *names: str) -> dict[str, str]:
    chosen = {name: request.query_params.get(name, "").strip()[:_LONGEST_VALUE] for name in names}
    return chosen | {"nsfw": "1" if chosen["nsfw"] == "1" else ""}


async def _results(request: Request, chosen: dict[str, str], usual_sort: str, **fixed: str) -> _Results:
    sort = chosen["sort"] if chosen["sort"] in browsing.ORDERS else usual_sort
    cursor = request.query_params.get("cursor", "")
    listing = await _listing(request, **{**chosen, **fixed, "sort": sort, "cursor": cursor})
    page = listing.page()
    summaries = await app_page.summaries(request.registry, page.apps)
    return _Results(page, summaries, chosen, sort, bool(cursor), origin(request), listing.is_changed_by)


async def _listing(request: Request, **query: str) -> browsing.Listing:
    return await browsing.listing(request.registry, ListQuery(**query), request.address)


ROUTER = Router("/", route_handlers=[catalogue_page, creator_page])
