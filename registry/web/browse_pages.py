"""The catalogue, the creators' pages and a visitor's stars."""

from typing import Any

from litestar import Response, Router, get
from litestar.params import FromPath

from ..api.http.page_cache import Loaded
from ..api.http.requests import Request
from ..bundle.errors import NotFound
from ..protocol.requests import whole_number
from ..services import slugs
from ..services.accounts import profiles
from ..services.catalogue import app_page
from ..services.search import suggestions
from ..services.search.language import vocabulary
from . import fragments, grids, visitor
from .rendering import go_to, render, send_page


@get("/")
async def catalogue_page(request: Request) -> Response[bytes]:
    async def load() -> Loaded:
        if grids.must_ask(request, who):
            return render("nsfw.html", who, is_app=False), lambda _: False
        chosen = grids.chosen(request, "q", "sort", "tag", "model", "node", "output", "task", "max_gb", "credits")
        grid = await grids.load(request, who, chosen, "relevance" if chosen["q"] else "trending")
        tasks = [] if chosen["q"] else [task.name for task in (await suggestions.tasks(request.registry)).tasks]
        page = render("browse.html", who, tasks=tasks, every_task=vocabulary.tasks(), origin=origin, **vars(grid))
        return page, grid.is_changed_by

    who, origin = visitor.of(request), visitor.origin(request)
    return await send_page(request, await request.pages.get((who, origin), load))


@get("/creators/{handle:str}")
async def creator_page(request: Request, handle: FromPath[str]) -> Response[bytes]:
    who, handle = visitor.of(request), handle.lower()
    if not slugs.SLUG.fullmatch(f"{handle}/app"):
        raise NotFound("that is no handle")
    if grids.must_ask(request, who):
        return await send_page(request, render("nsfw.html", who, is_app=False))
    grid = await grids.load(request, who, grids.chosen(request, "sort"), "new", handle=handle)
    apps = (await grids.unfiltered(request, grid, handle=handle)).apps
    if not apps or apps[0].handle != handle:
        if later := await app_page.later_handle(request.registry, handle):
            return go_to(f"/creators/{later}", 302)  # not permanent: they can take the name again
        raise NotFound("no creator with that handle has a listed app")
    is_shared = handle in slugs.SHARED_HANDLES
    name, origin = handle if is_shared else apps[0].creator, visitor.origin(request)
    about: dict[str, Any] = {"handle": handle, "name": name, "is_shared": is_shared}
    profile = await profiles.of_handle(request.registry, handle)
    page = render("creator.html", who, profile=profile, origin=origin, **about, **vars(grid))
    return await send_page(request, page)


@get("/stars")
async def stars_page(request: Request) -> Response[bytes]:
    who, key = visitor.of(request), visitor.star_key(request)
    skip = whole_number(request.query_params.get("cursor"), "cursor") or 0
    ids, cursor = await app_page.starred(request.registry, key, who.nsfw, skip) if key else ([], None)
    cards = await fragments.cards(request.registry, ids, who)
    return await send_page(request, render("stars.html", who, cards=cards, cursor=cursor, continued=bool(skip)))


ROUTER = Router("/", route_handlers=[catalogue_page, creator_page, stars_page])
