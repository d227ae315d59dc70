"""An app's page, its downloads, and its star and report forms."""

import secrets
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from litestar import Response, Router, get, post
from litestar.connection import ASGIConnection
from litestar.datastructures import Cookie
from litestar.handlers import BaseRouteHandler

from ..api.http import bodies, responses
from ..api.http.content import JSON, Content
from ..api.http.page_cache import Loaded
from ..api.http.requests import Request
from ..protocol.replies import Detail
from ..protocol.requests import STAR_KEY, ReportBody, StarBody
from ..services import throttle
from ..services.catalogue import app_page, details, engagement, naming, workflows
from ..services.errors import Forbidden, no_such_app
from ..storage.pages import VERSIONS_SHOWN
from . import chart
from .rendering import SECURITY_HEADERS, link, origin, render, send

_COOKIE = "star_key"


async def _from_own_pages(request: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise Forbidden("this form works only from the registry's own pages")


class _Moved(Exception):
    """To the path that it holds."""


@get("/")
async def page(request: Request) -> Response[bytes]:
    star_key, at = _star_key(request), origin(request)
    load = partial(_page, request, star_key, at)
    try:
        if star_key:  # the page shows whether this visitor has starred, so it is theirs alone
            content, _ = await load()
        else:
            content = await request.pages.get((request.scope["path"], at, request.scope["query_string"]), load)
    except _Moved as moved:
        return _go_to(str(moved), 302)  # not permanent: the app can be renamed back
    return await send(request, content, "private, no-cache")  # many CDNs ignore Vary: Cookie


async def _page(request: Request, star_key: str | None, at: str) -> Loaded:
    found = await app_page.read(request.registry, _slug(request), star_key)
    app, asked = found.app, {"nsfw": "1"} if request.query_params.get("nsfw") == "1" else {}
    if app.nsfw and not asked:
        return render("nsfw.html"), lambda _: False
    if app.slug != "{creator}/{name}".format_map(request.path_params):
        raise _Moved(link(f"/apps/{app.slug}", asked))
    number = app.number
    content = render(
        "app.html",
        clean=True,
        app=app,
        asked=asked,
        chart=chart.draw(found.days, app.days),
        versions_shown=VERSIONS_SHOWN,
        reported="reported" in request.query_params,
        origin=at,
    )
    return content, lambda recount: recount.number == number


@get("/graph.svg")
async def graph_picture(request: Request) -> Response[bytes]:
    picture = await workflows.picture(request.registry, _slug(request))
    return await send(request, Content(picture, "image/svg+xml"), responses.PICTURE)


@get("/workflow.json")
async def workflow_download(request: Request) -> Response[bytes]:
    registry = request.registry
    await throttle.admit(registry, "search", request.address)
    file = await workflows.locate(registry, _slug(request))
    part = details.StoredBlob(f"{file.bundle}-workflow", file.end - file.start)
    response = await responses.streamed(request, part, lambda: workflows.chunks(registry, file), JSON, responses.BUNDLE)
    response.headers.update(SECURITY_HEADERS)
    response.headers["content-disposition"] = f'attachment; filename="{file.slug.partition("/")[2]}.json"'
    return response


@post("/star", guards=[_from_own_pages])
async def star_form(request: Request) -> Response[bytes]:
    form, app = await _form(request), await _app(request)
    star_key = _star_key(request) or secrets.token_hex(16)
    await engagement.set_star(
        request.registry, app.id, StarBody(star_key=star_key), request.address, "undo" not in form
    )
    response = _back_to(app)
    secure = origin(request).startswith("https:")
    response.set_cookie(Cookie(_COOKIE, value=star_key, max_age=400 * 86_400, httponly=True, secure=secure))
    return response


@post("/report", guards=[_from_own_pages])
async def report_form(request: Request) -> Response[bytes]:
    form, app = await _form(request), await _app(request)
    await engagement.report(request.registry, app.id, ReportBody(reason=form.get("reason", "")), request.address)
    return _back_to(app, reported=1)


def _slug(request: Request) -> str:
    if not naming.SLUG.fullmatch(slug := "{creator}/{name}".format_map(request.path_params).lower()):
        raise no_such_app()
    return slug


async def _app(request: Request) -> Detail:
    return await details.detail(request.registry, _slug(request))


def _star_key(request: Request) -> str | None:
    key = request.cookies.get(_COOKIE, "")
    return key if STAR_KEY.fullmatch(key) else None


async def _form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await bodies.small(request, request.registry)).decode(errors="replace")))


def _back_to(app: Detail, **params: int) -> Response[bytes]:
    return _go_to(link(f"/apps/{app.slug}", params, nsfw=int(app.nsfw)), 303)


def _go_to(path: str, status: int) -> Response[bytes]:
    return Response(b"", status_code=status, headers={"location": path, "cache-control": responses.PRIVATE})


ROUTER = Router(
    "/apps/{creator:str}/{name:str}",
    route_handlers=[page, graph_picture, workflow_download, star_form, report_form],
)
