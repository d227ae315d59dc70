"""The one way that an app runs: it is prepared, queued, and followed to its end.

`run` does all three. A browser or an agent calls `start`, and later `look_up` with the id.
"""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...bundle.jsonio import Json
from ...comfyui import jobs
from ...comfyui.account import Account
from ...comfyui.connection import ComfyUI, ComfyUIError
from ...comfyui.jobs import History, Progress, State
from ...comfyui.outputs import Output, without
from ...disk import long_path
from ..history import database
from ..history.database import HistoryError
from ..history.records import Record
from ..store.app_store import AppStore
from ..store.folder import LocalApp, read_checked, stated_version
from . import output_files, run_status
from .prepare import Earlier, Prepared, prepare
from .saved_outputs import save_output


@dataclass(frozen=True)
class Run:
    """`values` are those that were given, drawn or expanded, by `<nodeId>.<widget>`. A dry run has no id."""

    prompt: Json
    values: Json
    prompt_id: str | None = None
    outputs: list[Output] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Status:
    prompt_id: str
    record: Record
    state: State
    replaced: dict[Output, str] = field(default_factory=dict)  # outputs whose names other files have taken

    @property
    def history(self) -> History | None:
        return self.record.history

    @property
    def failure(self) -> str | None:
        return self.history.failure if self.history else None

    def as_json(self) -> Json:
        """As the panel reports a run, with `error` added if it failed."""
        outputs, detail = (without(self.history, self.replaced), self.history.status) if self.history else ({}, None)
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
    store: AppStore | None = None,
) -> Run:
    """Run an app to its end, and save its outputs in `out` if given. Cancelling it cancels its job.

    A value's key is a label or `<nodeId>.<widget>`. A `Path` is uploaded, and a seed can be "random".
    With `store`, the run goes into that store's history.
    """
    return await run_whole(app, values or {}, comfyui, out, dry, report, progress, store)


async def run_whole(
    app: LocalApp,
    values: Mapping[str, Any],
    comfyui: ComfyUI,
    out: Path | str | None,
    dry: bool,
    report: bool,
    progress: Progress | None,
    store: AppStore | None,
    earlier: Earlier | None = None,
) -> Run:
    content = await asyncio.to_thread(read_checked, app)
    if out and not dry:  # now, not after an hour on the GPU
        long_path(Path(out)).mkdir(parents=True, exist_ok=True)
    prepared = await prepare(content, values, comfyui, Account.from_environment(), app.registry, dry, earlier)
    prompt = prepared.submission.prompt
    if dry:
        return Run(prompt, prepared.values)
    record = await queue(app, prepared, comfyui, jobs.new_id())
    try:
        await remember(store, app, [record])
        history = await run_status.wait(record, comfyui, prompt, progress)
    except asyncio.CancelledError:
        await run_status.abandon([record], comfyui)
        raise
    if history.failure:
        raise ComfyUIError(history.failure, history.status)
    saved = [await save_output(comfyui, record, output, Path(out)) for output in record.outputs] if out else []
    if report:
        await run_status.tell_registry(app)
    return Run(prompt, prepared.values, record.job.prompt_id, record.outputs, saved, record.notes)


async def start(
    store: AppStore,
    app: LocalApp,
    values: Mapping[str, Any],
    comfyui: ComfyUI,
    account: Account,
    prompt_id: str | None = None,
    earlier: Earlier | None = None,
) -> Record:
    content = await asyncio.to_thread(read_checked, app)
    prepared = await prepare(content, values, comfyui, account, app.registry, earlier=earlier)
    record = await queue(app, prepared, comfyui, prompt_id or jobs.new_id())
    record.report = True
    await remember(store, app, [record])
    return record


async def look_up(
    store: AppStore, comfyui: ComfyUI, prompt_id: str, wait_for: Json | None = None, progress: Progress | None = None
) -> Status:
    """How a run stands, or any other job of ComfyUI's. Given the app's prompt, it waits for the end."""
    record = await record_of(store, prompt_id)
    if not record.history:
        await (
            run_status.look([record], comfyui)
            if wait_for is None
            else run_status.wait(record, comfyui, wait_for, progress)
        )
    if record.history:
        replaced = await output_files.replaced(comfyui, record, output_files.files_of(record.history))
        return Status(prompt_id, record, "done", replaced)
    states: dict[str, State] = {"pending": "pending", "running": "running"}
    return Status(prompt_id, record, states.get(record.state, "unknown"))


async def cancel(store: AppStore, comfyui: ComfyUI, prompt_id: str) -> bool:
    """False if it had ended."""
    record = await record_of(store, prompt_id)
    return not record.history and bool(await run_status.cancel([record], comfyui))


async def record_of(store: AppStore, prompt_id: str) -> Record:
    """A job that the history does not have gets a blank one."""
    record = None
    with suppress(HistoryError):  # ComfyUI can still say how it stands
        record = await asyncio.to_thread(database.find, store.root, prompt_id)
    return record or Record(prompt_id, None)


async def queue(app: LocalApp, prepared: Prepared, comfyui: ComfyUI, prompt_id: str) -> Record:
    record = new_record(app, prepared, comfyui, prompt_id)
    job = await jobs.submit(comfyui, prepared.submission, prompt_id)
    record.prompt_id, record.number = job.prompt_id, job.number  # an older ComfyUI chooses the id itself
    return record


def new_record(app: LocalApp, prepared: Prepared, comfyui: ComfyUI, prompt_id: str) -> Record:
    return Record(
        prompt_id,
        app.id,
        app_name=app.name,
        version=version_of(app),
        comfyui=comfyui.url,
        used=prepared.used,
        notes=list(prepared.notes),
        output_nodes=[output.node_id for output in prepared.submission.form.outputs],
        values=prepared.values,
        login=prepared.submission.login,
        wiring_digest=prepared.wiring_digest,
        content_digest=prepared.content_digest,
    )


async def remember(store: AppStore | None, app: LocalApp, records: Sequence[Record]) -> None:
    """A run is not failed because it could not be remembered: it gets a note."""
    if store is None or not records:
        return
    folder = None if app.path.parent == store.root else str(app.path.absolute())
    for record in records:
        record.root, record.folder = store.root, folder
    try:
        await asyncio.to_thread(database.add, store.root, records)
    except HistoryError as error:
        for record in records:
            record.root = None
            record.notes.append(f"The run is not recorded: {error}.")


def version_of(app: LocalApp) -> int | None:
    version = stated_version(app)
    return version if isinstance(version, int) else None
