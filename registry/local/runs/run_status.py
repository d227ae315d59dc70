"""Learns from ComfyUI how runs stand, and tells the history."""

import asyncio
import os
import uuid
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...bundle.errors import AppError, NotFound
from ...bundle.graphs.prompt import check_prompt
from ...bundle.jsonio import Json
from ...client import star_key
from ...client.client import other_registry
from ...comfyui import files, jobs
from ...comfyui.connection import ComfyUI, ComfyUIError, Unreachable
from ...comfyui.jobs import History, Progress, State, Submission
from ...comfyui.outputs import Output
from ..history import credential_masks, database
from ..history.database import HistoryError
from ..history.records import Fingerprint, Record, file_key, now
from ..store import app_folders
from ..store.folder import LocalApp
from . import output_files

_REPORT_SECONDS = 3
_CACHED_RUNS = 100  # how far back the run is looked for that ComfyUI answered from

Sighting = tuple[Record, State | History]


async def wait(record: Record, comfyui: ComfyUI, prompt: Json, progress: Progress | None) -> History:
    """Until it ends. `prompt` has the titles for `progress`."""
    while record.history is None:
        try:
            seen = await jobs.wait(comfyui, record.job, prompt, progress)
        except NotFound:
            await take_in(comfyui, [(record, "unknown")])
            raise
        await take_in(comfyui, [(record, seen)])
    return record.history


async def look(records: Sequence[Record], comfyui: ComfyUI) -> None:
    await take_in(comfyui, await _sightings(records, comfyui))


async def catch_up(root: Path, comfyui: ComfyUI) -> bool:
    """Brings every unfinished run up to date. Returns whether some still are unfinished."""
    records, by_address = await asyncio.to_thread(database.unfinished, root), defaultdict[str, list[Record]](list)
    for record in records:
        by_address[record.comfyui or comfyui.url].append(record)
    for address, group in by_address.items():
        await (look(group, comfyui) if address == comfyui.url else _look_elsewhere(group, address, comfyui))
    return any(record.is_unfinished for record in records)


async def _look_elsewhere(records: list[Record], address: str, comfyui: ComfyUI) -> None:
    """They were queued on another ComfyUI, or on this one when it had another address."""
    try:
        async with ComfyUI(address) as other:
            await look(records, other)
    except Unreachable:
        await look(records, comfyui)
    except ComfyUIError:  # it is there, and wants a password, say: so nothing is called lost
        await take_in(comfyui, [found for found in await _sightings(records, comfyui) if found[1] != "unknown"])


async def cancel(records: Sequence[Record], comfyui: ComfyUI) -> int:
    """Returns how many of them ComfyUI still had. One that is running ends a moment later, at its next step."""
    stopped = await jobs.stop(comfyui, [record.job.prompt_id for record in records])
    sightings = await _sightings(records, comfyui)
    dequeued = [record for record, seen in sightings if seen == "unknown" and record.job.prompt_id in stopped]
    for record in dequeued:
        record.state, record.ended_at = "cancelled", now()
    await _store(dequeued)
    await take_in(comfyui, sightings)
    return len(stopped)


async def abandon(records: Sequence[Record], comfyui: ComfyUI) -> None:
    """Cancels on the way out, when another error is the one to tell."""
    with suppress(AppError, TimeoutError):
        async with asyncio.timeout(jobs.CANCEL_SECONDS):
            await cancel(records, comfyui)
            # ComfyUI may be closed next, and then nobody could learn that the running one was interrupted.
            interrupted = [record for record in records if record.is_unfinished]
            await _store([replace(record, state="cancelled", ended_at=now()) for record in interrupted])


async def _sightings(records: Sequence[Record], comfyui: ComfyUI) -> list[Sighting]:
    seen = await jobs.look_at_all(comfyui, [record.job.prompt_id for record in records])
    return list(zip(records, seen, strict=True))


async def take_in(comfyui: ComfyUI, sightings: Sequence[Sighting]) -> None:
    """Changes the records, and stores the changes together."""
    changed = []
    ended = []
    for record, seen in sightings:
        if isinstance(seen, History):
            if final := await _final(record, seen, comfyui):
                ended.append((record, final))
        elif seen in ("pending", "running") and seen != record.state:
            record.state, record.ended_at = "running" if seen == "running" else "pending", None
            changed.append(record)
        elif seen == "unknown" and record.is_unfinished:
            record.state, record.ended_at = "lost", now()
            changed.append(record)
    await _take_fingerprints(comfyui, ended)
    for record, final in ended:
        record.end(final)
        stored = replace(record)
        stored.end(credential_masks.without_credentials(final, record.used))
        changed.append(stored)
    succeeded = {(new.root, new.app_id) for new in await _store(changed) if new.report and new.state == "done"}
    for root, app_id in succeeded:
        with suppress(AppError):  # it may have been removed since
            await tell_registry(await asyncio.to_thread(app_folders.get, Path(str(root)), str(app_id)))


async def _take_fingerprints(comfyui: ComfyUI, ended: Sequence[tuple[Record, History]]) -> None:
    with_files = {}
    for record, history in ended:
        secrets = credential_masks.secrets_of(history, record.used)
        if record.root or secrets:
            record.fingerprints = await output_files.fingerprints(comfyui, history, secrets)
        if record.fingerprints:
            with_files[record.job.prompt_id] = record
    if not with_files:
        return
    # Nobody may have looked for a while. What a later job has written since is not that run's file.
    written_later = set[str]()
    for prompt_id, history in reversed((await jobs.ended_since(comfyui, with_files)).items()):
        if prompt_id in with_files:
            fingerprints = with_files[prompt_id].fingerprints
            for key in written_later & fingerprints.keys():
                fingerprints[key] = Fingerprint()
        written_later |= output_files.written_by(history)


async def _store(records: list[Record]) -> list[Record]:
    """Returns those that were news. A run is not failed because it could not be remembered."""
    news = set[str]()
    for root in {record.root for record in records if record.root}:
        with suppress(HistoryError):
            news |= await asyncio.to_thread(database.update, root, [one for one in records if one.root == root])
    return [record for record in records if record.prompt_id in news]


async def _final(record: Record, seen: History, comfyui: ComfyUI) -> History | None:
    """How the run ended, or None if it goes on with a second job."""
    if not record.app_id or record.second_job or not (prompt := await _to_write_anew(comfyui, record, seen)):
        return seen
    second = Submission(prompt, seen.embedded, login=record.login)
    try:
        ours = chosen = (await jobs.submit(comfyui, second, jobs.new_id(), record.job.client_id)).prompt_id
    except Unreachable:
        raise
    except ComfyUIError as refusal:  # such as when its input is gone too
        return seen.as_failed(f"its output is gone, and {refusal}")
    if record.root:
        with suppress(HistoryError):
            chosen = await asyncio.to_thread(database.claim_second_job, record.root, record.prompt_id, ours)
    if chosen != ours:
        await jobs.cancel(comfyui, ours)
    record.second_job, record.state = chosen, "pending"
    return None


async def _to_write_anew(comfyui: ComfyUI, record: Record, history: History) -> Json | None:
    """A prompt that makes the files again, if ComfyUI answered from its cache with files that are gone."""
    cached = [item for item in output_files.files_of(history) if item.node_id in history.cached_nodes]
    earlier_runs = await _earlier_runs(record) if cached else []
    stale = {item.node_id for item in cached if await _is_stale(comfyui, item, earlier_runs)} & set(history.prompt)
    if history.failure or not stale:
        return None
    prompt = check_prompt(history.prompt, [])
    # ComfyUI ignores an input that it does not know, but counts it when it looks in its cache.
    nonce = {"comfy_apps_again": uuid.uuid4().hex}
    return prompt | {key: {**prompt[key], "inputs": prompt[key]["inputs"] | nonce} for key in stale}


async def _earlier_runs(record: Record) -> list[Record]:
    """Returns the latest runs of its app, with those first that had the same values."""
    if record.root is None:
        return []
    try:
        page = await asyncio.to_thread(database.page, record.root, [str(record.app_id)], None, None, _CACHED_RUNS)
    except HistoryError:
        return []
    values = {used.key: used.value for used in record.used}
    return sorted(page.runs, key=lambda earlier: {used.key: used.value for used in earlier.used} != values)


async def _is_stale(comfyui: ComfyUI, cached: Output, earlier_runs: list[Record]) -> bool:
    if await files.is_gone(comfyui, cached):
        return True
    for earlier in earlier_runs:
        if file_key(cached) in earlier.fingerprints:
            return bool(await output_files.replaced(comfyui, earlier, [cached]))
    return False


async def tell_registry(app: LocalApp) -> None:
    """Tell the registry that the app came from. Nothing that goes wrong here matters to the run."""
    if not app.registry or os.environ.get("COMFY_APPS_REPORT_RUNS", "").lower() in ("off", "0", "false", "no"):
        return
    with suppress(AppError, OSError):
        async with asyncio.timeout(_REPORT_SECONDS), other_registry(app.registry) as client:
            await client.ran(app.id, star_key())
