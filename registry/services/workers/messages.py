"""What a server process, its fork server and its helpers send each other."""

import io
import pickle
import signal
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

FORK_REQUEST_BYTES = 256  # a module's name, padded
_LARGE_BYTES = 64 * 1024


class Job(NamedTuple):
    work: Callable[[bytes], Any]
    raw: bytes  # empty if it comes as an open file
    cpu_seconds: float
    memory_bytes: int


class Ending(IntEnum):
    """The first byte of a helper's answer."""

    ANSWERED = 0
    OUT_OF_MEMORY = 1
    OUT_OF_TIME = signal.SIGPROF  # the signal itself writes its number


class Answer(NamedTuple):
    result: Any
    error: Exception | None
    is_last: bool = False


class _Pickler(pickle.Pickler):
    large: list[bytes]

    def persistent_id(self, item: Any) -> int | None:
        if type(item) is not bytes or len(item) < _LARGE_BYTES:
            return None
        self.large.append(item)
        return len(self.large) - 1


class _Unpickler(pickle.Unpickler):
    large: list[bytes]

    def persistent_load(self, index: int) -> bytes:
        return self.large[index]


def encode(value: Job | Answer) -> list[bytes]:
    """A pickle, with large bytes beside it: pickle would copy them while it holds the GIL."""
    pickler = _Pickler(small := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.large = []
    pickler.dump(value)
    sizes = [small.tell(), *map(len, pickler.large)]
    return [b"".join(number.to_bytes(8) for number in (len(sizes), *sizes)) + small.getvalue(), *pickler.large]


def read(stream: io.BufferedIOBase) -> Any:
    sizes = [_number(stream) for _ in range(_number(stream))]
    unpickler = _Unpickler(io.BytesIO(_exactly(stream, sizes[0])))
    unpickler.large = [_exactly(stream, size) for size in sizes[1:]]
    return unpickler.load()


def _number(stream: io.BufferedIOBase) -> int:
    return int.from_bytes(_exactly(stream, 8))


def _exactly(stream: io.BufferedIOBase, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise EOFError
    return data
