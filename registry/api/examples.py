"""These routes serve, upload and arrange an app's examples."""

from litestar import Response, Router, get
from litestar.params import FromPath, JSONBody

from ..protocol.examples import ExamplesBody
from ..protocol.replies import Ok, Uploaded
from ..services.catalogue import details
from ..services.publishing import example_uploads
from .http import bodies, guards, ranges, responses
from .http.declarations import AppId, post, statuses
from .http.requests import Request


@get("/apps/{id:str}/examples/{example:str}", media_type="*/*", responses=statuses(206, 304, 416))
async def get_example(request: Request, app_id: AppId, example: FromPath[str]) -> Response[bytes]:
    """A picture, a video or audio, or the `Range` of it that is asked for."""
    stored, media_type = await details.example(request.registry, app_id, example, "whole")
    return await ranges.blob(request, stored, media_type, responses.PICTURE)


@get("/apps/{id:str}/examples/{example:str}/{rendition:str}", media_type="*/*", responses=statuses(206, 304, 416))
async def get_rendition(
    request: Request, app_id: AppId, example: FromPath[str], rendition: FromPath[str]
) -> Response[bytes]:
    """A smaller form of an example: its `poster`, `still` or `clip`."""
    stored, media_type = await details.example(request.registry, app_id, example, rendition)
    return await ranges.blob(request, stored, media_type, responses.PICTURE)


# It reads its own body, as a publish does.
@post("/apps/{id:str}/example-files", guards=[guards.owner, guards.owner_of_app], opt={"data": bytes})
async def upload_example(request: Request, app_id: AppId) -> Uploaded:
    """Upload an example for your app. It is shown once it is arranged, and may be sent twice."""
    registry = request.registry
    registry.require_writable()
    async with request.uploads.receive(request, request.address, registry.settings.upload_seconds) as body:
        async with bodies.while_connected(request):
            checked = await example_uploads.check(registry, body, request.address)
        async with registry.publishing:
            await example_uploads.upload(registry, request.auth, app_id, checked)
    return Uploaded(id=checked.example.id)


@post("/apps/{id:str}/examples", guards=[guards.owner, guards.owner_of_app])
async def arrange_examples(request: Request, app_id: AppId, data: JSONBody[ExamplesBody]) -> Ok:
    """Add, remove or move your app's examples, or say which it shows. It makes no version."""
    await example_uploads.arrange(request.registry, request.auth, app_id, data)
    return Ok()


ROUTER = Router("/v1", tags=["Examples"], route_handlers=[get_example, get_rendition, upload_example, arrange_examples])
