"""These routes serve an app's page, its versions' changes, its graph and its downloads."""

from functools import partial

from litestar import Response, Router, get
from markupsafe import Markup

from ..api.http import responses
from ..api.http.content import JSON, Content
from ..api.http.page_cache import Loaded, ignores_counters
from ..api.http.requests import Request
from ..protocol.examples import grouped
from ..protocol.requests import version_number
from ..services import slugs, throttle
from ..services.catalogue import app_page, details, related, version_changes, workflows
from ..services.catalogue.rendering import svg_reader
from ..services.errors import no_such_app
from ..storage.pages import VERSIONS_SHOWN, WorkflowRow
from . import chart, fragments, visitor
from .rendering import HTML, PAGE_HEADERS, SECURITY_HEADERS, go_to, render, send, send_page
from .visitor import Visitor

PATH = "/apps/{creator:str}/{name:str}"


class _Moved(Exception):
    """_Moved means that the app has another slug now. It holds the path to go to."""


@get("/")
async def page(request: Request) -> Response[bytes]:
    who = visitor.of(request)
    origin = visitor.origin(request)
    star_key = visitor.star_key(request)
    reported = request.cookies.get(visitor.REPORTED) == slug(request)
    load = partial(_load_page, request, who, origin, star_key, reported)
    try:
        if who.is_personal:  # it may tell of their star or report, or show what they published just now
            content, _ = await load()
        else:
            content = await request.pages.get((who, origin), load)
    except _Moved as moved:
        return go_to(who.address_of(str(moved)), 302)  # not permanent: the app can be renamed back
    response = await send_page(request, who, content)
    if reported:
        response.headers.update(visitor.cookie(request, visitor.REPORTED, ""))
    return response


async def _load_page(request: Request, who: Visitor, origin: str, star_key: str | None, reported: bool) -> Loaded:
    registry = request.registry
    page_data = await app_page.read(registry, slug(request), star_key, who.language, who.nsfw)
    app = page_data.app
    if app.nsfw and not who.nsfw:
        return render("nsfw.html", who, is_app=True), ignores_counters
    if app.slug != _slug_as_typed(request):
        raise _Moved(f"/apps/{app.slug}")
    others = await related.ids(registry, request.pages.related, app, request.address)
    remixes = await app_page.remixes(registry, app, who.nsfw)
    cards = await fragments.cards(registry, [other for other in others if other not in remixes], who)
    remix_cards = await fragments.cards(registry, remixes, who)
    number = app.number  # so that the cache keeps no more of the row
    draw = partial(_render, page_data, cards, remix_cards, who, origin, reported)
    content = request.pages.rendered((who, app.starred), draw.args, draw)
    return content, lambda recount: recount.number == number


def _render(
    page_data: app_page.AppPage,
    related_cards: list[Markup],
    remix_cards: list[Markup],
    who: Visitor,
    origin: str,
    reported: bool,
) -> Content:
    app = page_data.app
    sections = None
    if app.outline:
        sections = fragments.sections(app.outline, app.download_size, who.language)
    return render(
        "app/page.html",
        who,
        clean=True,
        **vars(page_data),
        slides=grouped(page_data.examples),
        sections=sections,
        related=related_cards,
        remixes=remix_cards,
        chart=chart.draw(page_data.days, app.days, who.language),
        versions_shown=VERSIONS_SHOWN,
        reported=reported,
        origin=origin,
    )


@get("/changes")
async def changes_page(request: Request) -> Response[bytes]:
    registry = request.registry
    who = visitor.of(request)
    asked = version_number(request.query_params.get("version"))

    async def load() -> Loaded:
        page_data = await app_page.read(registry, slug(request), None, who.language)
        app = page_data.app
        if app.nsfw and not who.nsfw:
            return render("nsfw.html", who, is_app=True), ignores_counters
        await throttle.admit(registry, "search", request.address)
        version = app.version if asked is None else asked
        comparison = await version_changes.compare(registry, app.number, version, request.address)
        return render("app/changes.html", who, **vars(page_data), comparison=comparison), ignores_counters

    return await send_page(request, who, await request.pages.get(who, load))


@get("/graph")
async def graph_page(request: Request) -> Response[bytes]:
    who = visitor.of(request)._replace(query=b"")

    async def load() -> Loaded:
        page_data = await app_page.read(request.registry, slug(request), None, who.language)
        if page_data.app.nsfw and not who.nsfw:
            return render("nsfw.html", who, is_app=True), ignores_counters
        workflow = await workflows.find(request.registry, slug(request))
        drawing = svg_reader.read(await workflows.picture(request.registry, workflow))
        return render("app/graph.html", who, app=page_data.app, name=page_data.name, drawing=drawing), ignores_counters

    return await send_page(request, who, await request.pages.get(who, load))


@get("/graph.svg")
async def graph_picture(request: Request) -> Response[bytes]:
    app = await workflows.find(request.registry, slug(request))
    who = visitor.of(request)
    if app.nsfw and not who.nsfw:
        return _ask_first(who)
    picture = await workflows.picture(request.registry, app)
    return await send(request, Content(picture, "image/svg+xml"), _caching(app, responses.PICTURE))


@get("/workflow.json")
async def workflow_download(request: Request) -> Response[bytes]:
    registry = request.registry
    await throttle.admit(registry, "search", request.address)
    app = await workflows.find(registry, slug(request))
    who = visitor.of(request)
    if app.nsfw and not who.nsfw:
        return _ask_first(who)
    file = await workflows.locate(registry, app)
    part = details.StoredBlob(f"{file.bundle}-workflow-{app.version}", file.size)
    caching = _caching(app, responses.BUNDLE)
    response = await responses.streamed(request, part, lambda: workflows.chunks(registry, file), JSON, caching)
    response.headers.update(SECURITY_HEADERS)
    response.headers["content-disposition"] = f'attachment; filename="{file.slug.partition("/")[2]}.json"'
    return response


def _ask_first(who: Visitor) -> Response[bytes]:
    """Ask whether to show an NSFW app. It is sent as a refusal, so that no program saves it as the file."""
    question = render("nsfw.html", who, is_app=True)
    headers = PAGE_HEADERS | {"cache-control": responses.PRIVATE}
    return Response(question.body, status_code=403, media_type=HTML, headers=headers)


def _caching(app: WorkflowRow, usual: str) -> str:
    """Return a file's cache-control. A shared cache would hand an NSFW app's to visitors who were never asked."""
    return "private, no-cache" if app.nsfw else usual


def slug(request: Request) -> str:
    """Return the slug in the request's path. One that is malformed names no app."""
    lowered = _slug_as_typed(request).lower()
    if not slugs.SLUG.fullmatch(lowered):
        raise no_such_app()
    return lowered


def _slug_as_typed(request: Request) -> str:
    return "{creator}/{name}".format_map(request.path_params)


ROUTER = Router(PATH, route_handlers=[page, changes_page, graph_page, graph_picture, workflow_download])
