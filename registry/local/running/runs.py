"""The one way that an app runs: it is prepared, queued, and followed to its end.

`run` does all three. A browser or an agent calls `start`, and later `look_up` with the id.
"""

import asyncio
import os
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...bundle.errors import AppError
from ...bundle.graphs.prompt import check_prompt
from ...bundle.jsonio import Json
from ...client import RegistryClient, star_key
from ...comfyui import files, jobs
from ...comfyui.connection import ComfyUI, ComfyUIError
from ...comfyui.jobs import History, Progress, State
from ...comfyui.outputs import Output, read_outputs
from ..store import shelf
from ..store.app_store import AppStore
from ..store.folder import LocalApp, read_checked
from . import records
from .prepare import Prepared, prepare
from .records import Record
from .saving import save_output

_REPORT_SECONDS = 3


@dataclass(frozen=True)
class Run:
    """`values` are those that were given, drawn or expanded, by `<nodeId>.<widget>`. A dry run has no id."""

    prompt: Json
    values: Json
    prompt_id: str | None = None
    outputs: list[Output] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class Status:
    prompt_id: str
    state: State
    history: History | None = None  # once it is done

    @property
    def failure(self) -> str | None:
        return self.history.failure if self.history else None

    def as_json(self) -> Json:
        """As the panel reports a run, with `error` added if it failed."""
        outputs, detail = (self.history.outputs, self.history.status) if self.history else ({}, None)
        reply = {"prompt_id": self.prompt_id, "status": self.state, "outputs": outputs, "status_detail": detail}
        return reply | ({"error": self.failure} if self.failure else {})


async def run(
    app: LocalApp,
    values: Mapping[str, Any] | None = None,
    *,
    comfyui: ComfyUI,
    out: Path | str | None = None,
    dry: bool = False,
    report: bool = True,
    progress: Progress | None = None,
) -> Run:
    """Run an app to its end, and save its outputs in `out` if given. Cancelling it cancels its job.

    A value's key is a label or `<nodeId>.<widget>`. A `Path` is uploaded, and a seed can be "random".
    """
    content = await asyncio.to_thread(read_checked, app)
    if out and not dry:  # now, not after an hour on the GPU
        Path(out).mkdir(parents=True, exist_ok=True)
    prepared = await prepare(content, values or {}, comfyui, dry)
    if dry:
        return Run(prepared.prompt, prepared.values)
    record = await _queue(app, prepared, comfyui, None)
    try:
        history = (await _follow(record, comfyui, prepared.prompt, progress)).history
    except asyncio.CancelledError:
        await jobs.cancel(comfyui, record.job.prompt_id)
        raise
    assert history is not None
    if history.failure:
        raise ComfyUIError(history.failure, history.status)
    outputs = read_outputs(history, content.manifest.form)
    saved = [await save_output(comfyui, output, Path(out)) for output in outputs] if out else []
    if report:
        await _report(app)
    return Run(prepared.prompt, prepared.values, record.job.prompt_id, outputs, saved)


async def start(store: AppStore, app: LocalApp, values: Mapping[str, Any], comfyui: ComfyUI) -> Record:
    prepared = await prepare(await asyncio.to_thread(read_checked, app), values, comfyui)
    return await _queue(app, prepared, comfyui, store.root)


async def look_up(
    store: AppStore, comfyui: ComfyUI, prompt_id: str, wait_for: Json | None = None, progress: Progress | None = None
) -> Status:
    """How a run stands. Given the app's prompt, it waits for the end."""
    record = await asyncio.to_thread(records.load, store.root, prompt_id)
    if record.history:
        return Status(prompt_id, "done", record.history)
    status = await _follow(record, comfyui, wait_for, progress)
    if status.history and not status.failure and record.app_id:
        with suppress(AppError):  # it may have been removed since
            await _report(await asyncio.to_thread(shelf.get, store.root, record.app_id))
    return status


async def cancel(store: AppStore, comfyui: ComfyUI, prompt_id: str) -> None:
    await jobs.cancel(comfyui, (await asyncio.to_thread(records.load, store.root, prompt_id)).job.prompt_id)


async def _queue(app: LocalApp, prepared: Prepared, comfyui: ComfyUI, root: Path | None) -> Record:
    job = await jobs.submit(comfyui, prepared.prompt, prepared.workflow, form=prepared.form)
    record = Record(job.prompt_id, app.id, root, number=job.number, values=prepared.values)
    await asyncio.to_thread(records.keep, record)
    return record


async def _follow(record: Record, comfyui: ComfyUI, wait_for: Json | None, progress: Progress | None) -> Status:
    job = record.job
    seen = await (
        jobs.look(comfyui, job.prompt_id) if wait_for is None else jobs.wait(comfyui, job, wait_for, progress)
    )
    if not isinstance(seen, History):
        return Status(record.prompt_id, seen)
    if record.app_id and not record.second_job and (again := await _to_write_anew(comfyui, seen)):
        record.second_job = (await jobs.submit(comfyui, again, seen.workflow, job.client_id)).prompt_id
        await asyncio.to_thread(records.keep, record)
        return await _follow(record, comfyui, wait_for, progress)
    record.history = records.without_values(seen)
    await asyncio.to_thread(records.keep, record)
    return Status(record.prompt_id, "done", record.history)


async def _to_write_anew(comfyui: ComfyUI, history: History) -> Json | None:
    """A prompt that makes the files again, if ComfyUI answered from its cache with files that are gone."""
    cached = [item for item in read_outputs(history) if item.text is None and item.node_id in history.cached_nodes]
    stale = {item.node_id for item in cached if await files.is_gone(comfyui, item)} & set(history.prompt)
    if history.failure or not stale:
        return None
    prompt = check_prompt(history.prompt, [])
    # ComfyUI ignores an input that it does not know, but counts it when it looks in its cache.
    nonce = {"comfy_apps_again": uuid.uuid4().hex}
    return prompt | {key: {**prompt[key], "inputs": prompt[key]["inputs"] | nonce} for key in stale}


async def _report(app: LocalApp) -> None:
    """Tell the registry that the app came from. Nothing that goes wrong here matters to the run."""
    if not app.registry or os.environ.get("COMFY_APPS_REPORT_RUNS", "").lower() in ("off", "0", "false", "no"):
        return
    with suppress(AppError, OSError):
        async with asyncio.timeout(_REPORT_SECONDS), RegistryClient(app.registry) as client:
            await client.ran(app.id, star_key())
