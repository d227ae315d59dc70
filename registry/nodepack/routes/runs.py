"""The tab's routes for runs, batches and their history."""

import asyncio

from aiohttp import web

from ...bundle import fields
from ...bundle.errors import NotFound
from ...bundle.jsonio import Json
from ...comfyui.outputs import view_url
from ...local import ComfyUI
from ...local.history import database
from ...local.history.records import RunRecord
from ...local.runs import batches, output_files, past_runs, runner
from ...local.runs.masks import Pictures
from ...local.runs.prepare import fetch_definitions
from ...local.store.folder import read_checked
from . import panel, run_watcher
from .bodies import BatchBody, ValuesBody, whole_number
from .handlers import APP, PREFIX, app_of, comfyui_of, guarded, id_of, parse_body, store_of

RUN = PREFIX + "/runs/{id}"
_RUNS_PER_PAGE = 50

routes = web.RouteTableDef()
routes.post(APP + "/run")(panel.run_app)


@routes.get(PREFIX + "/runs")
@guarded
async def list_runs(request: web.Request) -> Json:
    query = request.query
    app_ids = [fields.app_id(query["app"], "app")] if query.get("app") else None
    limit = whole_number(query.get("limit") or _RUNS_PER_PAGE, "limit")
    store = store_of(request)
    async with comfyui_of(request) as comfyui:
        page = await past_runs.list_runs(store, comfyui, app_ids, query.get("batch"), query.get("before"), limit)
    return page.as_json()


@routes.get(RUN)
@guarded
async def get_run(request: web.Request) -> Json:
    async with comfyui_of(request) as comfyui:
        record = await _run_of(request, comfyui)
    return record.as_json()


@routes.delete(RUN)
@guarded
async def delete_run(request: web.Request) -> Json:
    async with comfyui_of(request) as comfyui:
        record = await _run_of(request, comfyui)
        await past_runs.delete(store_of(request), comfyui, record)
    return {"ok": True}


@routes.post(RUN + "/cancel")
@guarded
async def cancel_run(request: web.Request) -> Json:
    async with comfyui_of(request) as comfyui:
        record = await _run_of(request, comfyui)
        cancelled = await runner.cancel(store_of(request), comfyui, record.prompt_id)
    return {"ok": True, "cancelled": cancelled}


@routes.post(RUN + "/again")
@guarded
async def run_again(request: web.Request) -> Json:
    """Queue a past run again. The body's `values` replace some of the run's, as a credential must."""
    body = await parse_body(request, ValuesBody)
    async with comfyui_of(request) as comfyui:
        record = await _run_of(request, comfyui)
        job = await past_runs.rerun(store_of(request), record, body.values, comfyui, body.account(), body.masks)
    run_watcher.start(request)
    return job.as_queued()


@routes.get(RUN + "/outputs/{index}")
@guarded
async def show_output(request: web.Request) -> web.Response:
    """Redirect to an output's file, or send a masked copy of one that holds a credential."""
    async with comfyui_of(request) as comfyui:
        record = await _run_of(request, comfyui)
        output = await past_runs.output_of(record, _index_of(request), comfyui)
        if output.text is not None:
            raise NotFound("that output is a text, and has no file")
        masked = await output_files.masked_copy(comfyui, record, output)
    if masked is not None:
        return web.Response(body=masked, headers=output_files.inert_headers(output))
    # Relative, for a proxy that adds a path. The run's id keeps a browser from showing an earlier file of that name.
    location = f"{view_url('../../../..', output)}&run={request.match_info['id']}"
    return web.Response(status=307, headers={"location": location})


@routes.post(RUN + "/outputs/{index}/as_input")
@guarded
async def output_as_input(request: web.Request) -> Json:
    async with comfyui_of(request) as comfyui:
        record = await _run_of(request, comfyui)
        output = await past_runs.output_of(record, _index_of(request), comfyui)
        return {"value": await past_runs.as_input(output, comfyui)}


@routes.get(APP + "/{part:backdrop|own_mask}")
@guarded
async def show_for_painting(request: web.Request) -> web.Response:
    """Send the picture of the input `key`, or the mask in it. `value` names a file in place of the app's own."""
    app = await app_of(request)
    content = await asyncio.to_thread(read_checked, app)
    key = request.query.get("key", "")
    value = request.query.get("value")
    async with comfyui_of(request) as comfyui:
        object_info = await fetch_definitions(comfyui, content.prompt)
        pictures = Pictures(content, comfyui, app.registry)
        if request.match_info["part"] == "backdrop":
            return web.Response(body=await pictures.backdrop(key, value, object_info), content_type="image/jpeg")
        return web.Response(body=await pictures.own_mask(key, value, object_info), content_type="image/png")


@routes.post(APP + "/batch")
@guarded
async def start_batch(request: web.Request) -> Json:
    app = await app_of(request)
    body = await parse_body(request, BatchBody)
    async with comfyui_of(request) as comfyui:
        started = await batches.start(
            store_of(request),
            app,
            body.values,
            body.each,
            body.count,
            comfyui,
            body.account(),
            body.confirmed,
            body.masks,
        )
    run_watcher.start(request)
    refused = [{"item": outcome.name, "error": outcome.error} for outcome in started.refused]
    return {"batch": started.batch, "queued": started.queued, "refused": refused}


@routes.get(APP + "/batches")
@guarded
async def list_unfinished_batches(request: web.Request) -> Json:
    app_id = id_of(request)
    unfinished = await asyncio.to_thread(database.unfinished, store_of(request).root)
    batch_ids = [record.batch for record in unfinished if record.batch and record.app_id == app_id]
    return {"batches": list(dict.fromkeys(batch_ids))}


@routes.post(PREFIX + "/batches/{id}/cancel")
@guarded
async def cancel_batch(request: web.Request) -> Json:
    async with comfyui_of(request) as comfyui:
        count = await past_runs.cancel_batch(store_of(request), comfyui, request.match_info["id"])
    return {"ok": True, "cancelled": count}


async def _run_of(request: web.Request, comfyui: ComfyUI) -> RunRecord:
    return await past_runs.get(store_of(request), comfyui, request.match_info["id"])


def _index_of(request: web.Request) -> int:
    return whole_number(request.match_info["index"], "an output's index")
