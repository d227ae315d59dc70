"""The share server's routes for a device's own runs and uploads."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from aiohttp import BodyPartReader, web
from pydantic import BaseModel

from ...bundle.errors import AppError, InvalidApp, NotFound, TooLarge
from ...bundle.jsonio import Json
from ...bundle.sizes import in_mib
from ...comfyui import files, jobs
from ...comfyui.connection import ComfyUIError
from ...local.history.records import RunRecord
from ...local.runs import output_files, runner
from ...local.sharing import limits, shown_runs
from ...local.sharing.visit import RunRequest
from ..routes.bodies import Flag, Line, Object, whole_number
from ..routes.handlers import APP, PREFIX, id_of, parse_body
from .access import for_device, visit_of
from .activity import ACTIVITY

RUN = PREFIX + "/runs/{id}"
_RUNS_PER_PAGE = 50
_MAX_REQUEST_ID = 100

routes = web.RouteTableDef()


class SharedRunBody(BaseModel):
    values: Object = {}
    masks: Object = {}
    request_id: Line = ""
    dry: Flag = False


@routes.post(APP + "/run")
@for_device
async def run_app(request: web.Request) -> Json:
    return await _start(request, id_of(request), repeats=None)


@routes.post(RUN + "/again")
@for_device
async def run_again(request: web.Request) -> Json:
    record = await _run_of(request)
    return await _start(request, str(record.app_id), repeats=record)


async def _start(request: web.Request, app_id: str, repeats: RunRecord | None) -> Json:
    visit = visit_of(request)
    activity = request.app[ACTIVITY]
    app = await visit.app(app_id)
    body = await parse_body(request, SharedRunBody)
    if body.dry:
        raise InvalidApp("a shared app has no dry run, which would show its prompt")
    request_id = request.headers.get("idempotency-key") or body.request_id
    wanted = RunRequest(body.values, body.masks, ascii(request_id)[1:-1][:_MAX_REQUEST_ID], repeats)
    async with activity.run_turns[visit.device.id]:
        record = await visit.start(app, wanted, activity.account)
    activity.follow(record)
    offer = await visit.offer(app)
    shown = [used for used in record.used if used.key in offer.targets and not used.masked]
    values = {used.key: used.value for used in shown if used.source != "default"}
    return {"ok": True, "prompt_id": record.prompt_id, "values": values}


@routes.get(PREFIX + "/runs")
@for_device
async def list_runs(request: web.Request) -> Json:
    visit = visit_of(request)
    query = request.query
    limit = min(whole_number(query.get("limit") or _RUNS_PER_PAGE, "limit"), _RUNS_PER_PAGE) or 1
    run_ids = [run.id for run in visit.runs(query.get("app") or None)]
    if query.get("before"):
        if query["before"] not in run_ids:
            raise InvalidApp("before must be the `next` of an earlier page")
        run_ids = run_ids[run_ids.index(query["before"]) + 1 :]
    records = []
    for run_id in run_ids[:limit]:
        with suppress(NotFound):  # the owner has deleted it
            records.append(await visit.run(run_id))
    next_page = run_ids[limit - 1] if len(run_ids) > limit else None
    return {"runs": await _describe(request, records), "next": next_page}


@routes.get(RUN)
@for_device
async def get_run(request: web.Request) -> Json:
    [run] = await _describe(request, [await _run_of(request)])
    return run


async def _describe(request: web.Request, records: Sequence[RunRecord]) -> list[Json]:
    visit = visit_of(request)
    activity = request.app[ACTIVITY]
    offered_keys: dict[str | None, set[str]] = {record.app_id: set() for record in records}
    for app_id, keys in offered_keys.items():
        with suppress(AppError):  # without its app or ComfyUI, a run is shown without its values
            offer = await visit.offer(await visit.app(str(app_id)))
            keys.update(offer.targets)
    waiting_ids: list[str] = []
    if any(record.state == "pending" for record in records):
        with suppress(ComfyUIError):
            waiting_ids = await jobs.waiting_ids(visit.comfyui)

    runs = []
    for record in records:
        run = shown_runs.as_json(record, visit.device, offered_keys[record.app_id])
        if record.is_unfinished:
            job_id = record.job.prompt_id
            run["queue_position"] = waiting_ids.index(job_id) + 1 if job_id in waiting_ids else None
            progress = activity.progress.get(record.prompt_id)
            if progress and visit.device.is_guest:  # a node's title is part of the workflow
                progress = {**progress, "title": ""}
            run["progress"] = progress if record.state == "running" else None
            activity.follow(record)
        runs.append(run)
    return runs


@routes.delete(RUN)
@for_device
async def delete_run(request: web.Request) -> Json:
    await visit_of(request).hide(await _run_of(request))
    return {"ok": True}


@routes.post(RUN + "/cancel")
@for_device
async def cancel_run(request: web.Request) -> Json:
    visit = visit_of(request)
    record = await _run_of(request)
    return {"ok": True, "cancelled": await runner.cancel(visit.sharing.store, visit.comfyui, record.prompt_id)}


@routes.get(RUN + "/outputs/{index}")
@for_device
async def show_output(request: web.Request) -> web.Response:
    record = await _run_of(request)
    index = _index_of(request)
    output = shown_runs.output_at(record, index)
    content = await request.app[ACTIVITY].bare_file(visit_of(request).comfyui, record, output)
    name = shown_runs.file_name(record, index)
    headers = output_files.inert_headers(replace(output, filename=name))
    headers["content-disposition"] = f"inline; filename*=UTF-8''{quote(name)}"
    return _in_range(request, content, headers)


@routes.post(RUN + "/outputs/{index}/as_input")
@for_device
async def output_as_input(request: web.Request) -> Json:
    visit = visit_of(request)
    activity = request.app[ACTIVITY]
    record = await _run_of(request)
    output = shown_runs.output_at(record, _index_of(request))
    if output.text is not None:
        return {"value": output.text}
    async with activity.upload_turns[visit.device.id]:
        content = await activity.bare_file(visit.comfyui, record, output)
        return {"value": await visit.upload(output.filename, content)}


@routes.post(PREFIX + "/upload")
@for_device
async def upload(request: web.Request) -> Json:
    visit = visit_of(request)
    async with request.app[ACTIVITY].upload_turns[visit.device.id]:
        filename, content = await _read_upload(request, limits.largest_upload(visit.device))
        return {"value": await visit.upload(filename, content)}


async def _read_upload(request: web.Request, limit: int) -> tuple[str, bytes]:
    with suppress(AssertionError, KeyError, ValueError):  # aiohttp's ways to say that it is no form
        async for part in await request.multipart():
            if isinstance(part, BodyPartReader) and part.name == "image":
                return part.filename or "", await _read_part(part, limit)
    raise InvalidApp('an upload is a form with its file in the field "image"')


async def _read_part(part: BodyPartReader, limit: int) -> bytes:
    content = bytearray()
    while not part.at_eof():
        try:
            async with asyncio.timeout(30):  # a phone that has lost its connection does not say so
                content += await part.read_chunk(256 * 1024)
        except (TimeoutError, ConnectionError):
            raise InvalidApp("the upload was cut short") from None
        if len(content) > limit:
            raise TooLarge(f"the file is larger than {in_mib(limit)}")
    return bytes(content)


@routes.get(PREFIX + "/uploads")
@for_device
async def show_upload(request: web.Request) -> web.Response:
    value = request.query.get("value", "")
    content = await visit_of(request).read_upload(value)
    return _in_range(request, content, output_files.inert_headers(files.as_input(value)))


def _in_range(request: web.Request, content: bytes, headers: dict[str, str]) -> web.Response:
    """Return a file, or the range of it that is asked for. Safari plays no video without ranges."""
    headers = {**headers, "accept-ranges": "bytes"}
    try:
        wanted = request.http_range
    except ValueError:  # a range that is not understood is ignored
        wanted = slice(None)
    if wanted.start is None and wanted.stop is None:
        return web.Response(body=content, headers=headers)
    start, stop, _ = wanted.indices(len(content))
    if start >= stop:
        return web.Response(status=416, headers={"content-range": f"bytes */{len(content)}"})
    headers["content-range"] = f"bytes {start}-{stop - 1}/{len(content)}"
    return web.Response(status=206, body=content[start:stop], headers=headers)


async def _run_of(request: web.Request) -> RunRecord:
    return await visit_of(request).run(request.match_info["id"])


def _index_of(request: web.Request) -> int:
    return whole_number(request.match_info["index"], "an output's index")
