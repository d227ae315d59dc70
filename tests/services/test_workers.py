"""The pool of workers: its budgets, its turns, and what happens when a process is lost."""

import asyncio
import os
import signal
from contextlib import closing

import pytest

from registry.services.workers import pool
from registry.services.workers.pool import OverBudget, WorkerPool
from registry.storage.errors import Unavailable
from tests.support import jobs
from tests.support.site import wait_until

pytestmark = pytest.mark.anyio


@pytest.fixture
def workers():
    with closing(WorkerPool(cpu_seconds=60, memory_mb=256)) as workers:
        yield workers


async def spinning(workers, file, sender=""):
    """A job that never ends, and its worker's id."""
    task = asyncio.create_task(workers.run(jobs.spin, bytes(file), sender))
    return task, int(await asyncio.to_thread(wait_until, lambda: file.exists() and file.read_text(), pause=0.005))


def ends(pid):
    return wait_until(lambda: jobs.state(pid) is None, pause=0.005)


async def test_one_worker_does_job_after_job_on_bytes_or_a_file(workers, tmp_path):
    first, large = await workers.run(jobs.own_id, b""), os.urandom(1_000_000)
    assert await workers.run(jobs.backwards, large) == large[::-1]
    with (tmp_path / "spool").open("w+b", buffering=0) as file:
        file.write(large)
        assert await workers.run(jobs.backwards, file) == large[::-1]
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        await workers.run(jobs.divide, b"")
    assert await workers.run(jobs.own_id, b"") == first != os.getpid()
    workers.close()
    assert ends(first)


@pytest.mark.parametrize(("work", "raw", "budget"), [(jobs.spin, b"", "0.1 s of CPU"), (jobs.hoard, b"300", "256 MiB")])
async def test_a_worker_past_its_budget_is_killed_and_replaced(workers, work, raw, budget):
    first = await workers.run(jobs.own_id, b"")
    workers.cpu_seconds = 0.1
    with pytest.raises(OverBudget, match=budget):
        await workers.run(work, raw)
    assert ends(first) and await workers.run(jobs.hoard, b"1") == 2**20


async def test_waiting_spends_no_budget_and_a_worker_that_hangs_is_an_outage(workers, monkeypatch):
    first = await workers.run(jobs.own_id, b"")
    workers.cpu_seconds = 0.03
    monkeypatch.setattr(pool, "_SECONDS_TO_START", 0)
    with pytest.raises(Unavailable):
        await workers.run(jobs.sleep, b"")
    assert ends(first)


async def test_a_worker_killed_at_work_is_an_outage_and_one_killed_while_idle_is_not(workers, tmp_path):
    task, pid = await spinning(workers, tmp_path / "id")
    os.kill(pid, signal.SIGKILL)
    with pytest.raises(Unavailable):
        await task
    for lost in (await workers.run(jobs.own_id, b""), jobs.fork_server_of(os.getpid())):
        os.kill(lost, signal.SIGKILL)
        ends(lost)
    assert await workers.run(jobs.backwards, b"ab") == b"ba"


async def test_one_sender_holds_one_worker_and_a_cancelled_job_stops(workers, tmp_path):
    await workers.run(jobs.own_id, b"")
    task, pid = await spinning(workers, tmp_path / "id", "greedy")
    queued = [asyncio.create_task(workers.run(jobs.backwards, b"ab", "greedy")) for _ in range(2 * pool.MAX_WORKERS)]
    assert await workers.run(jobs.backwards, b"cd", "other") == b"dc"
    assert not any(waiting.done() for waiting in queued)
    task.cancel()
    assert set(await asyncio.gather(*queued)) == {b"ba"} and ends(pid)
