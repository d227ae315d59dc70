"""A batch is many runs of one app.

The tab calls `start`, which queues them all at once. The command line calls `plan`, `resume` and `run`, which keeps
a few waiting in ComfyUI's queue while it saves the finished ones.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from ...bundle.errors import AppError, Conflict, InvalidApp
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...client.permission import CodeNeeded
from ...comfyui import files, jobs
from ...comfyui.account import ComfyAccount
from ...comfyui.connection import ComfyUI, ComfyUIError, Unreachable
from ...disk import long_path
from ..history import credential_masks
from ..history.records import RunRecord
from ..store.advisories import HarmfulApp
from ..store.app_store import AppStore
from ..store.consent import ConsentNeeded
from ..store.credit import credited
from ..store.folder import LocalApp, read_checked
from . import output_files, run_status, runner
from .batch_inputs import BatchItem, items_from_lists
from .batch_journal import Journal, item_keys, journal_for
from .masks import Masks
from .prepare import check, prepare, spends_credits
from .values import find_target

# Few jobs wait in the queue, so that others' get their turn. Of quick ones it takes many more to keep it fed.
_FEWEST_QUEUED = 8
_MOST_QUEUED = 128
_SHORTEST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 0.5
# These are put to the user once, and not listed for each item.
_QUESTIONS = (ConsentNeeded, HarmfulApp, CodeNeeded)


@dataclass(frozen=True)
class BatchOutcome:
    """A BatchOutcome says how one item ended."""

    name: str
    values: Json = field(default_factory=dict)  # those that were used
    files: list[Path] = field(default_factory=list)
    error: str | None = None
    notes: list[str] = field(default_factory=list)


class PlannedItem(NamedTuple):
    key: str  # in the journal
    item: BatchItem


@dataclass(frozen=True)
class Batch:
    """A Batch is the plan for runs whose outputs are saved in `out`."""

    app: LocalApp
    content: CheckedApp
    values: Mapping[str, Any]  # for every item
    masks: Masks  # likewise
    out: Path
    journal: Journal
    left: list[PlannedItem]  # the items that have not been saved yet
    done_before: int
    resumed: dict[str, RunRecord] = field(default_factory=dict)  # by item key, the jobs that went on without us
    id: str = field(default_factory=jobs.new_id)  # in the history

    def values_for(self, item: BatchItem) -> dict[str, Any]:
        return {**self.values, **item.values}


@dataclass(frozen=True)
class QueuedBatch:
    """A QueuedBatch says how much of a batch went into ComfyUI's queue."""

    batch: str  # its id in the history
    queued: int
    refused: list[BatchOutcome]


class CachingComfyUI(ComfyUI):
    """A CachingComfyUI asks for the same node definitions only once."""

    def __init__(self, comfyui: ComfyUI) -> None:
        vars(self).update(vars(comfyui))  # the same connection
        self._cached_definitions: dict[frozenset[str] | None, Json] = {}

    async def object_info(self, classes: Iterable[str] | None = None) -> Json:
        wanted = None if classes is None else frozenset(classes)
        if wanted not in self._cached_definitions:
            self._cached_definitions[wanted] = await super().object_info(wanted)
        return self._cached_definitions[wanted]


async def check_shared_values(
    app: CheckedApp,
    values: Mapping[str, Any],
    varied: Collection[str],
    comfyui: ComfyUI,
    masks: Masks | None = None,
    registry: str | None = None,
) -> Json:
    """Raise once for what is wrong with all items, and otherwise return the definitions of the app's classes."""
    keys = [find_target(app, key, {}).key for key in (*values, *varied)]
    if len(set(keys)) < len(keys):
        raise InvalidApp("an input is given twice: it has either one value, or one for each run")
    # The check is dry, since whether a model is missing may differ between the items.
    checked = await check(app, values, comfyui, dry=True, set_later=list(varied), masks=masks, registry=registry)
    return checked.object_info


def describe_cost(app: CheckedApp, object_info: Json, count: int) -> str | None:
    """Return what the user must agree to before `count` runs, if anything."""
    if spends_credits(app, object_info):
        return f"{count:,} runs, each of which spends credits"
    return None


async def start(
    store: AppStore,
    app: LocalApp,
    values: Mapping[str, Any],
    each: Mapping[str, Sequence[Any]],
    count: int,
    comfyui: ComfyUI,
    account: ComfyAccount,
    confirmed: bool,
    masks: Masks | None = None,
) -> QueuedBatch:
    """Queue a whole batch now, so that it goes on when whoever asked has left."""
    content = await asyncio.to_thread(read_checked, app)
    comfyui = CachingComfyUI(comfyui)
    object_info = await check_shared_values(content, values, each, comfyui, masks, app.registry)
    items = items_from_lists(content, each, count)
    cost = describe_cost(content, object_info, len(items))
    if cost and not confirmed:
        raise Conflict(f"this is {cost}")
    account.for_prompt(content.prompt, object_info)  # a refusal of the account is said once, not for each item

    content = credited(app, content)
    batch_id = jobs.new_id()
    queued = 0
    refused = []
    for item in items:
        try:
            prepared = await prepare(content, {**values, **item.values}, comfyui, account, app.registry, masks=masks)
            record = await runner.queue(app, prepared, comfyui, jobs.new_id())
            _mark_as_item(record, batch_id, content, item)
        except AppError as error:
            if isinstance(error, _QUESTIONS) and not queued:
                raise
            refused.append(BatchOutcome(item.name, error=str(error)))
            continue
        record.report = queued == 0  # to the registry, a batch counts as one run
        queued += 1
        await runner.remember(store, app, [record])
    return QueuedBatch(batch_id, queued, refused)


def _mark_as_item(record: RunRecord, batch_id: str, content: CheckedApp, item: BatchItem) -> None:
    """Put a run into its batch, under its item's name unless that shows a credential."""
    record.batch = batch_id
    record.item = item.name
    masked_keys = {used.key for used in record.used if used.masked}
    if masked_keys and any(find_target(content, key, {}).key in masked_keys for key in item.values):
        record.item = credential_masks.MASK


def plan(
    app: LocalApp,
    content: CheckedApp,
    values: Mapping[str, Any],
    items: list[BatchItem],
    out: Path,
    masks: Masks | None = None,
) -> Batch:
    """Return the batch of these items, without those that an earlier attempt at it has saved."""
    masks = masks or {}
    named_masks = {f"mask of {key}": mask for key, mask in masks.items()}
    journal = journal_for(out, app.id, content.prompt, {**values, **named_masks}, items[0].values)
    finished = journal.finished()
    left = []
    for key, item in zip(item_keys(items), items, strict=True):
        if key not in finished:
            left.append(PlannedItem(key, item))
    return Batch(app, content, values, masks, out, journal, left, done_before=len(items) - len(left))


async def resume(batch: Batch, store: AppStore, comfyui: ComfyUI) -> Batch:
    """Find the jobs that an earlier attempt queued and did not save, so that none is run and paid for twice."""
    job_ids = batch.journal.jobs()
    records = {}
    unrecorded = []
    for key, item in batch.left:
        if key not in job_ids:
            continue
        record = await runner.record_of(store, job_ids[key])
        is_in_history = record.app_id is not None
        if not is_in_history:
            if await jobs.fetch_status(comfyui, job_ids[key]) == "unknown":
                continue
            record = await _rebuild_record(batch, item, comfyui, job_ids[key])
            unrecorded.append(record)
        records[key] = record
    await runner.remember(store, batch.app, unrecorded)
    await run_status.refresh([record for record in records.values() if record.history is None], comfyui)
    resumed = {key: record for key, record in records.items() if await _can_be_saved(record, comfyui)}
    return replace(batch, resumed=resumed)


async def _rebuild_record(batch: Batch, item: BatchItem, comfyui: ComfyUI, prompt_id: str) -> RunRecord:
    """Make the record of a job that was queued just before the process was killed."""
    account = ComfyAccount.from_environment()
    prepared = await prepare(
        batch.content, batch.values_for(item), comfyui, account, batch.app.registry, dry=True, masks=batch.masks
    )
    record = runner.new_record(batch.app, prepared, comfyui, prompt_id)
    # What was drawn just now is not what the job has.
    queued_prompt = await jobs.prompt_of(comfyui, prompt_id)
    sources = {used.key: used.source for used in record.used}
    record.used = credential_masks.used_values(batch.content, prepared.submission.prompt | queued_prompt, sources)
    record.values = {used.key: used.value for used in record.used if used.key in record.values}
    _mark_as_item(record, batch.id, batch.content, item)
    return record


async def _can_be_saved(record: RunRecord, comfyui: ComfyUI) -> bool:
    """Say whether a run is still going, or has succeeded and ComfyUI still has its files."""
    if record.is_unfinished:
        return True
    if record.state != "done":
        return False
    for output in record.outputs:
        if output.text is None and await files.is_gone(comfyui, output):
            return False
    return not await output_files.find_replaced(comfyui, record, record.outputs)


async def run(
    batch: Batch, store: AppStore, comfyui: ComfyUI, on_outcome: Callable[[BatchOutcome], None], report: bool
) -> None:
    """Run what is left of a batch, and call `on_outcome` as each item ends.

    Only a question for the user, losing ComfyUI, a failing disk or cancelling ends it early. The last two cancel its
    waiting jobs.
    """
    long_path(batch.out).mkdir(parents=True, exist_ok=True)
    execution = _BatchExecution(batch, store, comfyui, on_outcome)
    try:
        await execution.run()
    except (asyncio.CancelledError, OSError):
        await run_status.abandon([job.record for job in execution.waiting], comfyui)
        raise
    if not execution.failures:
        batch.journal.delete()
    has_a_success = execution.failures < len(batch.left)
    if report and has_a_success:
        await run_status.report_to_registry(batch.app)


@dataclass(frozen=True)
class _QueuedItem:
    key: str  # in the journal
    item: BatchItem
    record: RunRecord


@dataclass
class _BatchExecution:
    """One task queues a batch's jobs, while another saves those that have ended, as many at a time as there are."""

    batch: Batch
    store: AppStore
    comfyui: ComfyUI
    on_outcome: Callable[[BatchOutcome], None]
    waiting: list[_QueuedItem] = field(default_factory=list)
    unrecorded: list[RunRecord] = field(default_factory=list)
    end_times: deque[float] = field(default_factory=lambda: deque(maxlen=_MOST_QUEUED))  # of the latest jobs
    has_room: asyncio.Event = field(default_factory=asyncio.Event)
    is_all_queued: bool = False
    failures: int = 0

    async def run(self) -> None:
        for key, item in self.batch.left:
            if key in self.batch.resumed:
                self.waiting.append(_QueuedItem(key, item, self.batch.resumed[key]))
        tasks = [asyncio.create_task(self._queue_all()), asyncio.create_task(self._save_all())]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self._remember()

    async def _queue_all(self) -> None:
        account = ComfyAccount.from_environment()
        content = credited(self.batch.app, self.batch.content)
        for key, item in self.batch.left:
            if key in self.batch.resumed:
                continue
            while len(self.waiting) >= self._queue_limit():
                self.has_room.clear()
                await self.has_room.wait()
            try:
                record = await self._queue(key, item, content, account)
            except AppError as error:
                self._fail(item, error)
                await asyncio.sleep(0)  # or a long row of refusals would hold up Ctrl-C
                continue
            self.waiting.append(_QueuedItem(key, item, record))
            self.unrecorded.append(record)
        self.is_all_queued = True

    async def _queue(self, key: str, item: BatchItem, content: CheckedApp, account: ComfyAccount) -> RunRecord:
        batch = self.batch
        values = batch.values_for(item)
        prepared = await prepare(
            content, values, self.comfyui, account, batch.app.registry, blocking=True, masks=batch.masks
        )
        prompt_id = jobs.new_id()
        batch.journal.note_job(key, prompt_id)  # first, so that no kill leaves a job that nobody knows of
        record = await runner.queue(batch.app, prepared, self.comfyui, prompt_id)
        if record.prompt_id != prompt_id:
            batch.journal.note_job(key, record.prompt_id)
        _mark_as_item(record, batch.id, batch.content, item)
        record.kept_files = {}
        return record

    def _queue_limit(self) -> int:
        """Return how many jobs may wait: a few, and twice as many as ended in the last second."""
        a_second_ago = time.monotonic() - 1
        ended_lately = sum(end_time > a_second_ago for end_time in self.end_times)
        return min(_FEWEST_QUEUED + 2 * ended_lately, _MOST_QUEUED)

    async def _save_all(self) -> None:
        pause = _SHORTEST_PAUSE_SECONDS
        round_began = time.monotonic()
        last_answer = time.monotonic()
        while self.waiting or not self.is_all_queued:
            await asyncio.sleep(round_began + pause - time.monotonic())
            round_began = time.monotonic()
            polled = list(self.waiting)  # the other task appends to `waiting` meanwhile
            await self._remember()
            try:
                await run_status.refresh([job.record for job in polled if job.record.is_unfinished], self.comfyui)
                last_answer = time.monotonic()
            except Unreachable:
                if time.monotonic() - last_answer > jobs.PATIENCE_SECONDS:
                    raise
            ended = [job for job in polled if not job.record.is_unfinished]
            self.waiting[: len(polled)] = [job for job in polled if job.record.is_unfinished]
            self.end_times.extend([time.monotonic()] * len(ended))
            self.has_room.set()
            for job in ended:
                await self._save(job)
            pause = self._next_pause(pause, some_ended=bool(ended))

    def _next_pause(self, pause: float, some_ended: bool) -> float:
        if not some_ended:
            return min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
        if self.is_all_queued:
            return _SHORTEST_PAUSE_SECONDS
        # A round costs the same for one job as for many, so with more in the queue there are fewer rounds.
        return _SHORTEST_PAUSE_SECONDS * min(self._queue_limit() / _FEWEST_QUEUED, 4)

    async def _remember(self) -> None:
        records = self.unrecorded
        self.unrecorded = []
        await runner.remember(self.store, self.batch.app, records)

    async def _save(self, job: _QueuedItem) -> None:
        record = job.record
        if record.state != "done":
            self._fail(job.item, ComfyUIError(str(record.failure)))
            return
        try:
            saved = await output_files.save_all(self.comfyui, record, self.batch.out, job.item.name)
        except AppError as error:
            self._fail(job.item, error)
            return
        self.batch.journal.note_finished(job.key)
        # A record from the history has no `values`.
        values = record.values or {used.key: used.value for used in record.used if used.source != "default"}
        self.on_outcome(BatchOutcome(job.item.name, values, saved, notes=record.notes))

    def _fail(self, item: BatchItem, error: AppError) -> None:
        if isinstance(error, (Unreachable, *_QUESTIONS)):
            raise error
        self.failures += 1
        self.on_outcome(BatchOutcome(item.name, error=str(error)))
