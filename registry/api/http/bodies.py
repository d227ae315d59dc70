"""Reads request bodies within limits of size, time and number."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import Any

from litestar import Request

from ...bundle.errors import AppError, InvalidApp, TooLarge
from ...bundle.limits import MAX_BUNDLE_BYTES
from ...services.context import Registry
from ...storage.errors import Unavailable

AnyRequest = Request[Any, Any, Any]

_SMALL_BYTES = 256 * 1024
_SMALL_SECONDS = 10
_STALL_SECONDS = 20
_UPLOADS_AT_ONCE = 128  # each holds at most _SMALL_BYTES of memory, and the rest on disk


class TooSlow(AppError):
    pass


async def small(request: AnyRequest, registry: Registry) -> bytes:
    seconds = min(_SMALL_SECONDS, registry.settings.upload_seconds)
    return b"".join([chunk async for chunk in _chunks(request, _SMALL_BYTES, "256 KiB", seconds)])


@asynccontextmanager
async def upload(request: AnyRequest, registry: Registry) -> AsyncIterator[bytes]:
    """A publish's body. It waits on disk until it is whole and has its turn, so a slow sender holds nothing up."""
    state = request.app.state
    if state.uploads >= _UPLOADS_AT_ONCE:
        raise Unavailable("the registry is busy with other uploads: try again shortly")
    state.uploads += 1
    try:
        with SpooledTemporaryFile(_SMALL_BYTES) as spool:
            async for chunk in _chunks(request, MAX_BUNDLE_BYTES, "16 MiB", registry.settings.upload_seconds):
                spool.write(chunk)
            async with registry.publishing:
                spool.seek(0)
                yield await asyncio.to_thread(spool.read)
    finally:
        state.uploads -= 1


async def _chunks(request: AnyRequest, limit: int, limit_in_words: str, seconds: float) -> AsyncIterator[bytes]:
    too_large = f"the request body is larger than {limit_in_words}"
    if (request.content_length or 0) > limit:
        raise TooLarge(too_large)
    clock = asyncio.get_running_loop().time
    deadline, size, more = clock() + seconds, 0, True
    while more:
        try:
            async with asyncio.timeout_at(min(deadline, clock() + _STALL_SECONDS)):
                event = await request.receive()
        except TimeoutError:
            raise TooSlow("the request body did not arrive in time") from None
        if event["type"] != "http.request":
            raise InvalidApp("the request body was cut off")
        if (size := size + len(event["body"])) > limit:
            raise TooLarge(too_large)
        more = event.get("more_body", False)
        yield event["body"]
