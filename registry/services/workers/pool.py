"""The server's side: hands jobs to workers in fair turns, and kills a worker whose job is no longer wanted."""

import asyncio
import os
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import IO, TypeVar, cast

from ...bundle.errors import InvalidApp
from ...bundle.limits import MIB
from ...storage.errors import Unavailable
from . import fork_server, messages
from .messages import Ending, WorkerAnswer, WorkerJob
from .shares import Shares

_T = TypeVar("_T")

Source = bytes | IO[bytes]  # a worker reads a file itself

# The registry's own jobs count as one sender. So with those and one address at work, a worker is still free.
MAX_WORKERS = 3
_BYTES_FOR_EACH_FURTHER_BUDGET = 2 * MIB
_CLOCK_SECONDS_PER_CPU_SECOND = 10
_SECONDS_TO_START = 30


class OverBudget(InvalidApp):
    """Something took more CPU time or memory than any honest input needs."""


class WorkerPool:
    """A WorkerPool holds the workers of one server process. It starts none before it is needed."""

    def __init__(self, cpu_seconds: float, memory_mb: int) -> None:
        self.cpu_seconds = cpu_seconds
        self.memory_mb = memory_mb
        self._shares = Shares(1)
        self._free_places = asyncio.Semaphore(MAX_WORKERS)
        self._idle: list[_Worker] = []
        self._threads = ThreadPoolExecutor(MAX_WORKERS, thread_name_prefix="workers")

    async def run(self, work: Callable[[bytes], _T], source: Source, sender: str = "") -> _T:
        """Call `work` with the source's bytes in a worker, and return its result or raise its error."""
        if isinstance(source, bytes):
            file = None
            job = self._job(work, source, size=len(source))
        else:
            file = source
            job = self._job(work, b"", size=os.fstat(file.fileno()).st_size)
        async with self._shares.of(sender), self._free_places:
            try:
                answer = await self._ask(job, file)
            except (OSError, EOFError) as error:
                # The clock running out is among these: it tells of a crowded machine, not of the input.
                message = "the registry could not finish its checks: try again shortly"
                raise Unavailable(message, f"a helper process was lost: {error!r}") from None
        if answer.error:
            raise answer.error
        return cast(_T, answer.result)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        self._threads.shutdown(wait=False)

    def _job(self, work: Callable[[bytes], object], raw: bytes, size: int) -> WorkerJob:
        budgets = 1 + size / _BYTES_FOR_EACH_FURTHER_BUDGET
        return WorkerJob(work, raw, cpu_seconds=self.cpu_seconds * budgets, memory_bytes=self.memory_mb * MIB)

    async def _ask(self, job: WorkerJob, file: IO[bytes] | None) -> WorkerAnswer:
        worker = self._take_idle_worker() or _Worker(_module_of(job.work))
        exchange = self._threads.submit(worker.ask, job, file)
        is_reusable = False
        try:
            async with asyncio.timeout(_SECONDS_TO_START + _CLOCK_SECONDS_PER_CPU_SECOND * job.cpu_seconds):
                answer = await asyncio.wrap_future(exchange)
                is_reusable = not answer.is_last
            return answer
        finally:
            if is_reusable:
                self._idle.append(worker)
            else:
                worker.kill()
                exchange.add_done_callback(lambda _: worker.close())

    def _take_idle_worker(self) -> "_Worker | None":
        while self._idle:
            worker = self._idle.pop()
            if worker.is_alive():
                return worker
            worker.close()
        return None


class _Worker:
    """A _Worker is the server's hold on one process: a channel for jobs, and a pipe whose closing kills it."""

    def __init__(self, module: str) -> None:
        self._channel, their_channel = socket.socketpair()
        self._answers = self._channel.makefile("rb")
        with their_channel:
            their_lifeline, our_lifeline = os.pipe()
            self._lifeline = os.fdopen(our_lifeline, "wb")
            try:
                fork_server.fork(module, their_channel.fileno(), their_lifeline)
            finally:
                os.close(their_lifeline)

    def ask(self, job: WorkerJob, file: IO[bytes] | None) -> WorkerAnswer:
        """Send a job, and block without the GIL until the worker answers or is killed."""
        descriptors = [file.fileno()] if file else []
        socket.send_fds(self._channel, [b"."], descriptors)
        for part in messages.encode(job):
            self._channel.sendall(part)
        ending = self._answers.read(1)
        if not ending:
            raise EOFError
        if ending[0] == Ending.OUT_OF_TIME:
            raise _over_budget(f"{job.cpu_seconds:.3g} s of CPU time")
        if ending[0] == Ending.OUT_OF_MEMORY:
            raise _over_budget(f"{job.memory_bytes // MIB:,} MiB of memory")
        return cast(WorkerAnswer, messages.read(self._answers))

    def is_alive(self) -> bool:
        """Say whether an idle worker is still there, in which case its channel is open and has nothing to read."""
        try:
            self._channel.recv(1, socket.MSG_DONTWAIT)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def kill(self) -> None:
        self._lifeline.close()
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._lifeline.close()
        self._answers.close()
        self._channel.close()


def _over_budget(budget: str) -> OverBudget:
    return OverBudget(f"the app is too costly to process: it went past its budget of {budget}")


def _module_of(work: Callable[..., object]) -> str:
    while isinstance(work, partial):
        work = work.func
    return work.__module__
