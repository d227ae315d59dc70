"""An app's page, its downloads, and its star and report forms."""

import secrets
from urllib.parse import parse_qsl

from litestar.datastructures import Cookie

from ..api.http import bodies, responses
from ..api.http.requests import address, registry_of
from ..api.http.responses import Content
from ..api.routing import Request, Response, Routes
from ..bundle.errors import NotFound
from ..services import throttle
from ..services.catalogue import details, engagement, workflows
from ..services.catalogue.replies import Detail
from ..services.errors import Forbidden
from . import graph
from .rendering import link, origin, render, send

routes = Routes("Apps")
_COOKIE = "star_key"


@routes("GET", "/apps/{creator}/{name}")
async def app_page(request: Request) -> Response:
    registry, app = registry_of(request), await _app(request)
    asked = {"nsfw": "1"} if request.query_params.get("nsfw") == "1" else {}
    if app["nsfw"] and not asked:
        return await send(request, render("nsfw.html"))
    if app["slug"] != _slug(request):
        # Not permanent: the app can be renamed back.
        return _go_to(link(f"/apps/{app['slug']}", asked), 302)
    star_key = _star_key(request)
    page = render(
        "app.html",
        app=app,
        asked=asked,
        versions=await details.versions(registry, app["id"]),
        days=await details.activity(registry, app["id"]),
        starred=bool(star_key) and await engagement.is_starred(registry, app["id"], star_key),
        reported="reported" in request.query_params,
        origin=origin(request),
    )
    # It shows the reader's own star, and many CDNs ignore Vary: Cookie.
    return await send(request, page, "private, no-cache")


@routes("GET", "/apps/{creator}/{name}/graph.svg")
async def graph_picture(request: Request) -> Response:
    app = await _app_with_workflow(request)

    async def draw() -> Content:
        await throttle.admit(registry_of(request), "search", address(request))
        picture = await workflows.read(registry_of(request), app, graph.lay_out)
        return render("graph.svg", "image/svg+xml", picture=picture)

    return await send(request, await request.app.state.pages.get(("graph", app["sha256"]), draw), responses.PICTURE)


@routes("GET", "/apps/{creator}/{name}/workflow.json")
async def workflow_download(request: Request) -> Response:
    app = await _app_with_workflow(request)
    await throttle.admit(registry_of(request), "search", address(request))
    content = Content(await workflows.read(registry_of(request), app, workflows.as_file))
    response = await send(request, content, responses.BUNDLE)
    response.headers["content-disposition"] = f'attachment; filename="{app["slug"].partition("/")[2]}.json"'
    return response


@routes("POST", "/apps/{creator}/{name}/star")
async def star_form(request: Request) -> Response:
    form, app = await _form(request), await _app(request)
    star_key = _star_key(request) or secrets.token_hex(16)
    await engagement.set_star(registry_of(request), app["id"], star_key, address(request), "undo" not in form)
    response = _back_to(app)
    secure = origin(request).startswith("https:")
    response.set_cookie(Cookie(_COOKIE, value=star_key, max_age=400 * 86_400, httponly=True, secure=secure))
    return response


@routes("POST", "/apps/{creator}/{name}/report")
async def report_form(request: Request) -> Response:
    form, app = await _form(request), await _app(request)
    await engagement.report(registry_of(request), app["id"], form.get("reason"), address(request))
    return _back_to(app, reported=1)


def _slug(request: Request) -> str:
    return "{creator}/{name}".format_map(request.path_params)


async def _app(request: Request) -> Detail:
    return await details.detail(registry_of(request), _slug(request))


async def _app_with_workflow(request: Request) -> Detail:
    if (app := await _app(request))["hide_workflow"]:
        raise NotFound("this app's creator has hidden its workflow")
    return app


def _star_key(request: Request) -> str | None:
    key = request.cookies.get(_COOKIE, "")
    return key if engagement.STAR_KEY.fullmatch(key) else None


async def _form(request: Request) -> dict[str, str]:
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise Forbidden("this form works only from the registry's own pages")
    return dict(parse_qsl((await bodies.small(request)).decode(errors="replace")))


def _back_to(app: Detail, **params: int) -> Response:
    return _go_to(link(f"/apps/{app['slug']}", params, nsfw=int(app["nsfw"])), 303)


def _go_to(path: str, status: int) -> Response:
    return Response(b"", status_code=status, headers={"location": path, "cache-control": responses.PRIVATE})
