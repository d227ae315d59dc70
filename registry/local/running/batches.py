"""Many runs of one app. Some are always waiting in ComfyUI's queue while the finished ones are saved."""

import asyncio
import hashlib
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...bundle import jsonio
from ...bundle.errors import AppError, Conflict, InvalidApp
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...comfyui import jobs
from ...comfyui.account import Account
from ...comfyui.connection import ComfyUI, ComfyUIError, Unreachable
from ...disk import long_path
from ..store.app_store import AppStore
from ..store.folder import LocalApp, read_checked
from . import following, runs
from .each import Item, listed_items
from .history.masking import MASK
from .history.records import Record
from .prepare import Prepared, check, prepare, spends_credits
from .saving import save_output
from .values import find_target

# Few jobs wait in the queue, so that others' get their turn. Of quick ones it takes a second's worth to keep it fed.
_AHEAD, _MOST_AHEAD = 8, 128
_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 0.5


@dataclass(frozen=True)
class Outcome:
    name: str
    values: Json = field(default_factory=dict)  # those that were used
    files: list[Path] = field(default_factory=list)
    error: str | None = None
    notes: list[str] = field(default_factory=list)


class OneAsking(ComfyUI):
    """A ComfyUI that is asked for the same definitions only once."""

    def __init__(self, comfyui: ComfyUI) -> None:
        vars(self).update(vars(comfyui))  # the same connection
        self._known: dict[frozenset[str] | None, Json] = {}

    async def object_info(self, classes: Iterable[str] | None = None) -> Json:
        if (wanted := None if classes is None else frozenset(classes)) not in self._known:
            self._known[wanted] = await super().object_info(wanted)
        return self._known[wanted]


@dataclass(frozen=True)
class Batch:
    app: LocalApp
    content: CheckedApp
    values: Mapping[str, Any]  # for every item
    out: Path
    journal: Path  # has a line for each item that has succeeded, until all have
    left: list[tuple[str, Item]]  # each with its line
    done_before: int
    id: str = field(default_factory=jobs.new_id)  # in the history


@dataclass(frozen=True)
class Queued:
    batch: str
    queued: int
    refused: list[Outcome]


async def checked_once(app: CheckedApp, values: Mapping[str, Any], varied: Collection[str], comfyui: ComfyUI) -> Json:
    """Says once what is wrong for all items. Returns the definitions of the app's classes."""
    keys = [find_target(app, key, {}).key for key in (*values, *varied)]
    if len(set(keys)) < len(keys):
        raise InvalidApp("an input is given twice: it has either one value, or one for each run")
    # Dry, since whether a model is missing may differ between them.
    return (await check(app, values, comfyui, dry=True, set_later=list(varied))).object_info


def cost(app: CheckedApp, object_info: Json, count: int) -> str | None:
    """What the user must agree to first, if anything."""
    return f"{count:,} runs, each of which spends credits" if spends_credits(app, object_info) else None


async def start(
    store: AppStore,
    app: LocalApp,
    values: Mapping[str, Any],
    each: Mapping[str, Sequence[Any]],
    count: int,
    comfyui: ComfyUI,
    account: Account,
    confirmed: bool,
) -> Queued:
    """Queues all of it now, so that it goes on when whoever asked has left."""
    content, comfyui = await asyncio.to_thread(read_checked, app), OneAsking(comfyui)
    object_info, items = await checked_once(content, values, each, comfyui), listed_items(content, each, count)
    if not confirmed and (spending := cost(content, object_info, len(items))):
        raise Conflict(f"this is {spending}")
    batch_id, refused = jobs.new_id(), list[Outcome]()
    for place, item in enumerate(items):
        try:
            prepared = await prepare(content, {**values, **item.values}, comfyui, account, app.registry)
            record = await _queue(batch_id, app, content, item, prepared, comfyui)
        except AppError as error:
            refused.append(Outcome(item.name, error=str(error)))
        else:
            record.report = place == len(refused)  # a batch counts as one run
            await runs.remember(store, app, [record])
    return Queued(batch_id, len(items) - len(refused), refused)


async def _queue(
    batch_id: str, app: LocalApp, content: CheckedApp, item: Item, prepared: Prepared, comfyui: ComfyUI
) -> Record:
    record = await runs.queue(app, prepared, comfyui, jobs.new_id())
    masked = {used.key for used in prepared.used if used.masked}
    names_a_credential = masked and any(find_target(content, key, {}).key in masked for key in item.values)
    record.batch, record.item = batch_id, MASK if names_a_credential else item.name
    return record


def plan(app: LocalApp, content: CheckedApp, values: Mapping[str, Any], items: list[Item], out: Path) -> Batch:
    """It is the same batch as an earlier one if app, values and varied inputs are the same."""
    identity = _digest([content.prompt, app.id, _marks(values), sorted(items[0].values)])
    journal, repeats = long_path(out) / f".comfy-apps-batch-{identity}", Counter[str]()
    done = set(journal.read_text("ascii", "replace").split()) if journal.is_file() else set()
    left = []
    for item in items:
        repeats[line := _digest(_marks(item.values))] += 1  # a list may say `random` many times
        if (line := f"{line}-{repeats[line]}") not in done:
            left.append((line, item))
    return Batch(app, content, values, out, journal, left, len(items) - len(left))


async def run(batch: Batch, store: AppStore, comfyui: ComfyUI, tell: Callable[[Outcome], None], report: bool) -> None:
    """Only losing ComfyUI, a failing disk or cancelling ends it early. The last two cancel its waiting jobs."""
    long_path(batch.out).mkdir(parents=True, exist_ok=True)
    running = _Running(batch, store, comfyui, tell)
    tasks = [asyncio.create_task(running.feed()), asyncio.create_task(running.collect())]
    try:
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await running.remember()
    except (asyncio.CancelledError, OSError):
        await following.abandon([record for _, _, record in running.waiting], comfyui)
        raise
    if not running.failures:
        batch.journal.unlink(missing_ok=True)
    if report and running.failures < len(batch.left):
        await following.tell_registry(batch.app)


@dataclass
class _Running:
    """One task queues jobs while another saves those that have ended, as many at a time as there are."""

    batch: Batch
    store: AppStore
    comfyui: ComfyUI
    tell: Callable[[Outcome], None]
    waiting: list[tuple[str, Item, Record]] = field(default_factory=list)
    unrecorded: list[Record] = field(default_factory=list)
    ends: deque[float] = field(default_factory=lambda: deque(maxlen=_MOST_AHEAD))  # when the latest were seen
    has_room: asyncio.Event = field(default_factory=asyncio.Event)
    is_fed: bool = False
    failures: int = 0

    async def feed(self) -> None:
        batch, account = self.batch, Account.from_environment()
        for line, item in batch.left:
            while len(self.waiting) >= self._ahead():
                self.has_room.clear()
                await self.has_room.wait()
            try:
                values = {**batch.values, **item.values}
                prepared = await prepare(
                    batch.content, values, self.comfyui, account, batch.app.registry, blocking=True
                )
                record = await _queue(batch.id, batch.app, batch.content, item, prepared, self.comfyui)
            except AppError as error:
                self._fail(item, error)
                await asyncio.sleep(0)  # or a long row of refusals would hold up Ctrl-C
            else:
                self.waiting.append((line, item, record))
                self.unrecorded.append(record)
        self.is_fed = True

    async def collect(self) -> None:
        pause, began, last_answer = _PAUSE_SECONDS, time.monotonic(), time.monotonic()
        while self.waiting or not self.is_fed:
            await asyncio.sleep(began + pause - time.monotonic())
            began = time.monotonic()
            asked = list(self.waiting)
            await self.remember()
            try:
                await following.look([record for _, _, record in asked], self.comfyui)
                last_answer = time.monotonic()
            except Unreachable:
                if time.monotonic() - last_answer > jobs.PATIENCE_SECONDS:
                    raise
            ended = [entry for entry in asked if not entry[2].is_unfinished]
            self.waiting[: len(asked)] = [entry for entry in asked if entry[2].is_unfinished]
            self.ends.extend([time.monotonic()] * len(ended))
            self.has_room.set()
            for entry in ended:
                await self._finish(*entry)
            # A round costs the same for one job as for many, so with more in the queue there are fewer rounds.
            pause = _PAUSE_SECONDS * min(self._ahead() / _AHEAD, 4) if ended else pause * 1.5
            pause = min(_PAUSE_SECONDS if ended and self.is_fed else pause, _LONGEST_PAUSE_SECONDS)

    def _ahead(self) -> int:
        since = time.monotonic() - 1
        return max(_AHEAD, sum(end > since for end in self.ends))

    async def remember(self) -> None:
        records, self.unrecorded = self.unrecorded, []
        await runs.remember(self.store, self.batch.app, records)

    async def _finish(self, line: str, item: Item, record: Record) -> None:
        try:
            if record.state != "done":
                raise ComfyUIError(str(record.failure))
            files = [await save_output(self.comfyui, output, self.batch.out, item.name) for output in record.outputs]
        except AppError as error:
            return self._fail(item, error)
        with self.batch.journal.open("a", encoding="ascii") as journal:
            journal.write(f"{line}\n")
        return self.tell(Outcome(item.name, record.values, files, notes=record.notes))

    def _fail(self, item: Item, error: AppError) -> None:
        if isinstance(error, Unreachable):
            raise error
        self.failures += 1
        self.tell(Outcome(item.name, error=str(error)))


def _marks(values: Mapping[str, Any]) -> Json:
    """A file counts as the same until it is changed."""
    return {key: _file_mark(value) if isinstance(value, Path) else value for key, value in sorted(values.items())}


def _file_mark(path: Path) -> str:
    return ascii([str(path.resolve()), path.stat().st_mtime_ns if path.is_file() else None])


def _digest(value: Any) -> str:
    return hashlib.sha256(jsonio.dumps(value)).hexdigest()[:16]
