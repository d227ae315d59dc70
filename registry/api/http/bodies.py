"""This module reads request bodies within limits of size, time and number."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import IO, Any

from litestar import Request

from ...bundle.errors import AppError, InvalidApp, TooLarge
from ...bundle.limits import MAX_BUNDLE_BYTES
from ...bundle.sizes import in_mib
from ...services.context import Registry
from ...services.workers.pool import Source
from ...services.workers.shares import Shares
from ...storage.errors import Unavailable

AnyRequest = Request[Any, Any, Any]

SMALL_VALUES = 1_000  # a small body is parsed on the event loop
_SMALL_BYTES = 256 * 1024
_SMALL_SECONDS = 10
_STALL_SECONDS = 20
_UPLOADS_AT_ONCE = 128  # each holds at most _SMALL_BYTES of memory, and the rest on disk
_UPLOADS_OF_AN_ADDRESS = 32
_TURNS = 8  # to be checked and stored, which takes a bundle's size in memory
_TURNS_OF_AN_ADDRESS = 2


class TooSlow(AppError):
    """TooSlow means that a request's body did not arrive in time."""


def is_small(request: AnyRequest) -> bool:
    return request.content_length is not None and request.content_length <= _SMALL_BYTES


async def small(request: AnyRequest, registry: Registry) -> bytes:
    """Read a body that is small enough to be parsed on the event loop."""
    seconds = min(_SMALL_SECONDS, registry.settings.upload_seconds)
    return b"".join([chunk async for chunk in _chunks(request, _SMALL_BYTES, "256 KiB", seconds)])


class Uploads:
    """Uploads are the large bodies that a server process has in hand. No address can take all the room."""

    def __init__(self) -> None:
        self._count = 0
        self._places_by_address = Shares(_UPLOADS_OF_AN_ADDRESS)
        self._turns = asyncio.Semaphore(_TURNS)
        self._turns_by_address = Shares(_TURNS_OF_AN_ADDRESS)

    @asynccontextmanager
    async def receive(
        self, request: AnyRequest, address: str, seconds: float, limit: int = MAX_BUNDLE_BYTES
    ) -> AsyncIterator[Source]:
        """Yield a body. It waits on disk until it is whole and has its turn, so a slow sender delays nobody."""
        async with self._place(address, seconds), AsyncExitStack() as held:
            try:
                body = await _spool(_chunks(request, limit, in_mib(limit), seconds), held)
            except OSError as error:
                message = "the registry has no room for uploads just now: try again shortly"
                raise Unavailable(message, f"the temporary folder cannot be written: {error}") from None
            async with while_connected(request):
                await held.enter_async_context(self._turns_by_address.of(address))
                await held.enter_async_context(self._turns)
            yield body

    @asynccontextmanager
    async def _place(self, address: str, seconds: float) -> AsyncIterator[None]:
        busy = Unavailable("the registry is busy with other uploads: try again shortly")
        async with AsyncExitStack() as held:
            try:
                async with asyncio.timeout(seconds):
                    await held.enter_async_context(self._places_by_address.of(address))
            except TimeoutError:
                raise busy from None
            if self._count >= _UPLOADS_AT_ONCE:
                raise busy
            self._count += 1
            try:
                yield
            finally:
                self._count -= 1


@asynccontextmanager
async def while_connected(request: AnyRequest) -> AsyncIterator[None]:
    """Cancel the block if the client leaves. The request's body must have been read."""

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        block.reschedule(0)

    try:
        async with asyncio.timeout(None) as block:
            watching = asyncio.create_task(watch())
            try:
                yield
            finally:
                watching.cancel()
    except TimeoutError:
        if block.expired():
            raise InvalidApp("the client left before the reply") from None
        raise


async def _spool(chunks: AsyncIterator[bytes], held: AsyncExitStack) -> Source:
    """Return a small body as bytes, and a large one as a temporary file that lasts as long as `held`."""
    start = bytearray()
    async for chunk in chunks:
        start += chunk
        if len(start) > _SMALL_BYTES:
            break
    else:
        return bytes(start)
    file = tempfile.TemporaryFile()  # noqa: SIM115
    held.callback(_discard, file)
    file.write(start)
    start.clear()
    async for chunk in chunks:
        file.write(chunk)
    file.flush()
    return file


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing tries again to write what found no room
        file.close()


async def _chunks(request: AnyRequest, limit: int, limit_in_words: str, seconds: float) -> AsyncIterator[bytes]:
    too_large = f"the request body is larger than {limit_in_words}"
    if (request.content_length or 0) > limit:
        raise TooLarge(too_large)
    clock = asyncio.get_running_loop().time
    deadline = clock() + seconds
    size = 0
    more = True
    while more:
        try:
            async with asyncio.timeout_at(min(deadline, clock() + _STALL_SECONDS)):
                event = await request.receive()
        except TimeoutError:
            raise TooSlow("the request body did not arrive in time") from None
        if event["type"] != "http.request":
            raise InvalidApp("the request body was cut off")
        size += len(event["body"])
        if size > limit:
            raise TooLarge(too_large)
        more = event.get("more_body", False)
        yield event["body"]
