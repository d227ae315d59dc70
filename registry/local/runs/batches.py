"""Many runs of one app. Some are always waiting in ComfyUI's queue while the finished ones are saved."""

import asyncio
import hashlib
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...bundle import jsonio
from ...bundle.errors import AppError, Conflict, InvalidApp
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...comfyui import files, jobs
from ...comfyui.account import Account
from ...comfyui.connection import ComfyUI, ComfyUIError, Unreachable
from ...disk import long_path
from ..history import credential_masks
from ..history.credential_masks import MASK
from ..history.records import Record, Source
from ..store.app_store import AppStore
from ..store.folder import LocalApp, read_checked
from . import output_files, run_status, runner
from .batch_inputs import Item, listed_items
from .batch_journal import Journal
from .prepare import Prepared, check, prepare, spends_credits
from .saved_outputs import save_output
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
    journal: Journal
    left: list[tuple[str, Item]]  # each with its line
    done_before: int
    resumed: dict[str, Record] = field(default_factory=dict)  # by line, the jobs that went on without us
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
    account.for_prompt(content.prompt, object_info)  # a refusal of the account is said once, not for each item
    batch_id, refused = jobs.new_id(), list[Outcome]()
    for place, item in enumerate(items):
        try:
            prepared = await prepare(content, {**values, **item.values}, comfyui, account, app.registry)
            record = await runner.queue(app, prepared, comfyui, jobs.new_id())
            _mark_as_item(record, batch_id, content, item)
        except AppError as error:
            refused.append(Outcome(item.name, error=str(error)))
        else:
            record.report = place == len(refused)  # a batch counts as one run
            await runner.remember(store, app, [record])
    return Queued(batch_id, len(items) - len(refused), refused)


def _mark_as_item(record: Record, batch_id: str, content: CheckedApp, item: Item) -> None:
    masked = {used.key for used in record.used if used.masked}
    names_a_credential = masked and any(find_target(content, key, {}).key in masked for key in item.values)
    record.batch, record.item = batch_id, MASK if names_a_credential else item.name


def plan(app: LocalApp, content: CheckedApp, values: Mapping[str, Any], items: list[Item], out: Path) -> Batch:
    """It is the same batch as an earlier one if app, values and varied inputs are the same."""
    identity = _digest([content.prompt, app.id, _marks(values), sorted(items[0].values)])
    journal = Journal(long_path(out) / f".comfy-apps-batch-{identity}")
    done = journal.finished()
    repeats = Counter[str]()
    left = []
    for item in items:
        repeats[line := _digest(_marks(item.values))] += 1  # a list may say `random` many times
        if (line := f"{line}-{repeats[line]}") not in done:
            left.append((line, item))
    return Batch(app, content, values, out, journal, left, len(items) - len(left))


async def resume(batch: Batch, store: AppStore, comfyui: ComfyUI) -> Batch:
    """Finds the jobs that an earlier attempt queued and did not save, so that none is run and paid for twice."""
    job_ids = batch.journal.jobs()
    records = {}
    unrecorded = []
    for line, item in batch.left:
        if line not in job_ids:
            continue
        record = await runner.record_of(store, job_ids[line])
        if record.app_id is None:
            if await jobs.look(comfyui, job_ids[line]) == "unknown":
                continue
            record = await _record_anew(batch, item, comfyui, job_ids[line])
            unrecorded.append(record)
        records[line] = record
    await runner.remember(store, batch.app, unrecorded)
    await run_status.look([record for record in records.values() if record.history is None], comfyui)
    resumed = {line: record for line, record in records.items() if await _is_of_use(record, comfyui)}
    return replace(batch, resumed=resumed)


async def _record_anew(batch: Batch, item: Item, comfyui: ComfyUI, prompt_id: str) -> Record:
    """Makes the record of a job that was queued just before the process was killed."""
    values = {**batch.values, **item.values}
    prepared = await prepare(batch.content, values, comfyui, Account.from_environment(), batch.app.registry, dry=True)
    record = runner.new_record(batch.app, prepared, comfyui, prompt_id)
    # What was drawn just now is not what the job has.
    queued = await jobs.prompt_of(comfyui, prompt_id)
    record.used = credential_masks.used_values(batch.content, prepared.submission.prompt | queued, _sources(record))
    record.values = {used.key: used.value for used in record.used if used.key in record.values}
    _mark_as_item(record, batch.id, batch.content, item)
    return record


def _sources(record: Record) -> dict[str, Source]:
    return {used.key: used.source for used in record.used}


async def _is_of_use(record: Record, comfyui: ComfyUI) -> bool:
    if record.state != "done":
        return record.is_unfinished
    made = [output for output in record.outputs if output.text is None]
    if any([await files.is_gone(comfyui, output) for output in made]):
        return False
    return not await output_files.replaced(comfyui, record, made)


async def run(batch: Batch, store: AppStore, comfyui: ComfyUI, tell: Callable[[Outcome], None], report: bool) -> None:
    """Only losing ComfyUI, a failing disk or cancelling ends it early. The last two cancel its waiting jobs."""
    long_path(batch.out).mkdir(parents=True, exist_ok=True)
    running = _Running(batch, store, comfyui, tell)
    running.waiting = [(line, item, batch.resumed[line]) for line, item in batch.left if line in batch.resumed]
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
        await run_status.abandon([record for _, _, record in running.waiting], comfyui)
        raise
    if not running.failures:
        batch.journal.delete()
    if report and running.failures < len(batch.left):
        await run_status.tell_registry(batch.app)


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
            if line in batch.resumed:
                continue
            while len(self.waiting) >= self._ahead():
                self.has_room.clear()
                await self.has_room.wait()
            try:
                values = {**batch.values, **item.values}
                prepared = await prepare(
                    batch.content, values, self.comfyui, account, batch.app.registry, blocking=True
                )
                record = await self._queue(line, item, prepared)
            except AppError as error:
                self._fail(item, error)
                await asyncio.sleep(0)  # or a long row of refusals would hold up Ctrl-C
            else:
                self.waiting.append((line, item, record))
                self.unrecorded.append(record)
        self.is_fed = True

    async def _queue(self, line: str, item: Item, prepared: Prepared) -> Record:
        prompt_id = jobs.new_id()
        self.batch.journal.note_job(line, prompt_id)  # first, so that no kill leaves a job that nobody knows of
        record = await runner.queue(self.batch.app, prepared, self.comfyui, prompt_id)
        if record.prompt_id != prompt_id:
            self.batch.journal.note_job(line, record.prompt_id)
        _mark_as_item(record, self.batch.id, self.batch.content, item)
        return record

    async def collect(self) -> None:
        pause, began, last_answer = _PAUSE_SECONDS, time.monotonic(), time.monotonic()
        while self.waiting or not self.is_fed:
            await asyncio.sleep(began + pause - time.monotonic())
            began = time.monotonic()
            asked = list(self.waiting)
            await self.remember()
            try:
                await run_status.look([record for _, _, record in asked if record.is_unfinished], self.comfyui)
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
        await runner.remember(self.store, self.batch.app, records)

    async def _finish(self, line: str, item: Item, record: Record) -> None:
        try:
            if record.state != "done":
                raise ComfyUIError(str(record.failure))
            out = self.batch.out
            saved = [await save_output(self.comfyui, record, output, out, item.name) for output in record.outputs]
        except AppError as error:
            return self._fail(item, error)
        self.batch.journal.note_finished(line)
        values = record.values or {used.key: used.value for used in record.used if used.source != "default"}
        return self.tell(Outcome(item.name, values, saved, notes=record.notes))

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
