"""The server's side: hands jobs to helpers, in fair turns, and kills a helper whose job is no longer wanted."""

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
from .messages import Answer, Ending, Job
from .shares import Shares

_T = TypeVar("_T")

Source = bytes | IO[bytes]  # a helper reads a file itself

# The registry's own jobs count as one sender. So with those and one address at work, a helper is still free.
HELPERS = 3
_BYTES_FOR_EACH_FURTHER_BUDGET = 2 * MIB
_CLOCK_SECONDS_PER_CPU_SECOND = 10
_SECONDS_TO_START = 30


class OverBudget(InvalidApp):
    """Something took more CPU time or memory than any honest input needs."""


class Helpers:
    """None is started before it is needed."""

    def __init__(self, cpu_seconds: float, memory_mb: int) -> None:
        self.cpu_seconds, self.memory_mb = cpu_seconds, memory_mb
        self._shares, self._places = Shares(1), asyncio.Semaphore(HELPERS)
        self._idle: list[_Helper] = []
        self._threads = ThreadPoolExecutor(HELPERS, thread_name_prefix="helpers")

    async def run(self, work: Callable[[bytes], _T], source: Source, sender: str = "") -> _T:
        raw, file = (source, None) if isinstance(source, bytes) else (b"", source)
        size = os.fstat(file.fileno()).st_size if file else len(raw)
        job = Job(work, raw, self.cpu_seconds * (1 + size / _BYTES_FOR_EACH_FURTHER_BUDGET), self.memory_mb * MIB)
        async with self._shares.of(sender), self._places:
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

    async def _ask(self, job: Job, file: IO[bytes] | None) -> Answer:
        helper = self._idle_helper() or _Helper(_module_of(job.work))
        exchange = self._threads.submit(helper.ask, job, file)
        answer = None
        try:
            async with asyncio.timeout(_SECONDS_TO_START + _CLOCK_SECONDS_PER_CPU_SECOND * job.cpu_seconds):
                answer = await asyncio.wrap_future(exchange)
            return answer
        finally:
            if answer and not answer.is_last:
                self._idle.append(helper)
            else:
                helper.kill()
                exchange.add_done_callback(lambda _: helper.close())

    def _idle_helper(self) -> "_Helper | None":
        while self._idle:
            if (helper := self._idle.pop()).is_alive():
                return helper
            helper.close()
        return None


class _Helper:
    def __init__(self, module: str) -> None:
        self._channel, theirs = socket.socketpair()
        self._answers = self._channel.makefile("rb")
        with theirs:
            watched, held = os.pipe()
            self._lifeline = os.fdopen(held, "wb")
            with os.fdopen(watched, "rb"):
                fork_server.fork(module, theirs.fileno(), watched)

    def ask(self, job: Job, file: IO[bytes] | None) -> Answer:
        """It blocks, without the GIL, until the helper answers or is killed."""
        socket.send_fds(self._channel, [b"."], [file.fileno()] if file else [])
        for part in messages.encode(job):
            self._channel.sendall(part)
        if not (ending := self._answers.read(1)):
            raise EOFError
        if ending[0] == Ending.OUT_OF_TIME:
            raise _over_budget(f"{job.cpu_seconds:.3g} s of CPU time")
        if ending[0] == Ending.OUT_OF_MEMORY:
            raise _over_budget(f"{job.memory_bytes // MIB:,} MiB of memory")
        return cast(Answer, messages.read(self._answers))

    def is_alive(self) -> bool:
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
        for end in (self._lifeline, self._answers, self._channel):
            end.close()


def _over_budget(budget: str) -> OverBudget:
    return OverBudget(f"the app is too costly to process: it went past its budget of {budget}")


def _module_of(work: Callable[..., object]) -> str:
    return _module_of(work.func) if isinstance(work, partial) else work.__module__
