"""Front ends use the history through this module: to list runs, open one, repeat it, use its output, or delete it."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...bundle.errors import AppError, Conflict, InvalidApp, NotFound
from ...bundle.fields import excerpt
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...comfyui import files
from ...comfyui.account import ComfyAccount
from ...comfyui.connection import ComfyUI, ComfyUIError
from ...comfyui.outputs import Output
from ..history import database
from ..history.records import RunRecord, UsedValue
from ..store.app_store import AppStore
from ..store.folder import LocalApp, read_checked
from . import graph_digests, output_files, run_status, runner
from .masks import Masks
from .prepare import RerunValues
from .values import find_target

MAX_LIMIT = 1000


@dataclass(frozen=True)
class RunListing:
    runs: list[RunRecord]
    next: str | None  # the `before` of the following page
    stale: str | None  # why unfinished runs could not be brought up to date

    def as_json(self) -> Json:
        return {"runs": [record.as_json() for record in self.runs], "next": self.next}


async def list_runs(
    store: AppStore,
    comfyui: ComfyUI,
    apps: Collection[str] | None = None,
    batch: str | None = None,
    before: str | None = None,
    limit: int = 50,
) -> RunListing:
    """Return a page of the history, with the latest run first. ComfyUI need not be running."""
    if not 1 <= limit <= MAX_LIMIT:
        raise InvalidApp(f"limit must be from 1 to {MAX_LIMIT}")
    stale = await _try_to_catch_up(store, comfyui)
    page = await asyncio.to_thread(database.page, store.root, apps, batch, before, limit)
    await asyncio.to_thread(_use_current_app_names, store, page.runs)
    return RunListing(page.runs, page.next, stale)


async def get(store: AppStore, comfyui: ComfyUI, run_id: str) -> RunRecord:
    """Return a run by its id, or by a start of its id that no other has."""
    record = await asyncio.to_thread(_find, store.root, run_id)
    if record.is_unfinished:
        await _try_to_catch_up(store, comfyui)
        record = await asyncio.to_thread(_find, store.root, record.prompt_id)
    await asyncio.to_thread(_use_current_app_names, store, [record])
    return record


async def cancel_batch(store: AppStore, comfyui: ComfyUI, batch: str) -> int:
    """Cancel a batch's unfinished runs, and return how many of them ComfyUI still had."""
    page = await asyncio.to_thread(database.page, store.root, apps=None, batch=batch, before=None, limit=1)
    if not page.runs:
        raise NotFound(f"the history has no batch {batch}")
    unfinished = await asyncio.to_thread(database.unfinished, store.root)
    return await run_status.cancel([record for record in unfinished if record.batch == batch], comfyui)


async def delete(store: AppStore, comfyui: ComfyUI, record: RunRecord) -> None:
    """Delete a run from the history. Its files stay in ComfyUI."""
    if record.is_unfinished:
        stale = await _try_to_catch_up(store, comfyui)
        if not stale:  # ComfyUI is there, and a job that stayed in its queue would be out of reach
            raise Conflict("that run has not ended: cancel it first")
    await asyncio.to_thread(database.delete, store.root, [record.prompt_id])


async def output_of(record: RunRecord, index: int, comfyui: ComfyUI) -> Output:
    """Return one of a run's outputs, unless another file has taken its name."""
    outputs = record.outputs
    if not 0 <= index < len(outputs):
        raise NotFound(f"that run has no such output: it is {record.state}, and has {len(outputs)}")
    await output_files.check_not_replaced(comfyui, record, outputs[index])
    return outputs[index]


async def as_input(output: Output, comfyui: ComfyUI) -> str:
    """Return an output as another app's input takes it: a text itself, or the name of a copy among ComfyUI's inputs."""
    if output.text is not None:
        return output.text
    copy = await files.copy_to_inputs(comfyui, output)
    return copy.value


async def rerun(
    store: AppStore,
    record: RunRecord,
    changes: Mapping[str, Any],
    comfyui: ComfyUI,
    account: ComfyAccount,
    masks: Masks | None = None,
) -> RunRecord:
    """Queue a run again, with the app as the store has it now."""
    app = await asyncio.to_thread(store.get, str(record.app_id))
    content = await asyncio.to_thread(read_checked, app)
    values = values_for_rerun(record, app, content, changes)
    return await runner.start(store, app, changes, comfyui, account, rerun=values, masks=masks)


def values_for_rerun(record: RunRecord, app: LocalApp, content: CheckedApp, changes: Mapping[str, Any]) -> RerunValues:
    """Return the values that make the app, as it is now, run as it did then, but for `changes`."""
    if record.comfyui is None:
        raise InvalidApp("the release that made that run did not keep its values")
    has_same_wiring = record.wiring_digest == graph_digests.of_wiring(content.prompt)
    current_values = graph_digests.values_by_key(content.prompt)
    changed_keys = {find_target(content, key, {}).key for key in changes}
    values = {}
    notes = []
    sources = {}
    settled: set[str] = set()
    if has_same_wiring:  # then whatever that run did not set or draw was the prompt's own value
        settled.update(current_values)
    for used in record.used:
        key = used.key if has_same_wiring else _current_key(content, used)
        if key is None:
            if used.source == "given":
                notes.append(f'The app no longer has the input "{excerpt(used.label)}", so its value was left out.')
            continue
        if key in changed_keys:
            continue
        if used.masked and used.source == "given":
            raise InvalidApp(f'"{excerpt(used.label)}" was a credential, which is never kept: give it again')
        settled.add(key)
        is_still_the_default = used.source == "default" and used.value == current_values.get(key)
        if not used.masked and not is_still_the_default:
            values[key] = used.value
            sources[key] = used.source

    app_changes = _notes_on_app_changes(record, app, content)
    not_given = frozenset(key for key in values if sources[key] != "given")
    restored = {key: values[key] for key in not_given if app_changes or sources[key] == "default"}
    return RerunValues(values, frozenset(settled - changed_keys), notes + app_changes, not_given, restored)


def _notes_on_app_changes(record: RunRecord, app: LocalApp, content: CheckedApp) -> list[str]:
    version = runner.version_of(app)
    if record.version != version:
        return [f"That run was of version {record.version}, and this one is of version {version}."]
    digest = graph_digests.of_content(content.prompt, {used.key for used in record.used})
    if record.content_digest not in (None, digest):
        return ["The app's workflow has changed since that run, and this one used it as it is now."]
    return []


def _current_key(app: CheckedApp, used: UsedValue) -> str | None:
    """Return the key that an input has now. An update can rename an input, or give its node another number."""
    same_key = None
    with suppress(InvalidApp):
        same_key = find_target(app, used.key, {}).key
    same_label = [item for item in app.form.inputs if item.label == used.label]
    if len(same_label) != 1:
        return same_key
    # A label that has gone to another kind of input was moved, while that input stayed.
    _, _, widget = used.key.partition(".")
    if same_label[0].widget == widget or same_key is None:
        return same_label[0].key
    return same_key


def _find(root: Path, run_id: str) -> RunRecord:
    record = database.find(root, run_id)
    if record:
        return record
    matches = database.starting_with(root, run_id)
    if len(matches) > 1:
        raise InvalidApp(f"the ids of several runs start with {run_id}")
    if not matches:
        raise NotFound(f"the history has no run {run_id}")
    return matches[0]


async def _try_to_catch_up(store: AppStore, comfyui: ComfyUI) -> str | None:
    """Bring the unfinished runs up to date. Return why that failed, if it did."""
    try:
        await run_status.catch_up(store.root, comfyui)
    except ComfyUIError as error:
        return str(error)
    return None


def _use_current_app_names(store: AppStore, records: list[RunRecord]) -> None:
    """Name each run's app as the store does now. An app that has been removed keeps the name that it ran under."""
    names = {}
    for app_id in {str(record.app_id) for record in records}:
        with suppress(AppError):
            names[app_id] = store.get(app_id).name
    for record in records:
        app_id = str(record.app_id)
        record.app_name = names.get(app_id) or record.app_name or app_id
