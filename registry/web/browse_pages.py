"""These routes serve the catalogue, the creators' pages and a visitor's stars."""

from litestar import Response, Router, get
from litestar.params import FromPath

from ..api.http.page_cache import Loaded, ignores_counters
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
    who = visitor.of(request)
    origin = visitor.origin(request)

    async def load() -> Loaded:
        if grids.must_ask(request, who):
            return render("nsfw.html", who, is_app=False), ignores_counters
        chosen = grids.chosen(
            request, "q", "sort", "tag", "model", "node", "output", "task", "max_gb", "credits", "reach"
        )
        grid = await grids.load(request, who, chosen, "relevance" if chosen["q"] else "trending")
        tasks = []
        if not chosen["q"]:
            offered = await suggestions.tasks(request.registry)
            tasks = [task.name for task in offered.tasks]
        page = render("browse.html", who, tasks=tasks, every_task=vocabulary.tasks(), origin=origin, **vars(grid))
        return page, grid.is_changed_by

    return await send_page(request, who, await request.pages.get((who, origin), load))


@get("/creators/{handle:str}")
async def creator_page(request: Request, handle: FromPath[str]) -> Response[bytes]:
    who = visitor.of(request)
    handle = handle.lower()
    if not slugs.SLUG.fullmatch(f"{handle}/app"):
        raise NotFound("that is no handle")
    if grids.must_ask(request, who):
        return await send_page(request, who, render("nsfw.html", who, is_app=False))
    grid = await grids.load(request, who, grids.chosen(request, "sort"), "new", handle=handle)
    apps = (await grids.unfiltered(request, grid, handle=handle)).apps
    if not apps or apps[0].handle != handle:
        later = await app_page.later_handle(request.registry, handle)
        if later:
            return go_to(who.address_of(f"/creators/{later}"), 302)  # not permanent: they can take the name again
        raise NotFound("no creator with that handle has a listed app")
    is_shared = handle in slugs.SHARED_HANDLES
    page = render(
        "creator.html",
        who,
        handle=handle,
        name=handle if is_shared else apps[0].creator,
        is_shared=is_shared,
        is_verified=apps[0].verified,
        profile=await profiles.of_handle(request.registry, handle),
        origin=visitor.origin(request),
        **vars(grid),
    )
    return await send_page(request, who, page)


@get("/stars")
async def stars_page(request: Request) -> Response[bytes]:
    who = visitor.of(request)
    key = visitor.star_key(request)
    skip = whole_number(request.query_params.get("cursor"), "cursor") or 0
    ids: list[str] = []
    cursor = None
    if key:
        ids, cursor = await app_page.starred(request.registry, key, who.nsfw, skip)
    cards = await fragments.cards(request.registry, ids, who)
    return await send_page(request, who, render("stars.html", who, cards=cards, cursor=cursor, continued=bool(skip)))


ROUTER = Router("/", route_handlers=[catalogue_page, creator_page, stars_page])
