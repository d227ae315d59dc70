"""These routes serve setting an app up: where its models and packs can be had, and its sample inputs."""

from functools import partial

from litestar import Response, Router, get
from litestar.params import FromPath

from ..protocol.replies import Ok
from ..protocol.sources import Sources, SourcesBody
from ..services import throttle
from ..services.attachments import pipeline, samples
from ..services.catalogue import sources
from .http import bodies, guards, responses, uploads
from .http.content import OPAQUE
from .http.declarations import AppId, post, statuses
from .http.requests import Request


# It reads its own body, since a large app's question is no small body.
@post("/sources", opt={"data": SourcesBody}, responses=statuses(429))
async def find_sources(request: Request) -> Sources:
    """Where an app's models and node packs can be had, as listed apps and the operator's lists claim."""
    registry = request.registry
    await throttle.admit(registry, "search", request.address)
    if bodies.is_small(request):
        question = sources.read_question(await request.body())
        return await sources.answer(registry, question)
    async with request.uploads.receive(request, request.address, registry.settings.upload_seconds) as body:
        question = await registry.offload(sources.read_question, body, request.address)
        return await sources.answer(registry, question)


@get("/apps/{id:str}/samples/{sha256:str}", media_type=OPAQUE, responses=statuses(304, 410))
async def get_sample(request: Request, app_id: AppId, sha256: FromPath[str]) -> Response[bytes]:
    """An input file that the app's form starts with."""
    file = await pipeline.find(request.registry, app_id, samples.SampleFile, sha256)
    return await responses.blob(request, file.blob, OPAQUE, responses.BUNDLE)


# It reads its own body, as a publish does.
@post("/apps/{id:str}/samples/{sha256:str}", guards=[guards.owner], opt={"data": bytes})
async def upload_sample(request: Request, app_id: AppId, sha256: FromPath[str]) -> Ok:
    """Upload a sample that a version of your app names. It may be sent twice."""
    registry = request.registry
    registry.require_writable()
    await samples.require_wanted(registry, request.auth, app_id, sha256)
    await uploads.attach_body(request, app_id, partial(samples.check, registry, sha256, sender=request.address))
    return Ok()


ROUTER = Router("/v1", tags=["Setting up"], route_handlers=[find_sources, get_sample, upload_sample])
