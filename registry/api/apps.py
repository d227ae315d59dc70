from litestar import Response, Router, get
from litestar.di import NamedDependency
from litestar.params import FromPath

from ..protocol import replies
from ..protocol.publishing import Bundle, PublishBody
from ..protocol.requests import BundleQuery, ChangesQuery, ListQuery
from ..services import throttle
from ..services.catalogue import browsing, details, feed
from ..services.publishing import submissions, uploads
from .http import bodies, responses
from .http.content import JSON, Content, as_json
from .http.declaring import AppId, IdInPath, post, statuses
from .http.requests import Request
from .http.responses import cacheable


# It reads its own body, which is spooled to disk and checked in a helper process.
@post("/apps", opt={"data": PublishBody}, responses=statuses(401, 403, 409, 429))
async def publish(request: Request) -> replies.PublishReply:
    """Publish an app, or a new version of one of yours."""
    registry = request.registry
    registry.require_writable()
    await throttle.admit(registry, "publish", request.address)
    async with request.uploads.receive(request, request.address, registry.settings.upload_seconds) as body:
        async with bodies.while_connected(request):
            submission = await submissions.check(registry, body, request.address)
        async with registry.publishing:
            return await uploads.publish(registry, submission)


# It reads its own query, and only when the page is not cached.
@get("/apps", opt={"asked": ListQuery}, responses=statuses(304, 429))
async def list_apps(request: Request) -> Response[replies.Page]:
    """List or search apps."""

    async def load() -> Content:
        query = ListQuery.model_validate(request.query_params)
        return Content(await browsing.page_json(request.registry, query, request.address))

    return await cacheable(request, await request.pages.get(request.scope["query_string"], load))


@get("/apps/{id:str}", responses=statuses(304))
async def get_app(request: Request, app_id: AppId) -> Response[replies.DetailReply]:
    """An app with its form and requirements."""
    return await cacheable(request, await _detail(request, app_id))


@get("/apps/by-slug/{creator:str}/{name:str}", responses=statuses(304))
async def get_app_by_slug(
    request: Request, creator: FromPath[str], name: FromPath[str]
) -> Response[replies.DetailReply]:
    """The same, by any slug that the app has had."""
    return await cacheable(request, await _detail(request, f"{creator}/{name}"))


async def _detail(request: Request, ref: str) -> Content:
    return Content(b'{"app":%b}' % await details.detail_json(request.registry, ref))


@get("/apps/{id:str}/bundle", responses=statuses(304, 400, 410))
async def get_bundle(request: Request, id: IdInPath, asked: NamedDependency[BundleQuery]) -> Response[Bundle]:
    """The bundle to install. Its ETag holds the SHA-256 of its bytes."""
    stored = await details.bundle(request.registry, details.app_id(id), asked.version)
    return await responses.blob(request, stored, JSON, responses.BUNDLE)


@get("/apps/{id:str}/thumbnail", media_type="image/webp", responses=statuses(304))
async def get_thumbnail(request: Request, id: IdInPath) -> Response[bytes]:
    """The thumbnail, at most 768 pixels on a side."""
    stored = await details.thumbnail(request.registry, details.app_id(id))
    return await responses.blob(request, stored, "image/webp", responses.PICTURE)


@get("/apps/{id:str}/versions", responses=statuses(304))
async def list_versions(request: Request, id: IdInPath) -> Response[replies.Versions]:
    """Every version, newest first."""
    versions = await details.list_versions(request.registry, details.app_id(id))
    return await cacheable(request, as_json(replies.Versions(versions=versions)))


@get("/apps/{id:str}/activity", responses=statuses(304))
async def get_activity(request: Request, id: IdInPath) -> Response[replies.Activity]:
    """Stars and runs for each of the last 30 UTC days, oldest first."""
    days = await details.activity(request.registry, details.app_id(id))
    return await cacheable(request, as_json(replies.Activity(days=days)))


@get("/changes", responses=statuses(304, 400))
async def list_changes(request: Request, asked: NamedDependency[ChangesQuery]) -> Response[replies.Changes]:
    """Changes in commit order, for mirrors. An empty page means up to date: keep its cursor for next time."""
    return await cacheable(request, as_json(await feed.changes_after(request.registry, asked.cursor or 0)), "no-cache")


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
        list_versions,
        get_activity,
        list_changes,
    ],
)
