"""The tab's routes for the examples of an app that this user has published."""

import asyncio

from aiohttp import web

from ...bundle import fields
from ...bundle.dependencies.samples import DIGEST
from ...bundle.errors import Conflict, InvalidApp, NotFound
from ...bundle.jsonio import Json
from ...client import App, RegistryClient, examples, identity
from ...client.transport import transport_of
from ...comfyui import files
from ...local.publishing import publish_status
from ...protocol.examples import arrangement_of
from .explore import named_client
from .handlers import app_of, body_of, comfyui_of, guarded, id_of, picture, store_of
from .runs import output_of
from .tab import APP, PREFIX

routes = web.RouteTableDef()


@routes.get(APP + "/examples")
@guarded
async def list_examples(request: web.Request) -> Json:
    async with RegistryClient() as client:
        app = await _published(request, client)
    return {"id": app.id, "examples": [example.model_dump() for example in app.examples]}


@routes.get(PREFIX + "/explore/{id}/examples/{example}")
@guarded
async def show_example(request: web.Request) -> web.Response:
    if not DIGEST.fullmatch(example := request.match_info["example"]):
        raise NotFound("this app has no such example")
    async with named_client(request) as client:
        still = await examples.fetch_example(transport_of(client), id_of(request), example, "still")
    return await picture(still, lasting=True)


@routes.post(APP + "/examples")
@guarded
async def add_example(request: web.Request) -> Json:
    """The output of a `run` at `index`, and with `before`, the input file that it was made of."""
    body = await body_of(request)
    run_id, before = (fields.line(body.get(name), name, 1000) for name in ("run", "before"))
    async with RegistryClient() as client, comfyui_of(request) as comfyui:
        app = await _published(request, client)
        made = await output_of(request, comfyui, run_id, body.get("index"))
        chosen = [files.as_input(before), made] if before else [made]
        group = [await asyncio.to_thread(examples.ready, await files.read(comfyui, file), "it") for file in chosen]
        key = await asyncio.to_thread(identity.creator_key, client.url)
        await examples.change(transport_of(client), app.id, key, add=[group])
    return {"ok": True}


@routes.post(APP + "/examples/arrange")
@guarded
async def arrange_examples(request: web.Request) -> Json:
    """By ids, not places, which another window may have changed."""
    body = await body_of(request)
    async with RegistryClient() as client:
        app = await _published(request, client)
        if body.get("ids") not in arrangement_of(app.examples):
            raise InvalidApp("the app no longer has that example")
        key = await asyncio.to_thread(identity.creator_key, client.url)
        if fields.flag(body.get("remove"), "remove"):
            await examples.change(transport_of(client), app.id, key, remove=[body["ids"]])
        else:
            await examples.change(transport_of(client), app.id, key, first=[body["ids"]])
    return {"ok": True}


async def _published(request: web.Request, client: RegistryClient) -> App:
    if (card := (await publish_status.target_of(client, store_of(request), await app_of(request))).listing) is None:
        raise Conflict("examples are shown on the app's page, so publish it first")
    return await client.get(card.id)
