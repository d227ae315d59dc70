"""An app's page, its downloads, and its star and report forms."""

import secrets
from typing import Any
from urllib.parse import parse_qsl

from litestar import Response, Router, get, post
from litestar.connection import ASGIConnection
from litestar.datastructures import Cookie
from litestar.handlers import BaseRouteHandler

from ..api.http import bodies, responses
from ..api.http.content import Content
from ..api.http.requests import Request
from ..bundle.errors import NotFound
from ..protocol.replies import Detail
from ..protocol.requests import STAR_KEY, ReportBody, StarBody
from ..services import throttle
from ..services.catalogue import details, engagement, workflows
from ..services.errors import Forbidden
from . import graph
from .rendering import link, origin, render, send

_COOKIE = "star_key"


async def _from_own_pages(request: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise Forbidden("this form works only from the registry's own pages")


@get("/")
async def app_page(request: Request) -> Response[bytes]:
    registry, app = request.registry, await _app(request)
    asked = {"nsfw": "1"} if request.query_params.get("nsfw") == "1" else {}
    if app.nsfw and not asked:
        return await send(request, render("nsfw.html"))
    if app.slug != _slug(request):
        # Not permanent: the app can be renamed back.
        return _go_to(link(f"/apps/{app.slug}", asked), 302)
    star_key = _star_key(request)
    page = render(
        "app.html",
        app=app,
        asked=asked,
        versions=await details.list_versions(registry, app.id),
        days=await details.activity(registry, app.id),
        starred=star_key is not None and await engagement.is_starred(registry, app.id, star_key),
        reported="reported" in request.query_params,
        origin=origin(request),
    )
    # It shows the reader's own star, and many CDNs ignore Vary: Cookie.
    return await send(request, page, "private, no-cache")


@get("/graph.svg")
async def graph_picture(request: Request) -> Response[bytes]:
    app = await _app_with_workflow(request)

    async def draw() -> Content:
        await throttle.admit(request.registry, "search", request.address)
        picture = await workflows.read(request.registry, app, graph.lay_out)
        return render("graph.svg", "image/svg+xml", picture=picture)

    return await send(request, await request.pages.get(("graph", app.sha256), draw), responses.PICTURE)


@get("/workflow.json")
async def workflow_download(request: Request) -> Response[bytes]:
    app = await _app_with_workflow(request)
    await throttle.admit(request.registry, "search", request.address)
    content = Content(await workflows.read(request.registry, app, workflows.as_file))
    response = await send(request, content, responses.BUNDLE)
    response.headers["content-disposition"] = f'attachment; filename="{app.slug.partition("/")[2]}.json"'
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
    return "{creator}/{name}".format_map(request.path_params)


async def _app(request: Request) -> Detail:
    return await details.detail(request.registry, _slug(request))


async def _app_with_workflow(request: Request) -> Detail:
    if (app := await _app(request)).hide_workflow:
        raise NotFound("this app's creator has hidden its workflow")
    return app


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
    route_handlers=[app_page, graph_picture, workflow_download, star_form, report_form],
)
