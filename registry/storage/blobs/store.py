"""Immutable bytes, keyed by their SHA-256."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Protocol, TypeVar

from ...bundle.errors import AppError
from ..errors import Unavailable

_T = TypeVar("_T")
_CHUNK = 256 * 1024


class MissingBlob(AppError):
    pass


class Stream(Protocol):
    def read(self, size: int = ..., /) -> bytes: ...
    def close(self) -> None: ...


class Store(Protocol):
    """A blocking store. It raises `MissingBlob`, or one of its `failures`."""

    failures: tuple[type[Exception], ...]

    def put(self, digest: str, data: bytes) -> None: ...
    def open(self, digest: str) -> Stream: ...
    def delete(self, digest: str) -> None: ...
    def digests(self, prefix: str) -> Iterator[str]: ...
    def check(self) -> None: ...


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Blobs:
    """A store off the event loop, on threads of its own so that a hung store holds up nothing else."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._threads = ThreadPoolExecutor(32, thread_name_prefix="blobs")

    async def put(self, digest: str, data: bytes) -> None:
        await self._call(lambda: self._store.put(digest, data))

    async def get(self, digest: str) -> bytes:
        def read() -> bytes:
            with closing(self._store.open(digest)) as stream:
                return stream.read()

        return await self._call(read)

    async def chunks(self, digest: str) -> AsyncIterator[bytes]:
        """Opens the blob before it returns, so that a failure can still become a status code."""
        stream = await self._call(lambda: self._store.open(digest))

        async def read() -> AsyncIterator[bytes]:
            with closing(stream):
                while chunk := await self._call(lambda: stream.read(_CHUNK)):
                    yield chunk

        return read()

    async def delete(self, digest: str) -> None:
        await self._call(lambda: self._store.delete(digest))

    async def digests(self, prefix: str) -> list[str]:
        """Those that start with two given hex digits."""
        return await self._call(lambda: list(self._store.digests(prefix)))

    async def check(self) -> None:
        await self._call(self._store.check)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _call(self, work: Callable[[], _T]) -> _T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except self._store.failures as error:
            message = "the registry's file storage is unavailable: try again shortly"
            raise Unavailable(message, str(error)) from error
