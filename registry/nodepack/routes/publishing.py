"""The tab's routes for publishing. The work goes on when the page is left."""

import asyncio
from dataclasses import asdict
from functools import partial

from aiohttp import web

from ...bundle import fields
from ...bundle.jsonio import Json, member
from ...bundle.limits import MAX_TAGS, MAX_TASKS
from ...client import RegistryClient
from ...comfyui.jobs import Progress
from ...local.publishing import dependencies, publish, publish_status, samples
from ...local.store.folder import read_checked, require_made_here
from .background import BackgroundJobs
from .handlers import app_of, body_of, comfyui_of, guarded, id_of, store_of
from .tab import APP

routes = web.RouteTableDef()
_JOBS = BackgroundJobs("published")


@routes.get(APP + "/listing")
@guarded
async def show_listing(request: web.Request) -> Json:
    """What the registry has of the app, if it answers soon."""
    async with RegistryClient() as client:
        card = await publish_status.listing_now(client, await app_of(request))
        return {"listing": card and card.model_dump() | {"page": publish.page_of(client, card)}}


@routes.get(APP + "/publish")
@guarded
async def show_target(request: web.Request) -> Json:
    """The app that publishing would update, so that the form can start from it."""
    app = require_made_here(await app_of(request))
    async with RegistryClient() as client:
        target = await publish_status.target_of(client, store_of(request), app, request.query.get("into"))
    card, content = target.listing, await asyncio.to_thread(read_checked, app)
    given_links = publish_status.given_links(content, target.published)
    unlinked = [model.path for model in await dependencies.without_source(content, client.url)]
    linked = {model.path for model in target.published.needs.models if model.link} if target.published else set()
    names = {sample.sha256: sample.value for sample in target.published.deps.samples} if target.published else {}
    return {
        "id": target.id,
        "listing": card and card.model_dump(),
        "namesakes": [other.model_dump() for other in target.namesakes],
        "links": {path: "" for path in unlinked if path not in linked} | given_links,
        "files": samples.on_form(content),
        "public_samples": [names.get(digest) for digest in target.public_samples],  # None is of an earlier version
    }


@routes.post(APP + "/publishing")
@guarded
async def start_publishing(request: web.Request) -> Json:
    """Into the app with the `id` that the user was shown. What the body leaves out stays as it is published."""
    app, body = require_made_here(await app_of(request)), await body_of(request)
    store, comfyui = store_of(request), comfyui_of(request)
    told: Json = {
        "app_id": fields.app_id(body.get("id")),
        "hide_workflow": fields.optional_flag(body.get("hide_workflow"), "hide_workflow"),
        "tags": None if body.get("tags") is None else fields.sequence(body["tags"], "tags", MAX_TAGS),
        "tasks": None if body.get("tasks") is None else fields.sequence(body["tasks"], "tasks", MAX_TASKS),
        "models": {name: url and fields.line(url, "a link", 2000) for name, url in member(body, "models").items()},
        "with_samples": fields.optional_flag(body.get("with_samples"), "with_samples"),
        **{name: body.get(name) for name in ("creator_name", "license", "changelog", "nsfw")},
    }

    async def work(report: Progress) -> Json:
        async with RegistryClient() as client, comfyui:
            content = await asyncio.to_thread(publish_status.content_digest, app)
            try:
                result = await publish.publish(
                    client, app.path, comfyui=comfyui, hashing=report, progress=partial(report, "Uploading"), **told
                )
            except asyncio.CancelledError:  # the upload may have been quicker
                return {"cancelled": True, "latest": await publish_status.latest_version(client, told["app_id"])}
        await asyncio.to_thread(publish_status.note, store, app, result, content)
        return {**asdict(result), "page": publish.page_of(client, result)}

    _JOBS.start(app.id, work)
    return {"ok": True}


@routes.get(APP + "/publishing")
@guarded
async def show_publishing(request: web.Request) -> Json:
    return _JOBS.state(id_of(request))


@routes.delete(APP + "/publishing")
@guarded
async def cancel_publishing(request: web.Request) -> Json:
    await _JOBS.cancel(id_of(request))
    return {"ok": True}
