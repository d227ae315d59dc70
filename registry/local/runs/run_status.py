"""This module learns from ComfyUI how runs stand, and keeps their records and the history up to date."""

import asyncio
import os
import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...bundle.errors import AppError, NotFound
from ...bundle.graphs.prompt import check_prompt
from ...bundle.jsonio import Json
from ...client import star_key
from ...client.client import other_registry
from ...comfyui import files, jobs
from ...comfyui.connection import ComfyUI, ComfyUIError, Unreachable
from ...comfyui.jobs import JobHistory, Progress, PromptSubmission, State
from ...comfyui.outputs import Output
from ..history import credential_masks, database
from ..history.database import HistoryError
from ..history.records import FileFingerprint, RunRecord, file_key, now
from ..store import app_folders
from ..store.folder import LocalApp
from . import output_files

_REPORT_SECONDS = 3
_CACHED_RUNS = 100  # how far back the run is looked for that ComfyUI answered from


class _JobStatus(NamedTuple):
    """A _JobStatus is what ComfyUI says of a run's job: its state, or its history once it has ended."""

    record: RunRecord
    status: State | JobHistory


async def wait(record: RunRecord, comfyui: ComfyUI, prompt: Json, progress: Progress | None) -> JobHistory:
    """Wait until a run ends. `prompt` has the titles for `progress`."""
    while record.history is None:
        try:
            history = await jobs.wait(comfyui, record.job, prompt, progress)
        except NotFound:
            await _apply(comfyui, [_JobStatus(record, "unknown")])
            raise
        await _apply(comfyui, [_JobStatus(record, history)])
    return record.history


async def refresh(records: Sequence[RunRecord], comfyui: ComfyUI) -> None:
    """Ask ComfyUI once about these runs, and bring them up to date."""
    await _apply(comfyui, await _fetch_statuses(records, comfyui))


async def catch_up(root: Path, comfyui: ComfyUI) -> bool:
    """Bring every unfinished run of a history up to date, and say whether some still are unfinished."""
    records = await asyncio.to_thread(database.unfinished, root)
    by_address: dict[str, list[RunRecord]] = defaultdict(list)
    for record in records:
        by_address[record.comfyui or comfyui.url].append(record)
    for address, group in by_address.items():
        if address == comfyui.url:
            await refresh(group, comfyui)
        else:
            await _refresh_elsewhere(group, address, comfyui)
    return any(record.is_unfinished for record in records)


async def _refresh_elsewhere(records: list[RunRecord], address: str, comfyui: ComfyUI) -> None:
    """Refresh runs that were queued on another ComfyUI, or on this one when it had another address."""
    try:
        async with ComfyUI(address) as other:
            await refresh(records, other)
    except Unreachable:
        await refresh(records, comfyui)
    except ComfyUIError:  # it is there, and wants a password, say: so nothing is called lost
        statuses = await _fetch_statuses(records, comfyui)
        await _apply(comfyui, [job for job in statuses if job.status != "unknown"])


async def cancel(records: Sequence[RunRecord], comfyui: ComfyUI) -> int:
    """Cancel runs, and return how many ComfyUI still had. One that is running ends a moment later, at its next step."""
    stopped_ids = await jobs.stop(comfyui, [record.job.prompt_id for record in records])
    statuses = await _fetch_statuses(records, comfyui)
    dequeued = []
    for record, status in statuses:
        if status == "unknown" and record.job.prompt_id in stopped_ids:
            record.state = "cancelled"
            record.ended_at = now()
            dequeued.append(record)
    await _store(dequeued)
    await _apply(comfyui, statuses)
    return len(stopped_ids)


async def abandon(records: Sequence[RunRecord], comfyui: ComfyUI) -> None:
    """Cancel runs on the way out, without raising, since another error is the one to tell."""
    with suppress(AppError, TimeoutError):
        async with asyncio.timeout(jobs.CANCEL_SECONDS):
            await cancel(records, comfyui)
            # ComfyUI may be closed next, and then nobody could learn that the running one was interrupted.
            interrupted = [record for record in records if record.is_unfinished]
            await _store([replace(record, state="cancelled", ended_at=now()) for record in interrupted])


async def report_to_registry(app: LocalApp) -> None:
    """Tell the registry that an app came from of one run. Nothing that goes wrong here matters to the run."""
    is_turned_off = os.environ.get("COMFY_APPS_REPORT_RUNS", "").lower() in ("off", "0", "false", "no")
    if not app.registry or is_turned_off:
        return
    with suppress(AppError, OSError):
        async with asyncio.timeout(_REPORT_SECONDS), other_registry(app.registry) as client:
            await client.ran(app.id, star_key())


async def _fetch_statuses(records: Sequence[RunRecord], comfyui: ComfyUI) -> list[_JobStatus]:
    statuses = await jobs.fetch_statuses(comfyui, [record.job.prompt_id for record in records])
    return [_JobStatus(record, status) for record, status in zip(records, statuses, strict=True)]


async def _apply(comfyui: ComfyUI, statuses: Sequence[_JobStatus]) -> None:
    """Change the records as ComfyUI says, and store the changes together."""
    changed = []
    ended = []
    for record, status in statuses:
        if isinstance(status, JobHistory):
            history = await _end_or_requeue(record, status, comfyui)
            if history:
                ended.append((record, history))
        elif _change_state(record, status):
            changed.append(record)
    await _take_fingerprints(comfyui, ended)
    for record, history in ended:
        record.end(history)
        masked_record = replace(record)
        masked_record.end(credential_masks.without_credentials(history, record.used))
        changed.append(masked_record)
    await _report_successes(await _store(changed))


def _change_state(record: RunRecord, state: State) -> bool:
    """Give a record the state of a job that has no history, and say whether that changed it."""
    if state == "unknown" and record.is_unfinished:
        record.state = "lost"
        record.ended_at = now()
        return True
    if state in ("pending", "running") and state != record.state:
        record.state = "running" if state == "running" else "pending"
        record.ended_at = None
        return True
    return False


async def _take_fingerprints(comfyui: ComfyUI, ended: Sequence[tuple[RunRecord, JobHistory]]) -> None:
    """Give each run that has ended the fingerprints of its files, if it is kept or has credentials to hide."""
    records_with_files = {}
    for record, history in ended:
        credentials = credential_masks.secrets_of(history, record.used)
        if record.root or credentials:
            record.fingerprints = await output_files.take_fingerprints(comfyui, history, credentials, record.kept_files)
        if record.fingerprints:
            records_with_files[record.job.prompt_id] = record
    if not records_with_files:
        return
    # Nobody may have looked for a while. What a later job has written since is not that run's file.
    latest_jobs = await jobs.ended_since(comfyui, records_with_files)
    written_later: set[str] = set()
    for prompt_id, history in reversed(latest_jobs.items()):
        if prompt_id in records_with_files:
            fingerprints = records_with_files[prompt_id].fingerprints
            for key in written_later & fingerprints.keys():
                fingerprints[key] = FileFingerprint()
        written_later |= output_files.written_by(history)


async def _store(records: list[RunRecord]) -> list[RunRecord]:
    """Store records, and return those whose change the history took. A run does not fail with the history."""
    updated_ids: set[str] = set()
    for root in {record.root for record in records if record.root}:
        in_this_history = [record for record in records if record.root == root]
        with suppress(HistoryError):
            updated_ids |= await asyncio.to_thread(database.update, root, in_this_history)
    return [record for record in records if record.prompt_id in updated_ids]


async def _report_successes(stored: list[RunRecord]) -> None:
    """Report each app once that has a success among the runs whose end this process was the first to store."""
    apps = {(record.root, record.app_id) for record in stored if record.report and record.state == "done"}
    for root, app_id in apps:
        with suppress(AppError):  # the app may have been removed since
            app = await asyncio.to_thread(app_folders.get, Path(str(root)), str(app_id))
            await report_to_registry(app)


async def _end_or_requeue(record: RunRecord, history: JobHistory, comfyui: ComfyUI) -> JobHistory | None:
    """Return how a run ended, or None if it goes on with a second job, because ComfyUI's cache named lost files."""
    if not record.app_id or record.second_job:
        return history
    stale_nodes = await _nodes_with_stale_files(comfyui, record, history)
    if history.failure or not stale_nodes:
        return history
    prompt = past_the_cache(check_prompt(history.prompt, []), stale_nodes)
    submission = PromptSubmission(prompt, history.embedded, login=record.login)
    try:
        job = await jobs.submit(comfyui, submission, jobs.new_id(), record.job.client_id)
    except Unreachable:
        raise
    except ComfyUIError as refusal:  # such as when its input is gone too
        return history.as_failed(f"its output is gone, and {refusal}")
    second_job = job.prompt_id
    if record.root:
        with suppress(HistoryError):
            second_job = await asyncio.to_thread(database.claim_second_job, record.root, record.prompt_id, second_job)
    if second_job != job.prompt_id:  # another watcher was first
        await jobs.cancel(comfyui, job.prompt_id)
    record.second_job = second_job
    record.state = "pending"
    return None


async def _nodes_with_stale_files(comfyui: ComfyUI, record: RunRecord, history: JobHistory) -> set[str]:
    """Return the nodes that ComfyUI answered from its cache with files that are gone or replaced."""
    cached = [output for output in output_files.files_of(history) if output.node_id in history.cached_nodes]
    if not cached:
        return set()
    previous_runs = await _previous_runs(record)
    node_ids = {output.node_id for output in cached if await _is_stale(comfyui, output, previous_runs)}
    return node_ids & set(history.prompt)


def past_the_cache(original: Json, node_ids: Collection[str]) -> Json:
    """Return a prompt in which these nodes run again."""
    prompt = dict(original)
    # ComfyUI ignores an input that it does not know, but counts it when it looks in its cache.
    nonce = uuid.uuid4().hex
    for node_id in node_ids:
        inputs = {**prompt[node_id]["inputs"], "comfy_apps_again": nonce}
        prompt[node_id] = {**prompt[node_id], "inputs": inputs}
    return prompt


async def _previous_runs(record: RunRecord) -> list[RunRecord]:
    """Return the latest runs of a run's app, with those first that had the same values."""
    if record.root is None:
        return []
    try:
        page = await asyncio.to_thread(
            database.page, record.root, apps=[str(record.app_id)], batch=None, before=None, limit=_CACHED_RUNS
        )
    except HistoryError:
        return []
    values = _used_values(record)
    return sorted(page.runs, key=lambda previous: _used_values(previous) != values)


def _used_values(record: RunRecord) -> Json:
    return {used.key: used.value for used in record.used}


async def _is_stale(comfyui: ComfyUI, cached: Output, previous_runs: list[RunRecord]) -> bool:
    if await files.is_gone(comfyui, cached):
        return True
    for previous in previous_runs:
        if file_key(cached) in previous.fingerprints:
            return bool(await output_files.find_replaced(comfyui, previous, [cached]))
    return False
