"""This module sends replies, with ETags and compression."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import lru_cache
from typing import Any

from litestar import Response
from litestar.response import Stream
from pydantic import BaseModel

from ...services.catalogue.details import StoredBlob
from .content import JSON, OPAQUE, Content, as_json
from .page_cache import Loaded, ignores_counters
from .requests import Request

# Browsers ask again, so that a creator sees their own publish; a CDN drops a removed app within minutes.
FRESH = "public, max-age=0, s-maxage=30"
BUNDLE = "public, max-age=0, s-maxage=120"
PICTURE = "public, max-age=60, s-maxage=120"
PRIVATE = "no-store"

_ALREADY_COMPRESSED = (OPAQUE, "image/webp", "image/png", "image/jpeg", "image/gif", "video/", "audio/")
_WORTH_COMPRESSING = 500
_QUICK_TO_COMPRESS = 64 * 1024
_HELD_IN_MEMORY = 1024 * 1024


class _PlainResponse(Response[Any]):
    """A _PlainResponse sends its bytes as they are. Litestar's way costs a cached page a tenth of its time."""

    def to_asgi_response(self, *_: Any, **__: Any) -> Any:
        return self._send

    async def _send(self, _scope: Any, _receive: Any, send: Callable[[Any], Awaitable[None]]) -> None:
        content_type = self.media_type
        if str(content_type).startswith("text/"):
            content_type = f"{content_type}; charset=utf-8"
        headers = {**self.headers, "content-type": content_type, "content-length": str(len(self.content))}
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": 200, "headers": encoded})
        await send({"type": "http.response.body", "body": self.content})


class Private(_PlainResponse):
    """Private sends the model that a handler returns, as JSON that no cache may keep."""

    def __init__(self, content: BaseModel | Content, **_: Any) -> None:
        ready = content if isinstance(content, Content) else as_json(content)
        super().__init__(ready.body, media_type=JSON, headers={"cache-control": PRIVATE})


async def cacheable(request: Request, content: Content, cache_control: str = FRESH) -> Response[Any]:
    """Send content with an ETag, or 304 if the client has it."""
    headers = validators(content.etag, cache_control)
    if _is_current(request, content.etag):
        return Response(b"", status_code=304, headers=headers)
    body = content.body
    if len(body) > _WORTH_COMPRESSING and _should_compress(request, content.media_type):
        headers["content-encoding"] = "gzip"
        if len(body) < _QUICK_TO_COMPRESS:
            body = content.gzipped
        else:
            body = await asyncio.to_thread(lambda: content.gzipped)
    return _PlainResponse(body, media_type=content.media_type, headers=headers)


async def blob(request: Request, stored: StoredBlob, media_type: str, cache_control: str) -> Response[Any]:
    """Send a stored blob: from memory if it is small, and otherwise as a stream."""
    headers = validators(stored.digest, cache_control)
    blobs = request.registry.blobs
    if _is_current(request, stored.digest):
        return Response(b"", status_code=304, headers=headers)
    if stored.size > _HELD_IN_MEMORY:
        return await streamed(request, stored, lambda: blobs.chunks(stored.digest), media_type, cache_control)

    async def load() -> Loaded:
        content = Content(await blobs.get(stored.digest), media_type)
        content.etag = stored.digest
        return content, ignores_counters

    # Only the bytes are cached. The caller has just asked the database whether they may be sent.
    content = await request.pages.get(("blob", stored.digest, media_type), load)
    return await cacheable(request, content, cache_control)


async def streamed(
    request: Request,
    stored: StoredBlob,
    open_chunks: Callable[[], Awaitable[AsyncIterator[bytes]]],
    media_type: str,
    cache_control: str,
) -> Response[Any]:
    headers = validators(stored.digest, cache_control)
    if _is_current(request, stored.digest):
        return Response(b"", status_code=304, headers=headers)
    compress = _should_compress(request, media_type)
    headers["content-type"] = media_type  # or Litestar would send the one that the route declares
    if compress:
        headers["content-encoding"] = "gzip"
    else:
        headers["content-length"] = str(stored.size)
    if "head" in request.scope:
        return Stream([b""], media_type=media_type, headers=headers)
    chunks = await open_chunks()
    return Stream(_gzip(chunks) if compress else chunks, media_type=media_type, headers=headers)


async def _gzip(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    packer = zlib.compressobj(level=1, wbits=zlib.MAX_WBITS | 16)
    async for chunk in chunks:
        yield await asyncio.to_thread(packer.compress, chunk)
    yield packer.flush()


def validators(etag: str, cache_control: str) -> dict[str, str]:
    """Return the headers by which a cache keeps a reply and checks it later."""
    return {"etag": f'"{etag}"', "cache-control": cache_control, "vary": "accept-encoding"}


def _is_current(request: Request, etag: str) -> bool:
    held = header(request, b"if-none-match")
    return held == "*" or f'"{etag}"' in held


def _should_compress(request: Request, media_type: str) -> bool:
    return not media_type.startswith(_ALREADY_COMPRESSED) and _accepts_gzip(header(request, b"accept-encoding"))


def header(request: Request, wanted: bytes) -> str:
    """Return one header of a request, without the cost of parsing them all."""
    for name, value in request.scope["headers"]:
        if name == wanted:
            return value.decode("latin-1")
    return ""


@lru_cache(maxsize=64)
def _accepts_gzip(accept_encoding: str) -> bool:
    for offer in accept_encoding.lower().replace(" ", "").split(","):
        name, _, weight = offer.partition(";q=")
        is_refused = weight != "" and weight.strip("0.") == ""
        if name == "gzip" and not is_refused:
            return True
    return False
