"""These routes serve the Get started page, the feed, the sitemap, the API reference, static files and errors."""

import asyncio
from typing import Any

from litestar import Response, Router, get
from litestar.params import FromPath

from ..api import openapi
from ..api.http.bodies import AnyRequest
from ..api.http.content import Content
from ..api.http.errors import Failure
from ..api.http.page_cache import Loaded, ignores_counters
from ..api.http.requests import Request
from ..bundle.errors import NotFound
from ..pack_files import WHEEL_PATH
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
    who = visitor.of(request)
    page = render("start.html", who, origin=origin(request), wheel_path=WHEEL_PATH)
    return await send_page(request, who, page)


@get("/account-deleted")
async def farewell(request: Request) -> Response[bytes]:
    who = visitor.of(request)
    return await send_page(request, who, render("manage/deleted.html", who))


@get("/feed.xml")
async def feed(request: Request) -> Response[bytes]:
    base = origin(request)

    async def load() -> Loaded:
        newest = await lists.page(request.registry, ListQuery(limit="50"), request.address)
        rows = await app_page.tile_rows(request.registry, [app.id for app in newest.apps], language.DEFAULT, nsfw=False)
        tiles = [app_page.tile(row, language.DEFAULT) for row in rows]
        updated = max((app.updated_at or 0 for app in newest.apps), default=0)
        page = render("programs/feed.xml", _PROGRAM, "application/atom+xml", tiles=tiles, updated=updated, origin=base)
        return page, ignores_counters

    return await send(request, await request.pages.get(("feed", base), load))


@get("/sitemap.xml")
async def sitemap(request: Request) -> Response[bytes]:
    """List the pages, or the sitemap's parts once one file would be too long."""
    part = whole_number(request.query_params.get("part"), "part")
    base = origin(request)

    async def load() -> Loaded:
        return await _sitemap(request.registry, part, base), ignores_counters

    return await send(request, await request.pages.get(("sitemap", base, part), load))


async def _sitemap(registry: Registry, part: int | None, base: str) -> Content:
    parts = await details.sitemap_count(registry)
    if part is None and parts > 1:
        return render("programs/sitemap_index.xml", _PROGRAM, _XML, parts=parts, origin=base)
    if (part or 0) >= parts:
        raise NotFound("the sitemap has no such part")
    apps = await details.sitemap(registry, part or 0)
    # Ten thousand entries would hold up every other request.
    return await asyncio.to_thread(
        render, "programs/sitemap.xml", _PROGRAM, _XML, apps=apps, first=not part, origin=base
    )


@get("/robots.txt")
async def robots(request: Request) -> Response[bytes]:
    return await send(request, render("programs/robots.txt", _PROGRAM, "text/plain", origin=origin(request)))


@get("/docs")
async def api_reference(request: Request) -> Response[bytes]:
    who = visitor.of(request)
    return await send_page(request, who, render("docs.html", who, api=openapi.document(), describe=_describe))


def _describe(schema: dict[str, Any]) -> list[tuple[str, str]]:
    """Return a schema as words, each with the name of the schema that it links to, if any."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return [(name, name)]
    if "anyOf" in schema:
        words: list[tuple[str, str]] = []
        for option in schema["anyOf"]:
            if words:
                words.append(("or", ""))
            words += _describe(option)
        return words
    if "enum" in schema or "const" in schema:
        choices = schema.get("enum", [schema.get("const")])
        return [(" | ".join(str(choice).lower() for choice in choices), "")]
    if schema.get("type") == "array":
        return [("list of", ""), *_describe(schema["items"])]
    values = schema.get("additionalProperties")
    if isinstance(values, dict):
        return [("object of", ""), *_describe(values)]
    return [(schema.get("type", "any"), "")]


@get("/static/{name:str}")
async def static_file(request: Request, name: FromPath[str]) -> Response[bytes]:
    content = static_files().get(name)
    if content is None:
        raise NotFound("not found")
    # During a rollout, an old replica may be asked for the new file; its answer must not be kept.
    current = request.query_params.get("v") == content.etag[:10]
    return await send(request, content, "public, max-age=31536000, immutable" if current else "no-cache")


def error_page(request: AnyRequest, failure: Failure) -> Response[bytes]:
    no_reason = failure.sentence == forms.NO_REASON
    is_foreign = failure.sentence == posted_forms.FOREIGN
    page = render("error.html", visitor.of(request), failure=failure, no_reason=no_reason, is_foreign=is_foreign)
    return Response(page.body, status_code=failure.status, media_type=HTML, headers=failure.headers | PAGE_HEADERS)


ROUTER = Router("/", route_handlers=[get_started, farewell, feed, sitemap, robots, api_reference, static_file])
