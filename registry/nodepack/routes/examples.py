"""The tab's routes for the examples of apps."""

from aiohttp import web

from ...bundle.errors import NotFound
from ...bundle.fields import DIGEST
from ...bundle.jsonio import Json
from ...client import RegistryClient, examples
from ...client.transport import transport_of
from ...local import published_examples
from .bodies import ArrangeExamplesBody, NewExampleBody
from .explore import named_client
from .handlers import APP, PREFIX, app_of, comfyui_of, guarded, id_of, parse_body, picture, store_of

routes = web.RouteTableDef()


@routes.get(APP + "/examples")
@guarded
async def list_examples(request: web.Request) -> Json:
    app = await app_of(request)
    async with RegistryClient() as client:
        published = await published_examples.published_app(client, store_of(request), app)
    return {"id": published.id, "examples": [example.model_dump() for example in published.examples]}


@routes.get(PREFIX + "/explore/{id}/examples/{example}")
@guarded
async def show_example(request: web.Request) -> web.Response:
    example_id = request.match_info["example"]
    if not DIGEST.fullmatch(example_id):
        raise NotFound("this app has no such example")
    async with named_client(request) as client:
        still = await examples.fetch_example(transport_of(client), id_of(request), example_id, "still")
    return await picture(still, lasting=True)


@routes.post(APP + "/examples")
@guarded
async def add_example(request: web.Request) -> Json:
    app = await app_of(request)
    body = await parse_body(request, NewExampleBody)
    async with RegistryClient() as client, comfyui_of(request) as comfyui:
        await published_examples.add_output(client, store_of(request), app, comfyui, body.run, body.index, body.before)
    return {"ok": True}


@routes.post(APP + "/examples/arrange")
@guarded
async def arrange_examples(request: web.Request) -> Json:
    app = await app_of(request)
    body = await parse_body(request, ArrangeExamplesBody)
    async with RegistryClient() as client:
        await published_examples.arrange(client, store_of(request), app, body.ids, body.remove)
    return {"ok": True}
