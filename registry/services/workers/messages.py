"""What a server process, its fork server and its workers send each other.

A message is a count of parts, the size of each, and the parts. The first is a pickle. The others are the large byte
strings that it refers to, since pickle would copy them while it holds the GIL.
"""

import io
import pickle
import signal
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

FORK_REQUEST_BYTES = 256  # a module's name, padded
_LARGE_BYTES = 64 * 1024
_NUMBER_BYTES = 8


class WorkerJob(NamedTuple):
    work: Callable[[bytes], Any]
    raw: bytes  # empty if it comes as an open file
    cpu_seconds: float
    memory_bytes: int


class Ending(IntEnum):
    """An Ending is the first byte of a worker's answer."""

    ANSWERED = 0
    OUT_OF_MEMORY = 1
    OUT_OF_TIME = signal.SIGPROF  # the signal itself writes its number


class WorkerAnswer(NamedTuple):
    result: Any
    error: Exception | None
    is_last: bool = False  # the worker ends after this


class _Pickler(pickle.Pickler):
    large_parts: list[bytes]

    def persistent_id(self, item: Any) -> int | None:
        if type(item) is not bytes or len(item) < _LARGE_BYTES:
            return None
        self.large_parts.append(item)
        return len(self.large_parts) - 1


class _Unpickler(pickle.Unpickler):
    large_parts: list[bytes]

    def persistent_load(self, index: int) -> bytes:
        return self.large_parts[index]


def encode(message: WorkerJob | WorkerAnswer) -> list[bytes]:
    """Return the byte strings that are to be sent, one after another."""
    buffer = io.BytesIO()
    pickler = _Pickler(buffer, pickle.HIGHEST_PROTOCOL)
    pickler.large_parts = []
    pickler.dump(message)
    pickled = buffer.getvalue()

    parts = [pickled, *pickler.large_parts]
    header = len(parts).to_bytes(_NUMBER_BYTES)
    for part in parts:
        header += len(part).to_bytes(_NUMBER_BYTES)
    return [header + pickled, *pickler.large_parts]


def read(stream: io.BufferedIOBase) -> Any:
    """Read one message, or raise `EOFError` if the stream ends first."""
    count = _read_number(stream)
    sizes = [_read_number(stream) for _ in range(count)]
    pickled, *large_parts = [_read_exactly(stream, size) for size in sizes]
    unpickler = _Unpickler(io.BytesIO(pickled))
    unpickler.large_parts = large_parts
    return unpickler.load()


def _read_number(stream: io.BufferedIOBase) -> int:
    return int.from_bytes(_read_exactly(stream, _NUMBER_BYTES))


def _read_exactly(stream: io.BufferedIOBase, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data
