"""What one does with the history: list runs, open one, run it again, use its output, and delete it."""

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
from ...comfyui.account import Account
from ...comfyui.connection import ComfyUI, ComfyUIError
from ...comfyui.outputs import Output
from ..history import database
from ..history.records import Record, Used
from ..store.app_store import AppStore
from ..store.folder import LocalApp, read_checked
from . import graph_digests, output_files, run_status, runner
from .prepare import Earlier
from .values import find_target

MAX_LIMIT = 1000


@dataclass(frozen=True)
class Listing:
    runs: list[Record]
    next: str | None
    stale: str | None  # why unfinished runs could not be brought up to date

    def as_json(self) -> Json:
        return {"runs": [record.as_json() for record in self.runs], "next": self.next}


async def listed(
    store: AppStore,
    comfyui: ComfyUI,
    apps: Collection[str] | None = None,
    batch: str | None = None,
    before: str | None = None,
    limit: int = 50,
) -> Listing:
    """The latest first. It needs no ComfyUI."""
    if not 1 <= limit <= MAX_LIMIT:
        raise InvalidApp(f"limit must be from 1 to {MAX_LIMIT}")
    stale = await _catch_up(store, comfyui)
    page = await asyncio.to_thread(database.page, store.root, apps, batch, before, limit)
    await asyncio.to_thread(_name_as_now, store, page.runs)
    return Listing(page.runs, page.next, stale)


async def get(store: AppStore, comfyui: ComfyUI, run_id: str) -> Record:
    """By its id, or a start of it that no other has."""
    if (record := await asyncio.to_thread(_find, store.root, run_id)).is_unfinished:
        await _catch_up(store, comfyui)
        record = await asyncio.to_thread(_find, store.root, record.prompt_id)
    await asyncio.to_thread(_name_as_now, store, [record])
    return record


async def cancel_batch(store: AppStore, comfyui: ComfyUI, batch: str) -> int:
    if not (await asyncio.to_thread(database.page, store.root, None, batch, None, 1)).runs:
        raise NotFound(f"the history has no batch {batch}")
    unfinished = await asyncio.to_thread(database.unfinished, store.root)
    return await run_status.cancel([record for record in unfinished if record.batch == batch], comfyui)


async def delete(store: AppStore, comfyui: ComfyUI, record: Record) -> None:
    """Its files stay in ComfyUI. One that is still in the queue would be out of reach, so it is refused."""
    if record.is_unfinished and not await _catch_up(store, comfyui):
        raise Conflict("that run has not ended: cancel it first")
    await asyncio.to_thread(database.delete, store.root, [record.prompt_id])


async def output_of(record: Record, index: int, comfyui: ComfyUI) -> Output:
    outputs = record.outputs
    if not 0 <= index < len(outputs):
        raise NotFound(f"that run has no such output: it is {record.state}, and has {len(outputs)}")
    await output_files.check_not_replaced(comfyui, record, outputs[index])
    return outputs[index]


async def as_input(output: Output, comfyui: ComfyUI) -> str:
    """What another app's input takes: a text itself, or the name of a copy among ComfyUI's inputs."""
    return (await files.copy_to_inputs(comfyui, output)).value if output.text is None else output.text


async def again(
    store: AppStore, record: Record, changes: Mapping[str, Any], comfyui: ComfyUI, account: Account
) -> Record:
    """Queues it, with the app as the store has it now."""
    app = await asyncio.to_thread(store.get, str(record.app_id))
    earlier = repeated(record, app, await asyncio.to_thread(read_checked, app), changes)
    return await runner.start(store, app, changes, comfyui, account, earlier=earlier)


def repeated(record: Record, app: LocalApp, content: CheckedApp, changes: Mapping[str, Any]) -> Earlier:
    """The values that make the app, as it is now, run as it did then, but for `changes`."""
    if record.comfyui is None:
        raise InvalidApp("the release that made that run did not keep its values")
    has_same_wiring = record.wiring_digest == graph_digests.of_wiring(content.prompt)
    current = _current_values(content)
    values = {}
    notes = []
    # In the same graph, whatever that run did not set or draw was the prompt's own value.
    settled = set(current) if has_same_wiring else set()
    changed = {find_target(content, key, {}).key for key in changes}
    for used in record.used:
        key = used.key if has_same_wiring else _key_now(content, used)
        if key is None:
            if used.source == "given":
                notes.append(f'The app no longer has the input "{excerpt(used.label)}", so its value was left out.')
            continue
        if key in changed:
            continue
        settled.add(key)
        if used.masked:
            if used.source == "given":
                raise InvalidApp(f'"{excerpt(used.label)}" was a credential, which is never kept: give it again')
        elif used.source != "default" or used.value != current.get(key):
            values[key] = used.value
    notes += _what_changed(record, app, content)
    return Earlier(values, frozenset(settled - changed), notes)


def _current_values(app: CheckedApp) -> Json:
    nodes = app.prompt.items()
    return {f"{node_id}.{name}": value for node_id, node in nodes for name, value in node["inputs"].items()}


def _what_changed(record: Record, app: LocalApp, content: CheckedApp) -> list[str]:
    version = runner.version_of(app)
    if record.version != version:
        return [f"That run was of version {record.version}, and this one is of version {version}."]
    digest = graph_digests.of_content(content.prompt, {used.key for used in record.used})
    if record.content_digest not in (None, digest):
        return ["The app's workflow has changed since that run, and this one used it as it is now."]
    return []


def _key_now(app: CheckedApp, used: Used) -> str | None:
    """An update can rename an input, or give its node another number."""
    namesakes = [item for item in app.form.inputs if item.label == used.label]
    same_key = None
    with suppress(InvalidApp):
        same_key = find_target(app, used.key, {}).key
    if len(namesakes) != 1:
        return same_key
    # A label that has gone to another kind of input was moved, while that input stayed.
    is_same_kind = namesakes[0].widget == used.key.partition(".")[2]
    if is_same_kind or same_key is None:
        return namesakes[0].key
    return same_key


def _find(root: Path, run_id: str) -> Record:
    matches = [record] if (record := database.find(root, run_id)) else database.starting_with(root, run_id)
    if len(matches) > 1:
        raise InvalidApp(f"the ids of several runs start with {run_id}")
    if not matches:
        raise NotFound(f"the history has no run {run_id}")
    return matches[0]


async def _catch_up(store: AppStore, comfyui: ComfyUI) -> str | None:
    try:
        await run_status.catch_up(store.root, comfyui)
    except ComfyUIError as error:
        return str(error)
    return None


def _name_as_now(store: AppStore, records: list[Record]) -> None:
    """An app that has been removed keeps the name that it ran under."""
    names = {}
    for app_id in {str(record.app_id) for record in records}:
        with suppress(AppError):
            names[app_id] = store.get(app_id).name
    for record in records:
        record.app_name = names.get(str(record.app_id)) or record.app_name or str(record.app_id)
