"""Blobs are immutable bytes, named by their SHA-256. The services reach any kind of store through `Blobs`."""

import asyncio
import hashlib
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from typing import Protocol, TypeVar

from ...bundle.errors import AppError
from ..errors import Unavailable

_T = TypeVar("_T")
_CHUNK = 256 * 1024
# A store's own timeouts end a silence. These also end a reply that trickles, and a wait for a thread.
_CALL_SECONDS = 15
_TRANSFER_SECONDS = 60
_LISTING_SECONDS = 600
_UNAVAILABLE = "the registry's file storage is unavailable: try again shortly"
# These two records are the only files in a store that are not blobs.
OWNER_FILE = "owner.json"
ERASURES_FILE = "erasures.json"


class MissingBlob(AppError):
    """The store answers, and does not have the blob."""


class Stream(Protocol):
    def read(self, size: int = ..., /) -> bytes: ...
    def close(self) -> None: ...


class Store(Protocol):
    """A Store keeps blobs somewhere. Its methods block, and raise `MissingBlob`, or one of its `failures`."""

    failures: tuple[type[Exception], ...]
    timeouts: tuple[type[Exception], ...]  # those of the failures that took long

    def put(self, digest: str, data: bytes) -> None: ...
    def open(self, digest: str, start: int = 0) -> Stream: ...
    def delete(self, digest: str) -> None: ...
    def digests(self, prefix: str) -> Iterator[str]: ...
    def check(self) -> None: ...
    def delete_drafts(self) -> None: ...
    def read_record(self, name: str) -> bytes | None: ...
    def write_record(self, name: str, data: bytes) -> None: ...


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Blobs:
    """Blobs calls a store on threads of its own, so that a store that hangs holds up nothing else."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._threads = ThreadPoolExecutor(32, thread_name_prefix="blobs")
        self._hanging = False
        self._probing = threading.Lock()

    async def put(self, digest: str, data: bytes) -> None:
        await self._call(lambda: self._store.put(digest, data), _TRANSFER_SECONDS)

    async def get(self, digest: str, most: int | None = None) -> bytes:
        """Return the whole blob, or only its first `most` bytes."""

        def read() -> bytes:
            with closing(self._store.open(digest)) as stream:
                if most is None:
                    return stream.read()
                return stream.read(most)

        return await self._call(read, _TRANSFER_SECONDS)

    async def chunks(self, digest: str, part: range = range(sys.maxsize)) -> AsyncIterator[bytes]:
        """Stream a blob, or a part of it. It is opened at once, so that a failure can still become a status code."""
        stream = await self._call(lambda: self._store.open(digest, part.start))

        async def read() -> AsyncIterator[bytes]:
            try:
                remaining = len(part)
                while remaining:
                    chunk = await self._call(partial(stream.read, min(remaining, _CHUNK)))
                    if not chunk:
                        break
                    remaining -= len(chunk)
                    yield chunk
            finally:
                with suppress(RuntimeError):  # the threads are gone, as the process ends
                    self._threads.submit(stream.close)  # closing waits for a read that hangs

        return read()

    async def delete(self, digest: str) -> None:
        await self._call(lambda: self._store.delete(digest))

    async def digests(self, prefix: str = "", most: int | None = None) -> list[str]:
        """List the stored digests in order: all, or those that start with two given hex digits."""
        return await self._call(lambda: list(islice(self._store.digests(prefix), most)), _LISTING_SECONDS)

    async def delete_drafts(self) -> None:
        """Delete what is left of blobs whose writers were killed. A write that is under way is not disturbed."""
        await self._call(self._store.delete_drafts, _LISTING_SECONDS)

    async def read_record(self, name: str) -> bytes | None:
        return await self._call(lambda: self._store.read_record(name))

    async def write_record(self, name: str, data: bytes) -> None:
        await self._call(lambda: self._store.write_record(name, data))

    async def check(self) -> None:
        await self._call(self._store.check)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _call(self, work: Callable[[], _T], seconds: float | None = None) -> _T:
        """Run a call to the store on a thread, and turn its failures into `Unavailable`."""
        timeouts: tuple[type[Exception], ...] = (TimeoutError, *self._store.timeouts)
        try:
            async with asyncio.timeout(seconds or _CALL_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(self._threads, self._attempt, work)
        except timeouts as error:
            self._hanging = True
            raise Unavailable(_UNAVAILABLE, str(error) or "it did not answer in time") from error
        except self._store.failures as error:
            raise Unavailable(_UNAVAILABLE, str(error)) from error

    def _attempt(self, work: Callable[[], _T]) -> _T:
        """While the store hangs, one call at a time finds out if it is back. The others do not queue behind it."""
        if not self._hanging:
            return work()
        if not self._probing.acquire(blocking=False):
            raise Unavailable(_UNAVAILABLE, "it has stopped answering")
        try:
            result = work()
        except MissingBlob:
            self._hanging = False
            raise
        finally:
            self._probing.release()
        self._hanging = False
        return result
