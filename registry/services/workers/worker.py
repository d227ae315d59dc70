"""A helper's own side. The kernel enforces its limits, since work inside a C library lets no Python code run."""

import fcntl
import io
import os
import resource
import select
import signal
import socket
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...bundle.errors import AppError
from ...bundle.limits import MIB
from . import messages
from .messages import Answer, Ending, Job

_MOST_GROWTH = 128 * MIB  # a helper that keeps more than this after a job makes way for a fresh one


def serve(channel: socket.socket, lifeline: int) -> None:
    _die_with(lifeline)
    os.nice(5)
    warnings.simplefilter("ignore")  # one picture can make Pillow write thousands into the log
    with suppress(OSError):  # if the machine runs out of memory, a helper is the process to lose
        Path("/proc/self/oom_score_adj").write_text("1000")
    signal.signal(signal.SIGPROF, lambda *_: os._exit(1))
    stream, size_at_birth = channel.makefile("rb"), _size()
    while _do_job(channel, stream, size_at_birth):
        pass


def _die_with(lifeline: int) -> None:
    """Be killed when the pipe's other end closes: because the server wants that, or because it has died."""
    if sys.platform == "linux":
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    else:
        signal.signal(signal.SIGIO, lambda *_: os._exit(1))
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([lifeline], [], [], 0)[0]:
        os._exit(1)


def _do_job(channel: socket.socket, stream: io.BufferedIOBase, size_at_birth: int) -> bool:
    """Says whether to wait for another."""
    mark, files, _, _ = socket.recv_fds(channel, 1, 1)
    if not mark:
        return False
    job: Job = messages.read(stream)
    try:
        with _budget(job, channel):
            answer = _attempt(job, files)
            is_last = _size() > size_at_birth + _MOST_GROWTH
            parts = messages.encode(answer._replace(is_last=is_last))
    except MemoryError:
        channel.sendall(bytes([Ending.OUT_OF_MEMORY]))
        return False
    for part in (bytes([Ending.ANSWERED]) + parts[0], *parts[1:]):
        channel.sendall(part)
    return not is_last


def _attempt(job: Job, files: list[int]) -> Answer:
    try:
        return Answer(job.work(_contents(files[0]) if files else job.raw), None)
    except MemoryError:
        raise
    except AppError as error:
        traceback.clear_frames(error.__traceback__)
        return Answer(None, error)
    except Exception:  # as text, since a traceback does not pickle
        return Answer(None, RuntimeError(f"a helper failed:\n{traceback.format_exc()}"))


def _contents(descriptor: int) -> bytes:
    with open(descriptor, "rb") as file:
        file.seek(0)
        return file.read()


@contextmanager
def _budget(job: Job, channel: socket.socket) -> Iterator[None]:
    before = resource.getrlimit(resource.RLIMIT_AS)
    if size := _size():
        most = size + job.memory_bytes
        most = most if before[0] == resource.RLIM_INFINITY else min(most, before[0])
        resource.setrlimit(resource.RLIMIT_AS, (most, before[1]))
    channel.setblocking(False)
    signal.set_wakeup_fd(channel.fileno())
    signal.setitimer(signal.ITIMER_PROF, job.cpu_seconds)
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.set_wakeup_fd(-1)
        channel.setblocking(True)


def _size() -> int:
    """Of this process's address space; 0 where the system neither tells nor limits it."""
    if sys.platform != "linux":
        return 0
    return int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
