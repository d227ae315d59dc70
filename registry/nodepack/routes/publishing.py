"""The tab's routes for publishing. The work goes on when the page is left."""

import asyncio
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial

from aiohttp import web

from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...client import RegistryClient
from ...comfyui.jobs import Progress
from ...local import AppStore, ComfyUI, LocalApp
from ...local.publishing import dependencies, originals, publish, publish_status, samples
from ...local.store.folder import read_checked, require_made_here
from .background import BackgroundJobs
from .bodies import TabPublishBody
from .handlers import APP, app_of, comfyui_of, guarded, id_of, parse_body, store_of

routes = web.RouteTableDef()
_JOBS = BackgroundJobs("published")


@routes.get(APP + "/listing")
@guarded
async def show_listing(request: web.Request) -> Json:
    """Return what the registry has of the app, if it answers soon."""
    app = await app_of(request)
    async with RegistryClient() as client:
        card = await publish_status.listing_now(client, app)
    if card is None:
        return {"listing": None}
    return {"listing": {**card.model_dump(), "page": publish.page_of(client, card)}}


@routes.get(APP + "/publish")
@guarded
async def show_target(request: web.Request) -> Json:
    """Return the app that publishing would update, so that the form can start from it."""
    app = require_made_here(await app_of(request))
    async with RegistryClient() as client:
        target = await publish_status.target_of(client, store_of(request), app, request.query.get("into"))
        content = await asyncio.to_thread(read_checked, app)
        original = await originals.find(client, content)
    return {
        "id": target.id,
        "original": asdict(original) if original else None,
        "listing": target.listing.model_dump() if target.listing else None,
        "namesakes": [other.model_dump() for other in target.namesakes],
        "links": await _model_links(content, target.published, client.url),
        "files": samples.on_form(content),
        "public_samples": _sample_names(target.public_samples, target.published),
    }


async def _model_links(content: CheckedApp, published: CheckedApp | None, registry_url: str) -> dict[str, str]:
    """Return the links that the form offers to edit: an empty one for each model without a source, and those given."""
    already_linked = set()
    if published:
        already_linked = {model.path for model in published.needs.models if model.link}
    without_source = await dependencies.without_source(content, registry_url)
    links = {model.path: "" for model in without_source if model.path not in already_linked}
    links.update(publish_status.given_links(content, published))
    return links


def _sample_names(digests: Iterable[str], published: CheckedApp | None) -> list[str | None]:
    """Return each public sample's file name, or None for a sample of an earlier version."""
    names = {}
    if published:
        names = {sample.sha256: sample.value for sample in published.deps.samples}
    return [names.get(digest) for digest in digests]


@routes.post(APP + "/publishing")
@guarded
async def start_publishing(request: web.Request) -> Json:
    app = require_made_here(await app_of(request))
    body = await parse_body(request, TabPublishBody)
    _JOBS.start(app.id, partial(_publish, store_of(request), app, body, comfyui_of(request)))
    return {"ok": True}


async def _publish(store: AppStore, app: LocalApp, body: TabPublishBody, comfyui: ComfyUI, report: Progress) -> Json:
    async with RegistryClient() as client, comfyui:
        digest = await asyncio.to_thread(publish_status.content_digest, app)
        try:
            result = await publish.publish_files(
                client,
                [app.path],
                body.options(),
                comfyui=comfyui,
                progress=partial(report, "Uploading"),
                hashing=report,
            )
        except asyncio.CancelledError:  # the upload may have been quicker
            return {"cancelled": True, "latest": await publish_status.latest_version(client, body.id)}
    await asyncio.to_thread(publish_status.record_publication, store, app, result, digest)
    return {**asdict(result), "page": publish.page_of(client, result)}


@routes.get(APP + "/publishing")
@guarded
async def show_publishing(request: web.Request) -> Json:
    return _JOBS.state(id_of(request))


@routes.delete(APP + "/publishing")
@guarded
async def cancel_publishing(request: web.Request) -> Json:
    await _JOBS.cancel(id_of(request))
    return {"ok": True}
