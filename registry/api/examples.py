"""These routes serve, upload and arrange an app's examples."""

from functools import partial

from litestar import Response, Router, get
from litestar.params import FromPath, JSONBody

from ..protocol.examples import ExamplesBody
from ..protocol.replies import Ok, Uploaded
from ..services.attachments import examples, pipeline
from .http import guards, ranges, responses, uploads
from .http.declarations import AppId, post, statuses
from .http.requests import Request


@get("/apps/{id:str}/examples/{example:str}", media_type="*/*", responses=statuses(206, 304, 416))
async def get_example(request: Request, app_id: AppId, example: FromPath[str]) -> Response[bytes]:
    """A picture, a video or audio, or the `Range` of it that is asked for."""
    file = await pipeline.find(request.registry, app_id, examples.ExampleFile, example, "whole")
    return await ranges.blob(request, file.blob, file.media_type, responses.PICTURE)


@get("/apps/{id:str}/examples/{example:str}/{rendition:str}", media_type="*/*", responses=statuses(206, 304, 416))
async def get_rendition(
    request: Request, app_id: AppId, example: FromPath[str], rendition: FromPath[str]
) -> Response[bytes]:
    """A smaller form of an example: its `poster`, `still` or `clip`."""
    file = await pipeline.find(request.registry, app_id, examples.ExampleFile, example, rendition)
    return await ranges.blob(request, file.blob, file.media_type, responses.PICTURE)


# It reads its own body, as a publish does.
@post("/apps/{id:str}/example-files", guards=[guards.owner, guards.owner_of_app], opt={"data": bytes})
async def upload_example(request: Request, app_id: AppId) -> Uploaded:
    """Upload an example for your app. It is shown once it is arranged, and may be sent twice."""
    check = partial(examples.check, request.registry, sender=request.address)
    example = await uploads.attach_body(request, app_id, check)
    return Uploaded(id=example.id)


@post("/apps/{id:str}/examples", guards=[guards.owner, guards.owner_of_app])
async def arrange_examples(request: Request, app_id: AppId, data: JSONBody[ExamplesBody]) -> Ok:
    """Add, remove or move your app's examples, or say which it shows. It makes no version."""
    await examples.arrange(request.registry, request.auth, app_id, data)
    return Ok()


ROUTER = Router("/v1", tags=["Examples"], route_handlers=[get_example, get_rendition, upload_example, arrange_examples])
