from collections.abc import Mapping

from ..services import throttle
from ..services.catalogue import browsing, details, feed, replies
from ..services.publishing import submissions, uploads
from . import schemas
from .http import bodies, requests, responses
from .http.requests import app_id, registry_of
from .http.responses import Content, as_json, cacheable
from .routing import Param, Request, Response, Routes

routes = Routes("Apps")

_LIST_QUERY = {
    "sort": Param("new (the default, also for any unknown value), stars, trending or relevance."),
    "q": Param("Words that must all match; the first 8 count."),
    "creator": Param("A display name, ignoring case."),
    "handle": Param("A creator's handle."),
    "tag": Param("A tag, ignoring case."),
    "model": Param("A model's file name, with or without its extension."),
    "node": Param("A node class or a node pack."),
    "output": Param("images, video or text."),
    "nsfw": Param("1 includes NSFW apps."),
    "limit": Param("24 by default, clamped to 1..100; ignored if unreadable."),
    "cursor": Param("The previous page's next_cursor; ignored if unreadable."),
}


@routes("POST", "/v1/apps", body=schemas.PublishBody, reply=replies.Published, errors=(401, 403, 409, 429))
async def publish(request: Request) -> Response:
    """Publish an app, or a new version of one of yours."""
    registry = registry_of(request)
    registry.require_writable()
    await throttle.admit(registry, "publish", requests.address(request))
    async with bodies.upload(request) as body:
        return responses.private(await uploads.publish(registry, await submissions.check(body)))


@routes("GET", "/v1/apps", query=_LIST_QUERY, reply=replies.Page, errors=(429,))
async def list_apps(request: Request) -> Response:
    """List or search apps."""

    async def load() -> Content:
        return Content(await browse(request, request.query_params))

    return await cacheable(request, await request.app.state.pages.get(request.scope["query_string"], load))


async def browse(request: Request, params: Mapping[str, str]) -> bytes:
    registry, query = registry_of(request), browsing.read_query(params)
    if query.is_search:
        await throttle.admit(registry, "search", requests.address(request))
    return await browsing.browse(registry, query)


@routes("GET", "/v1/apps/{id}", reply=schemas.DetailReply)
async def get_app(request: Request) -> Response:
    """An app with its form and requirements."""
    return await cacheable(request, as_json({"app": await details.detail(registry_of(request), app_id(request))}))


@routes("GET", "/v1/apps/by-slug/{creator}/{name}", reply=schemas.DetailReply)
async def get_app_by_slug(request: Request) -> Response:
    """The same, by any slug that the app has had."""
    slug = "{creator}/{name}".format_map(request.path_params)
    return await cacheable(request, as_json({"app": await details.detail(registry_of(request), slug)}))


@routes(
    "GET",
    "/v1/apps/{id}/bundle",
    query={"version": Param("An earlier version.", {"type": "integer", "minimum": 1})},
    reply=schemas.Bundle,
    errors=(400, 410),
)
async def get_bundle(request: Request) -> Response:
    """The bundle to install. Its ETag holds the SHA-256 of its bytes."""
    version = requests.version(request.query_params.get("version"))
    stored = await details.bundle(registry_of(request), app_id(request), version)
    return await responses.blob(request, stored, responses.JSON, responses.BUNDLE)


@routes("GET", "/v1/apps/{id}/thumbnail", reply="image/webp")
async def get_thumbnail(request: Request) -> Response:
    """The thumbnail, at most 768 pixels on a side."""
    stored = await details.thumbnail(registry_of(request), app_id(request))
    return await responses.blob(request, stored, "image/webp", responses.PICTURE)


@routes("GET", "/v1/apps/{id}/versions", reply=schemas.Versions)
async def list_versions(request: Request) -> Response:
    """Every version, newest first."""
    versions = await details.versions(registry_of(request), app_id(request))
    return await cacheable(request, as_json({"versions": versions}))


@routes("GET", "/v1/apps/{id}/activity", reply=schemas.Activity)
async def get_activity(request: Request) -> Response:
    """Stars and runs for each of the last 30 UTC days, oldest first."""
    return await cacheable(request, as_json({"days": await details.activity(registry_of(request), app_id(request))}))


@routes(
    "GET",
    "/v1/changes",
    query={"cursor": Param("The previous reply's next_cursor.")},
    reply=replies.Changes,
    errors=(400,),
)
async def list_changes(request: Request) -> Response:
    """Changes in commit order, for mirrors. An empty page means up to date: keep its cursor for next time."""
    seq = requests.number(request.query_params.get("cursor"), "cursor") or 0
    return await cacheable(request, as_json(await feed.changes_after(registry_of(request), seq)), "no-cache")
