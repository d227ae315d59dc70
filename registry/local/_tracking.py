"""Runs that are started now and asked about later, as by an agent or a browser.

ComfyUI forgets its history when it restarts, so each run also has a small file beside the apps.
"""

import asyncio
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..bundle import jsonio
from ..bundle.errors import AppError, InvalidApp
from ..bundle.jsonio import Json, member
from . import _jobs
from ._comfyui import PROMPT_ID, ComfyUI
from ._folder import LocalApp, read_json
from ._jobs import Job, Progress
from ._run import prepare, report_run
from ._scopes import at
from ._store import AppStore

_RUNS_KEPT = 500


async def start(store: AppStore, app: LocalApp, values: Mapping[str, Any], comfyui: ComfyUI) -> tuple[Job, Json]:
    """The queued job, and its prompt."""
    prompt = (await prepare(await asyncio.to_thread(app.bundle), values, comfyui)).prompt
    return await start_prompt(store, app, prompt, comfyui), prompt


async def start_prompt(store: AppStore, app: LocalApp, prompt: Json, comfyui: ComfyUI) -> Job:
    job = await _jobs.submit(comfyui, prompt)
    await asyncio.to_thread(_write, store, job.prompt_id, {"app_id": app.id})
    return job


async def look_up(
    store: AppStore, comfyui: ComfyUI, prompt_id: str, wait_for: Json | None = None, progress: Progress | None = None
) -> tuple[str, Json]:
    """A run's state and, once done, its `outputs`, `status` and `nodes`. Given the prompt, it waits for the end."""
    record = await asyncio.to_thread(_read, store, prompt_id)
    if "history" in record:
        return "done", record["history"]
    if wait_for is None:
        state, history = await comfyui._state(prompt_id)
    else:
        state, history = "done", await _jobs.wait(comfyui, prompt_id, wait_for, progress)
    if state != "done":
        return state, {}
    outputs, prompt = member(history, "outputs"), at(history.get("prompt"), 2)
    nodes = {key: {"class_type": "Node", **member(prompt, key), "inputs": {}} for key in outputs}
    summary = {"outputs": outputs, "status": member(history, "status"), "nodes": nodes}
    if record:
        await asyncio.to_thread(_write, store, prompt_id, {**record, "history": summary})
        if not _jobs.failure(history):
            with suppress(AppError):  # it may have been removed since
                await report_run(await asyncio.to_thread(store.get, record["app_id"]))
    return state, summary


async def panel_status(store: AppStore, comfyui: ComfyUI, prompt_id: str) -> Json:
    """As the panel reports a run, with `error` added if it failed."""
    state, history = await look_up(store, comfyui, prompt_id)
    reply = {"prompt_id": prompt_id, "status": state, "outputs": history.get("outputs", {})}
    reply["status_detail"] = history.get("status")
    return reply | ({"error": cause} if (cause := _jobs.failure(history)) else {})


def _file(store: AppStore, prompt_id: str) -> Path:
    if not PROMPT_ID.fullmatch(prompt_id):
        raise InvalidApp("a prompt id is 1 to 64 letters, digits or dashes")
    return store.root / ".comfy-apps-runs" / f"run-{prompt_id}.json"


def _read(store: AppStore, prompt_id: str) -> Json:
    file = _file(store, prompt_id)
    with suppress(InvalidApp):
        return read_json(file)
    return {}


def _write(store: AppStore, prompt_id: str, record: Json) -> None:
    """A run is not failed because it could not be remembered."""
    with suppress(OSError, InvalidApp):
        file, data = _file(store, prompt_id), jsonio.dumps(record)
        file.parent.mkdir(exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=file.parent)
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(data)
        Path(draft).replace(file)
        for old in sorted(file.parent.iterdir(), key=lambda path: path.stat().st_mtime)[:-_RUNS_KEPT]:
            old.unlink()
