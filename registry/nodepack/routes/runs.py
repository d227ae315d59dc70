"""The tab's routes for runs, batches and their history."""

import asyncio
import re
from dataclasses import asdict

from aiohttp import web

from ...bundle import fields
from ...bundle.errors import InvalidApp, NotFound
from ...bundle.jsonio import Json
from ...comfyui.outputs import Output, read_outputs, view_url
from ...local import ComfyUI
from ...local.history import database
from ...local.history.records import Record
from ...local.runs import batches, output_files, past_runs, runner
from ...local.runs.batch_inputs import MAX_QUEUED
from ...local.store.folder import read_checked
from . import panel, run_watcher
from .handlers import app_of, body_of, comfyui_of, guarded, id_of, store_of
from .tab import APP, PREFIX

RUN = PREFIX + "/runs/{id}"
routes = web.RouteTableDef()
routes.post(APP + "/run")(panel.run_app)


@routes.get(APP + "/runs/{prompt_id}")
@guarded
async def get_run(request: web.Request) -> Json:
    app = await app_of(request)
    async with comfyui_of(request) as comfyui:
        status = await runner.look_up(store_of(request), comfyui, request.match_info["prompt_id"])
    outputs = []
    if status.history:
        outputs = read_outputs(status.history, (await asyncio.to_thread(read_checked, app)).manifest.form)
    outputs = [output for output in outputs if output not in status.replaced]
    return {"status": status.state, "failure": status.failure, "outputs": list(map(asdict, outputs))}


@routes.post(APP + "/runs/{prompt_id}/cancel")
@guarded
async def cancel_run(request: web.Request) -> Json:
    async with comfyui_of(request) as comfyui:
        await runner.cancel(store_of(request), comfyui, request.match_info["prompt_id"])
    return {"ok": True}


@routes.get(PREFIX + "/runs")
@guarded
async def list_runs(request: web.Request) -> Json:
    app, batch, before, limit = map(request.query.get, ("app", "batch", "before", "limit"))
    apps = [fields.app_id(app, "app")] if app else None
    async with comfyui_of(request) as comfyui:
        listing = await past_runs.listed(store_of(request), comfyui, apps, batch, before, _whole(limit or 50, "limit"))
    return listing.as_json()


@routes.get(RUN)
@guarded
async def get_past_run(request: web.Request) -> Json:
    async with comfyui_of(request) as comfyui:
        return (await _run_of(request, comfyui)).as_json()


@routes.delete(RUN)
@guarded
async def delete_run(request: web.Request) -> Json:
    async with comfyui_of(request) as comfyui:
        await past_runs.delete(store_of(request), comfyui, await _run_of(request, comfyui))
    return {"ok": True}


@routes.post(RUN + "/cancel")
@guarded
async def cancel_past_run(request: web.Request) -> Json:
    async with comfyui_of(request) as comfyui:
        record = await _run_of(request, comfyui)
        return {"ok": True, "cancelled": await runner.cancel(store_of(request), comfyui, record.prompt_id)}


@routes.post(RUN + "/again")
@guarded
async def run_again(request: web.Request) -> Json:
    """`values` replace some of the run's, as a credential must."""
    store, body = store_of(request), await body_of(request)
    changes = fields.mapping(body.get("values"), "values")
    async with comfyui_of(request) as comfyui:
        record = await _run_of(request, comfyui)
        queued = await past_runs.again(store, record, changes, comfyui, panel.account_of(body))
    run_watcher.start(request)
    return queued.as_queued()


@routes.get(RUN + "/outputs/{index}")
@guarded
async def show_output(request: web.Request) -> web.Response:
    async with comfyui_of(request) as comfyui:
        record = await _run_of(request, comfyui)
        output = await past_runs.output_of(record, _whole(request.match_info["index"], "an output's index"), comfyui)
        if output.text is not None:
            raise NotFound("that output is a text, and has no file")
        masked = await output_files.masked_copy(comfyui, record, output)
    if masked is not None:
        return web.Response(body=masked, headers=output_files.inert_headers(output))
    # Relative, for a proxy that adds a path. The run's id keeps a browser from showing an earlier file of that name.
    place = f"{view_url('../../../..', output)}&run={request.match_info['id']}"
    return web.Response(status=307, headers={"location": place})


@routes.post(RUN + "/outputs/{index}/as_input")
@guarded
async def output_as_input(request: web.Request) -> Json:
    async with comfyui_of(request) as comfyui:
        return {"value": await past_runs.as_input(await _output_of(request, comfyui), comfyui)}


@routes.post(APP + "/batch")
@guarded
async def start_batch(request: web.Request) -> Json:
    app, body = await app_of(request), await body_of(request)
    values, lists = (fields.mapping(body.get(name), name) for name in ("values", "each"))
    each = {
        key: fields.sequence(listed, f'the values of "{fields.excerpt(key)}"', MAX_QUEUED)
        for key, listed in lists.items()
    }
    count = 1 if body.get("count") is None else _whole(body["count"], "count")
    confirmed, account = fields.flag(body.get("confirmed"), "confirmed"), panel.account_of(body)
    async with comfyui_of(request) as comfyui:
        started = await batches.start(store_of(request), app, values, each, count, comfyui, account, confirmed)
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
        return {
            "ok": True,
            "cancelled": await past_runs.cancel_batch(store_of(request), comfyui, request.match_info["id"]),
        }


async def output_of(request: web.Request, comfyui: ComfyUI, run_id: str, index: object) -> Output:
    record = await past_runs.get(store_of(request), comfyui, run_id)
    return await past_runs.output_of(record, _whole(index, "an output's index"), comfyui)


async def _output_of(request: web.Request, comfyui: ComfyUI) -> Output:
    return await output_of(request, comfyui, request.match_info["id"], request.match_info["index"])


async def _run_of(request: web.Request, comfyui: ComfyUI) -> Record:
    return await past_runs.get(store_of(request), comfyui, request.match_info["id"])


def _whole(given: object, what: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", str(given)):
        raise InvalidApp(f"{what} must be a whole number")
    return int(str(given))
