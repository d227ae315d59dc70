"""A worker's own side. The kernel enforces its limits, since work inside a C library lets no Python code run."""

import fcntl
import gc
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
from .messages import Ending, WorkerAnswer, WorkerJob

_MAX_GROWTH = 128 * MIB  # a worker that keeps more than this after a job makes way for a fresh one


def serve(channel: socket.socket, lifeline: int) -> None:
    """Do the jobs that come over the channel, one after another."""
    _die_with(lifeline)
    os.nice(5)
    gc.set_threshold(20_000)  # parsed JSON is many containers and no cycles
    warnings.simplefilter("ignore")  # one picture can make Pillow write thousands into the log
    with suppress(OSError):  # if the machine runs out of memory, a worker is the process to lose
        Path("/proc/self/oom_score_adj").write_text("1000")
    signal.signal(signal.SIGPROF, lambda *_: os._exit(1))
    stream = channel.makefile("rb")
    size_at_birth = _address_space_size()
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
    already_closed, _, _ = select.select([lifeline], [], [], 0)
    if already_closed:
        os._exit(1)


def _do_job(channel: socket.socket, stream: io.BufferedIOBase, size_at_birth: int) -> bool:
    """Wait for a job and answer it. Return whether to wait for another."""
    first_byte, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
    if not first_byte:
        return False
    job: WorkerJob = messages.read(stream)
    try:
        with _budget(job, channel):
            answer = _attempt(job, descriptors)
            is_last = _address_space_size() > size_at_birth + _MAX_GROWTH
            first_part, *large_parts = messages.encode(answer._replace(is_last=is_last))
    except MemoryError:
        channel.sendall(bytes([Ending.OUT_OF_MEMORY]))
        return False
    channel.sendall(bytes([Ending.ANSWERED]) + first_part)
    for part in large_parts:
        channel.sendall(part)
    return not is_last


def _attempt(job: WorkerJob, descriptors: list[int]) -> WorkerAnswer:
    try:
        raw = _read_file(descriptors[0]) if descriptors else job.raw
        return WorkerAnswer(job.work(raw), error=None)
    except MemoryError:
        raise
    except AppError as error:
        traceback.clear_frames(error.__traceback__)
        return WorkerAnswer(None, error)
    except Exception:  # as text, since a traceback does not pickle
        return WorkerAnswer(None, RuntimeError(f"a helper failed:\n{traceback.format_exc()}"))


def _read_file(descriptor: int) -> bytes:
    with open(descriptor, "rb") as file:
        file.seek(0)
        return file.read()


@contextmanager
def _budget(job: WorkerJob, channel: socket.socket) -> Iterator[None]:
    """Limit memory and CPU time. When the time is up, the signal writes `Ending.OUT_OF_TIME` into the channel."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_AS)
    size = _address_space_size()
    if size:
        job_limit = size + job.memory_bytes
        if soft_limit != resource.RLIM_INFINITY:
            job_limit = min(job_limit, soft_limit)
        resource.setrlimit(resource.RLIMIT_AS, (job_limit, hard_limit))
    channel.setblocking(False)
    signal.set_wakeup_fd(channel.fileno())
    signal.setitimer(signal.ITIMER_PROF, job.cpu_seconds)
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (soft_limit, hard_limit))
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.set_wakeup_fd(-1)
        channel.setblocking(True)


def _address_space_size() -> int:
    """Return the size of this process, or 0 where the system neither tells nor limits it."""
    if sys.platform != "linux":
        return 0
    pages = int(Path("/proc/self/statm").read_bytes().split()[0])
    return pages * resource.getpagesize()
