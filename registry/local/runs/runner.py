"""An app runs in one way: it is prepared, queued, and followed to its end.

`run` does all three. A browser or an agent calls `start`, and later `look_up` with the id.
"""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...bundle.jsonio import Json
from ...comfyui import jobs
from ...comfyui.account import ComfyAccount
from ...comfyui.connection import ComfyUI, ComfyUIError
from ...comfyui.jobs import JobHistory, Progress, State
from ...comfyui.outputs import Output, outputs_without
from ...disk import long_path
from ..history import database
from ..history.database import HistoryError
from ..history.records import RunRecord
from ..store import advisories, consent
from ..store.app_store import AppStore
from ..store.credit import credited
from ..store.folder import LocalApp, read_checked, stated_version
from . import output_files, run_reach, run_status
from .masks import Masks
from .prepare import PreparedRun, RerunValues, prepare


@dataclass(frozen=True)
class Run:
    """A Run is the result of running an app. A dry run has no id.

    `values` are those that were given, drawn or expanded, by `<nodeId>.<widget>`.
    """

    prompt: Json
    values: Json
    prompt_id: str | None = None
    outputs: list[Output] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class RunStatus:
    """A RunStatus says how a run stands, in the states that ComfyUI has for a job."""

    prompt_id: str
    record: RunRecord
    state: State
    replaced: dict[Output, str] = field(default_factory=dict)  # outputs whose names other files have taken

    @property
    def history(self) -> JobHistory | None:
        return self.record.history

    @property
    def failure(self) -> str | None:
        return self.history.failure if self.history else None

    def as_json(self) -> Json:
        """Return the panel's report of a run, with `error` added if it failed."""
        reply: Json = {"prompt_id": self.prompt_id, "status": self.state, "outputs": {}, "status_detail": None}
        if self.history:
            reply["outputs"] = outputs_without(self.history, self.replaced)
            reply["status_detail"] = self.history.status
        if self.failure:
            reply["error"] = self.failure
        return reply


async def run(
    app: LocalApp,
    values: Mapping[str, Any] | None = None,
    *,
    comfyui: ComfyUI,
    masks: Mapping[str, Path | bytes | str] | None = None,
    out: Path | str | None = None,
    dry: bool = False,
    report: bool = True,
    progress: Progress | None = None,
    store: AppStore | None = None,
    allow_reach: bool | Collection[str] = False,
) -> Run:
    """Run an app to its end, and save its outputs in `out` if given. Cancelling it cancels its job.

    A value's key is a label or `<nodeId>.<widget>`. A `Path` or bytes are uploaded, and a seed can be "random".
    `masks` has a mask for each picture that needs one, under the same keys. White is what changes.
    With `store`, the run goes into that store's history. Reach that is not allowed yet raises `ConsentNeeded`.
    `allow_reach` allows it from now on: all of it, or the findings that have these identities.
    """
    return await run_to_end(
        app, values or {}, comfyui, out, dry, report, progress, store, allow_reach=allow_reach, masks=masks
    )


async def run_to_end(
    app: LocalApp,
    values: Mapping[str, Any],
    comfyui: ComfyUI,
    out: Path | str | None,
    dry: bool,
    report: bool,
    progress: Progress | None,
    store: AppStore | None,
    rerun: RerunValues | None = None,
    allow_reach: bool | Collection[str] = False,
    masks: Masks | None = None,
) -> Run:
    """Do what the public `run` does, with the values of a past run if `rerun` has them."""
    content = await asyncio.to_thread(read_checked, app)
    if out and not dry:  # now, not after an hour on the GPU
        long_path(Path(out)).mkdir(parents=True, exist_ok=True)
    account = ComfyAccount.from_environment()
    prepared = await prepare(credited(app, content), values, comfyui, account, app.registry, dry, rerun, masks=masks)
    prompt = prepared.submission.prompt
    if dry:
        return Run(prompt, prepared.values)

    if allow_reach:
        identities = consent.identities_of(prepared.reach.of_app)
        if allow_reach is not True:
            identities &= set(allow_reach)
        await asyncio.to_thread(consent.allow, app, identities)
    record = await queue(app, prepared, comfyui, jobs.new_id())
    if out:
        record.kept_files = {}
    try:
        await remember(store, app, [record])
        history = await run_status.wait(record, comfyui, prompt, progress)
    except asyncio.CancelledError:
        await run_status.abandon([record], comfyui)
        raise
    if history.failure:
        raise ComfyUIError(history.failure, history.status)

    saved = []
    if out:
        saved = await output_files.save_all(comfyui, record, Path(out))
    if report:
        await run_status.report_to_registry(app)
    return Run(prompt, prepared.values, record.job.prompt_id, record.outputs, saved, record.notes)


async def start(
    store: AppStore,
    app: LocalApp,
    values: Mapping[str, Any],
    comfyui: ComfyUI,
    account: ComfyAccount,
    prompt_id: str | None = None,
    rerun: RerunValues | None = None,
    masks: Masks | None = None,
    uncached: Collection[str] = (),
) -> RunRecord:
    """Queue a run and put it into the history, without waiting for it.

    The nodes in `uncached` run even if ComfyUI could answer for them from its cache.
    """
    content = await asyncio.to_thread(read_checked, app)
    prepared = await prepare(credited(app, content), values, comfyui, account, app.registry, rerun=rerun, masks=masks)
    prompt = run_status.past_the_cache(prepared.submission.prompt, prepared.submission.prompt.keys() & set(uncached))
    prepared = replace(prepared, submission=replace(prepared.submission, prompt=prompt))
    record = await queue(app, prepared, comfyui, prompt_id or jobs.new_id())
    record.report = True
    await remember(store, app, [record])
    return record


async def look_up(
    store: AppStore, comfyui: ComfyUI, prompt_id: str, wait_for: Json | None = None, progress: Progress | None = None
) -> RunStatus:
    """Return how a run stands, or any other job of ComfyUI's. With the app's prompt as `wait_for`, wait for its end."""
    record = await record_of(store, prompt_id)
    if record.history is None:
        if wait_for is None:
            await run_status.refresh([record], comfyui)
        else:
            await run_status.wait(record, comfyui, wait_for, progress)
    if record.history:
        replaced = await output_files.find_replaced(comfyui, record, output_files.files_of(record.history))
        return RunStatus(prompt_id, record, "done", replaced)
    if record.state == "pending" or record.state == "running":
        return RunStatus(prompt_id, record, record.state)
    return RunStatus(prompt_id, record, "unknown")


async def cancel(store: AppStore, comfyui: ComfyUI, prompt_id: str) -> bool:
    """Cancel a run. Return False if it had ended."""
    record = await record_of(store, prompt_id)
    if record.history:
        return False
    return await run_status.cancel([record], comfyui) > 0


async def record_of(store: AppStore, prompt_id: str) -> RunRecord:
    """Return a run's record, or a blank one for a job that the history does not have."""
    record = None
    with suppress(HistoryError):  # ComfyUI can still say how the job stands
        record = await asyncio.to_thread(database.find, store.root, prompt_id)
    return record or RunRecord(prompt_id, app_id=None)


async def queue(app: LocalApp, prepared: PreparedRun, comfyui: ComfyUI, prompt_id: str) -> RunRecord:
    """Submit a prepared run to ComfyUI, and return its record, which is in no history yet.

    Every run passes here, so this is where one that its user has not allowed is stopped.
    """
    warnings = advisories.require_runnable(app)
    run_reach.require_allowed(app, prepared.reach, prepared.submission.prompt)
    record = new_record(app, prepared, comfyui, prompt_id)
    record.notes += warnings
    job = await jobs.submit(comfyui, prepared.submission, prompt_id)
    record.prompt_id = job.prompt_id  # an older ComfyUI chooses the id itself
    record.number = job.number
    return record


def new_record(app: LocalApp, prepared: PreparedRun, comfyui: ComfyUI, prompt_id: str) -> RunRecord:
    return RunRecord(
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


async def remember(store: AppStore | None, app: LocalApp, records: Sequence[RunRecord]) -> None:
    """Add runs to a store's history. A run that cannot be remembered does not fail: it gets a note."""
    if store is None or not records:
        return
    is_in_store = app.path.parent == store.root
    for record in records:
        record.root = store.root
        record.folder = None if is_in_store else str(app.path.absolute())
    try:
        await asyncio.to_thread(database.add, store.root, records)
    except HistoryError as error:
        for record in records:
            record.root = None
            record.notes.append(f"The run is not recorded: {error}.")


def version_of(app: LocalApp) -> int | None:
    version = stated_version(app)
    return version if isinstance(version, int) else None
