"""These routes publish, list and read apps."""

from functools import partial

from litestar import Response, Router, get
from litestar.di import NamedDependency
from litestar.params import FromPath

from ..bundle.limits import MAX_THUMBNAIL_BYTES
from ..protocol import replies
from ..protocol.publish_schema import Bundle, PublishBody
from ..protocol.requests import BundleQuery, ChangesQuery, ListQuery, SuggestQuery, VersionsQuery
from ..services.attachments import pipeline, thumbnails
from ..services.catalogue import details, feed, lists
from ..services.publishing import submissions, updates
from ..services.search import suggestions
from .http import bodies, guards, responses, uploads
from .http.content import JSON, Content, as_json
from .http.declarations import AppId, IdInPath, delete, post, statuses
from .http.page_cache import Loaded, ignores_counters
from .http.requests import Request
from .http.responses import cacheable


# It reads its own body, which is spooled to disk and checked in a worker process.
@post("/apps", opt={"data": PublishBody}, responses=statuses(401, 403, 409, 429))
async def publish(request: Request) -> replies.PublishReply:
    """Publish an app, or a new version of one of yours."""
    registry = request.registry
    registry.require_writable()
    token = await request.token()
    await guards.admit_publisher(request, token, "publish")
    async with request.uploads.receive(request, request.address, registry.settings.upload_seconds) as body:
        async with bodies.while_connected(request):
            submission = await submissions.check(registry, body, request.address, token)
        return await updates.publish(registry, submission, request.address)


# It reads its own query, and only when the page is not cached.
@get("/apps", opt={"asked": ListQuery}, responses=statuses(304, 400, 429))
async def list_apps(request: Request) -> Response[replies.Page]:
    """List or search apps."""

    async def load() -> Loaded:
        query = ListQuery.model_validate(request.query_params)
        listing = await lists.listing(request.registry, query, request.address)
        return Content(listing.body), listing.is_changed_by

    return await cacheable(request, await request.pages.get(request.scope["query_string"], load))


@get("/apps/{id:str}", responses=statuses(304))
async def get_app(request: Request, id: IdInPath) -> Response[replies.DetailReply]:
    """An app with its form and requirements."""
    return await cacheable(request, await _detail(request, details.app_id(id)))


@get("/apps/by-slug/{creator:str}/{name:str}", responses=statuses(304))
async def get_app_by_slug(
    request: Request, creator: FromPath[str], name: FromPath[str]
) -> Response[replies.DetailReply]:
    """The same, by any slug that the app has had."""
    return await cacheable(request, await _detail(request, f"{creator}/{name}"))


async def _detail(request: Request, ref: str) -> Content:
    detail = await details.detail_json(request.registry, ref)
    return Content(b'{"app":%b}' % detail)


# It reads its own query, to spare a dependency.
@get("/apps/{id:str}/bundle", opt={"asked": BundleQuery}, responses=statuses(304, 400, 410))
async def get_bundle(request: Request, id: IdInPath) -> Response[Bundle]:
    """The bundle to install. Its ETag holds the SHA-256 of its bytes."""
    version = None
    if request.scope["query_string"]:
        version = BundleQuery.model_validate(request.query_params).version
    stored = await details.bundle(request.registry, details.app_id(id), version)
    return await responses.blob(request, stored, JSON, responses.BUNDLE)


@get("/apps/{id:str}/thumbnail", media_type="image/webp", responses=statuses(304))
async def get_thumbnail(request: Request, id: IdInPath) -> Response[bytes]:
    """The thumbnail, at most 768 pixels on a side."""
    file = await pipeline.find(request.registry, details.app_id(id), thumbnails.Thumbnail)
    return await responses.blob(request, file.blob, file.media_type, responses.PICTURE)


# It reads its own body, as a publish does.
@post("/apps/{id:str}/thumbnail", guards=[guards.owner, guards.owner_of_app], opt={"data": bytes})
async def set_thumbnail(request: Request, app_id: AppId) -> replies.Ok:
    """Replace your app's thumbnail with a PNG, JPEG or WebP. It makes no version."""
    check = partial(thumbnails.check, request.registry, sender=request.address)
    await uploads.attach_body(request, app_id, check, MAX_THUMBNAIL_BYTES)
    return replies.Ok()


@delete("/apps/{id:str}/thumbnail", guards=[guards.owner])
async def remove_thumbnail(request: Request, app_id: AppId) -> replies.Ok:
    """Remove your app's thumbnail. It makes no version."""
    await thumbnails.remove(request.registry, request.auth, app_id)
    return replies.Ok()


# It reads its own query, to spare a dependency.
@get("/apps/{id:str}/versions", opt={"asked": VersionsQuery}, responses=statuses(304, 400))
async def list_versions(request: Request, id: IdInPath) -> Response[replies.Versions]:
    """The versions, newest first. A reply that lacks some has `next_before`."""
    app_id = details.app_id(id)
    before = VersionsQuery.model_validate(request.query_params).before
    page = await details.versions_json(request.registry, app_id, before)
    return await cacheable(request, Content(page))


@get("/apps/{id:str}/activity", responses=statuses(304))
async def get_activity(request: Request, id: IdInPath) -> Response[replies.Activity]:
    """Stars and runs for each of the last 30 UTC days, oldest first."""
    days = await details.activity(request.registry, details.app_id(id))
    return await cacheable(request, as_json(replies.Activity(days=days)))


@get("/tasks", responses=statuses(304))
async def list_tasks(request: Request) -> Response[replies.Tasks]:
    """The tasks to browse by, the commonest first. A small registry lists only those that some app has."""

    async def load() -> Loaded:
        return as_json(await suggestions.tasks(request.registry)), ignores_counters

    return await cacheable(request, await request.pages.get("tasks", load))


@get("/suggestions", responses=statuses(304, 429))
async def suggest(request: Request, asked: NamedDependency[SuggestQuery]) -> Response[replies.Suggestions]:
    """Tasks, tags, models and apps for the start of a query."""
    reply = await suggestions.suggest(request.registry, asked.q, request.address, asked.language)
    return await cacheable(request, as_json(reply))


@get("/changes", responses=statuses(304, 400))
async def list_changes(request: Request, asked: NamedDependency[ChangesQuery]) -> Response[replies.Changes]:
    """Changes in commit order, for mirrors. An empty page means up to date: keep its cursor for next time."""
    page = await feed.changes_after(request.registry, asked.cursor)
    return await cacheable(request, as_json(page), "no-cache")


ROUTER = Router(
    "/v1",
    tags=["Apps"],
    route_handlers=[
        publish,
        list_apps,
        get_app,
        get_app_by_slug,
        get_bundle,
        get_thumbnail,
        set_thumbnail,
        remove_thumbnail,
        list_versions,
        get_activity,
        list_tasks,
        suggest,
        list_changes,
    ],
)
