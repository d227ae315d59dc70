"""Get started, the feed, the sitemap, the API reference, static files and error pages."""

import asyncio
from typing import Any

from litestar import Response, Router, get
from litestar.params import FromPath

from ..api import openapi
from ..api.http.bodies import AnyRequest
from ..api.http.content import Content
from ..api.http.errors import Failure
from ..api.http.page_cache import Loaded
from ..api.http.requests import Request
from ..bundle.errors import NotFound
from ..protocol.requests import ListQuery, whole_number
from ..services.catalogue import app_page, details, lists
from ..services.context import Registry
from . import forms, language, posted_forms, visitor
from .rendering import HTML, PAGE_HEADERS, render, send, send_page, static_files
from .visitor import Visitor, origin

_XML = "application/xml"
_PROGRAM = Visitor()  # who reads the feed and the sitemap


@get("/start")
async def get_started(request: Request) -> Response[bytes]:
    return await send_page(request, render("start.html", visitor.of(request), origin=origin(request)))


@get("/feed.xml")
async def feed(request: Request) -> Response[bytes]:
    async def load() -> Loaded:
        apps = (await lists.page(request.registry, ListQuery(limit="50"), request.address)).apps
        rows = await app_page.tile_rows(request.registry, [app.id for app in apps], language.DEFAULT, nsfw=False)
        tiles = [app_page.tile(row, language.DEFAULT) for row in rows]
        updated = max((app.updated_at or 0 for app in apps), default=0)
        page = render("programs/feed.xml", _PROGRAM, "application/atom+xml", tiles=tiles, updated=updated, origin=at)
        return page, lambda _: False

    at = origin(request)
    return await send(request, await request.pages.get(("feed", at), load))


@get("/sitemap.xml")
async def sitemap(request: Request) -> Response[bytes]:
    """The list of pages, or an index of its parts once one file would be too long."""
    part, at = whole_number(request.query_params.get("part"), "part"), origin(request)

    async def load() -> Loaded:
        return await _sitemap(request.registry, part, at), lambda _: False

    return await send(request, await request.pages.get(("sitemap", at, part), load))


async def _sitemap(registry: Registry, part: int | None, at: str) -> Content:
    parts = await details.sitemap_count(registry)
    if part is None and parts > 1:
        return render("programs/sitemap_index.xml", _PROGRAM, _XML, parts=parts, origin=at)
    if (part or 0) >= parts:
        raise NotFound("the sitemap has no such part")
    apps = await details.sitemap(registry, part or 0)
    # Ten thousand entries would hold up every other request.
    return await asyncio.to_thread(render, "programs/sitemap.xml", _PROGRAM, _XML, apps=apps, first=not part, origin=at)


@get("/robots.txt")
async def robots(request: Request) -> Response[bytes]:
    return await send(request, render("programs/robots.txt", _PROGRAM, "text/plain", origin=origin(request)))


@get("/docs")
async def api_reference(request: Request) -> Response[bytes]:
    return await send_page(
        request, render("docs.html", visitor.of(request), api=openapi.document(), describe=_describe)
    )


def _describe(schema: dict[str, Any]) -> list[tuple[str, str]]:
    """A schema as words, each with the name of the schema that it links to, if any."""
    if "$ref" in schema:
        return [(name := schema["$ref"].rpartition("/")[2], name)]
    if "anyOf" in schema:
        return [word for option in schema["anyOf"] for word in [("or", ""), *_describe(option)]][1:]
    if "enum" in schema or "const" in schema:
        return [(" | ".join(str(value).lower() for value in schema.get("enum", [schema.get("const")])), "")]
    if schema.get("type") == "array":
        return [("list of", ""), *_describe(schema["items"])]
    if isinstance(values := schema.get("additionalProperties"), dict):
        return [("object of", ""), *_describe(values)]
    return [(schema.get("type", "any"), "")]


@get("/static/{name:str}")
async def static_file(request: Request, name: FromPath[str]) -> Response[bytes]:
    if (content := static_files().get(name)) is None:
        raise NotFound("not found")
    # During a rollout, an old replica may be asked for the new file; its answer must not be kept.
    current = request.query_params.get("v") == content.etag[:10]
    return await send(request, content, "public, max-age=31536000, immutable" if current else "no-cache")


def error_page(request: AnyRequest, failure: Failure) -> Response[bytes]:
    cause: dict[str, Any] = {
        "no_reason": failure.sentence == forms.NO_REASON,
        "is_foreign": failure.sentence == posted_forms.FOREIGN,
    }
    page = render("error.html", visitor.of(request), failure=failure, **cause)
    return Response(page.body, status_code=failure.status, media_type=HTML, headers=failure.headers | PAGE_HEADERS)


ROUTER = Router("/", route_handlers=[get_started, feed, sitemap, robots, api_reference, static_file])
