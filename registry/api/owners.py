"""These routes are for a creator's own account, keys and apps."""

from typing import Annotated, Any

from litestar import Response, Router, get
from litestar.di import NamedDependency
from litestar.openapi.spec import OpenAPIType
from litestar.params import FromPath, JSONBody, PathParameter
from litestar.response import Stream

from ..bundle.errors import InvalidApp
from ..bundle.limits import MAX_VERSION, MIB
from ..protocol.publish_schema import Bundle, ExactBody
from ..protocol.replies import Account, Counted, Edited, KeyAdded, Ok, OwnApps, OwnSamples, Promoted, Recovered
from ..protocol.requests import EditBody, KeyBody, NewKey, PageQuery, version_number
from ..services.accounts import export, keys, own_apps, owners
from ..services.attachments import samples
from ..services.catalogue import details
from ..services.operations import departures
from ..services.publishing import drafts, submissions, uploads
from .http import bodies, guards, responses
from .http.content import JSON, Content
from .http.declarations import AppId, IdInPath, delete, post, statuses
from .http.requests import Request

_MAX_EXACT_BYTES = 29 * MIB  # a bundle and a thumbnail, in base64
_ZIP = "application/zip"
_MAX_SAMPLES = 1_000
_VersionInPath = Annotated[str, PathParameter(schema_extra={"type": OpenAPIType.INTEGER, "minimum": 1})]


@get("/me")
async def get_account(request: Request) -> Account:
    """Your creator id, handles, keys and storage."""
    return await keys.account(request.registry, request.auth)


@delete("/me", responses=statuses(409))
async def delete_account(request: Request) -> Counted:
    """Erase all your apps and revoke all your keys, for good. If you have a recovery key, only that may."""
    return Counted(count=await departures.leave(request.registry, request.auth))


@get("/me/export", media_type=_ZIP)
async def export_account(request: Request) -> Response[bytes]:
    """A zip archive of your apps, with every version and file, and of what is stored about you."""
    return await send_export(request, request.auth)


async def send_export(request: Request, key_hash: str) -> Response[Any]:
    chunks = await export.archive(request.registry, key_hash)
    headers = {"cache-control": responses.PRIVATE, "content-disposition": f'attachment; filename="{export.FILE_NAME}"'}
    return Stream(chunks, media_type=_ZIP, headers=headers)


@get("/me/apps", responses=statuses(400))
async def list_own_apps(request: Request, asked: NamedDependency[PageQuery]) -> Response[OwnApps]:
    """The apps that this key may touch, in any state. A reply that lacks some has `next_cursor`."""
    page = await own_apps.list_json(request.registry, request.auth, asked.cursor)
    return responses.Private(Content(page))


@get("/me/apps/{id:str}/bundle", responses=statuses(304))
async def get_own_bundle(request: Request, app_id: AppId) -> Response[Bundle]:
    """The latest bundle of your app, also while it is unpublished."""
    stored = await own_apps.latest_bundle(request.registry, request.auth, app_id)
    return await responses.blob(request, stored, JSON, responses.PRIVATE)


@get("/me/apps/{id:str}/samples")
async def list_own_samples(request: Request, app_id: AppId) -> OwnSamples:
    """The digests of the samples that have been uploaded for your app, and not withdrawn."""
    app = await owners.require_owner_of(request.registry, request.auth, app_id)
    digests = await samples.held(request.registry, app.number)
    return OwnSamples(samples=digests[:_MAX_SAMPLES])


@post("/me/keys", guards=[guards.known_owner], responses=statuses(409))
async def add_key(request: Request, data: JSONBody[KeyBody]) -> KeyAdded:
    """Add a key that has never been used here. A recovery key is replaced by sending the new one with it."""
    return KeyAdded(id=await keys.add_key(request.registry, request.auth, data))


@post("/me/recover", guards=[guards.known_owner], responses=statuses(409))
async def recover(request: Request, data: JSONBody[NewKey]) -> Recovered:
    """With the recovery key: revoke all other keys, and add this one."""
    return await keys.recover(request.registry, request.auth, data)


@delete("/me/keys/{key_id:str}", responses=statuses(409))
async def revoke_key(request: Request, key_id: FromPath[str]) -> Ok:
    """Revoke a key for good, by its id. Only the recovery key can revoke your last full one."""
    await keys.revoke_key(request.registry, request.auth, key_id)
    return Ok()


# Not in the router, since Litestar lets no two routers share a path, and this one's GET is public.
@delete("/v1/apps/{id:str}", tags=["Owners"], guards=[guards.owner])
async def unpublish(request: Request, app_id: AppId) -> Ok:
    """Unpublish your app. Its id and slugs stay yours."""
    await own_apps.set_published(request.registry, request.auth, app_id, False)
    return Ok()


@post("/apps/{id:str}/restore")
async def restore(request: Request, app_id: AppId) -> Ok:
    """List your unpublished app again."""
    await own_apps.set_published(request.registry, request.auth, app_id, True)
    return Ok()


@post("/apps/{id:str}/edit", guards=[guards.owner_of_app], responses=statuses(409))
async def edit(request: Request, app_id: AppId, data: JSONBody[EditBody]) -> Edited:
    """Change your app's name or description. It makes a version that is otherwise like the latest."""
    request.registry.require_writable()
    await guards.admit_publisher(request, await request.token(), "publish")
    return await drafts.edit(request.registry, request.auth, app_id, data, request.address)


@delete("/apps/{id:str}/samples")
async def withdraw_samples(request: Request, app_id: AppId) -> Counted:
    """Withdraw your app's samples from every version, here and on mirrors. It makes no version."""
    return Counted(count=await samples.withdraw(request.registry, request.auth, app_id))


# It reads its own body, as a publish does.
@post("/apps/{id:str}/versions/{version:str}", opt={"data": ExactBody}, responses=statuses(409))
async def promote(request: Request, id: IdInPath, version: _VersionInPath) -> Promoted:
    """Publish exactly these bytes under this number. Sending them again changes nothing."""
    registry = request.registry
    app_id = details.app_id(id)
    number = version_number(version) or 0
    if not 1 <= number <= MAX_VERSION:
        raise InvalidApp(f"version must be from 1 to {MAX_VERSION:,}")
    registry.require_writable()
    await guards.admit_publisher(request, await request.token(), "publish")
    await owners.require_own_or_new(registry, request.auth, app_id)
    seconds = registry.settings.upload_seconds
    async with request.uploads.receive(request, request.address, seconds, _MAX_EXACT_BYTES) as body:
        async with bodies.while_connected(request):
            submission = await submissions.check_exact(registry, request.bearer, app_id, number, body, request.address)
        async with registry.publishing:
            return await uploads.promote(registry, submission)


@post("/apps/{id:str}/versions/{version:str}/yank", responses=statuses(400, 409))
async def yank(request: Request, id: IdInPath, version: _VersionInPath) -> Ok:
    """Skip a version as the latest. It can still be fetched by its number."""
    return await _set_yanked(request, id, version, yanked=True)


@post("/apps/{id:str}/versions/{version:str}/unyank", responses=statuses(400))
async def unyank(request: Request, id: IdInPath, version: _VersionInPath) -> Ok:
    """Undo a yank."""
    return await _set_yanked(request, id, version, yanked=False)


async def _set_yanked(request: Request, id: str, version: str, yanked: bool) -> Ok:
    number = version_number(version) or 0
    await own_apps.set_yanked(request.registry, request.auth, details.app_id(id), number, yanked)
    return Ok()


ROUTER = Router(
    "/v1",
    tags=["Owners"],
    guards=[guards.owner],
    route_handlers=[
        get_account,
        delete_account,
        export_account,
        list_own_apps,
        get_own_bundle,
        list_own_samples,
        add_key,
        recover,
        revoke_key,
        restore,
        edit,
        withdraw_samples,
        promote,
        yank,
        unyank,
    ],
)
