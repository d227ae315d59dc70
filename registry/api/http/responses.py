"""Replies, with ETags and compression."""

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
from .requests import Request

# Browsers ask again, so that a creator sees their own publish; a CDN drops a removed app within minutes.
FRESH = "public, max-age=0, s-maxage=30"
BUNDLE = "public, max-age=0, s-maxage=120"
PICTURE = "public, max-age=60, s-maxage=120"
PRIVATE = "no-store"

_PACKED = (OPAQUE, "image/webp", "image/png", "image/jpeg", "image/gif", "video/", "audio/")
_WORTH_COMPRESSING = 500
_QUICK_TO_COMPRESS = 64 * 1024
_HELD_IN_MEMORY = 1024 * 1024


class _Ready(Response[Any]):
    """Bytes that go out as they are. Litestar's general way of sending them costs a cached page a tenth of its time."""

    def to_asgi_response(self, *_: Any, **__: Any) -> Any:
        return self._send

    async def _send(self, _scope: Any, _receive: Any, send: Callable[[Any], Awaitable[None]]) -> None:
        kind = f"{self.media_type}; charset=utf-8" if str(self.media_type).startswith("text/") else self.media_type
        headers = {**self.headers, "content-type": kind, "content-length": str(len(self.content))}
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": 200, "headers": encoded})
        await send({"type": "http.response.body", "body": self.content})


class Private(_Ready):
    """How a reply goes out when its handler returns a model: as JSON that no cache may keep."""

    def __init__(self, content: BaseModel | Content, **_: Any) -> None:
        ready = content if isinstance(content, Content) else as_json(content)
        super().__init__(ready.body, media_type=JSON, headers={"cache-control": PRIVATE})


async def cacheable(request: Request, content: Content, cache_control: str = FRESH) -> Response[Any]:
    headers = validators(content.etag, cache_control)
    if _is_current(request, content.etag):
        return Response(b"", status_code=304, headers=headers)
    body = content.body
    if len(body) > _WORTH_COMPRESSING and _compresses(request, content.media_type):
        headers["content-encoding"] = "gzip"
        body = content.gzipped if len(body) < _QUICK_TO_COMPRESS else await asyncio.to_thread(lambda: content.gzipped)
    return _Ready(body, media_type=content.media_type, headers=headers)


async def blob(request: Request, stored: StoredBlob, media_type: str, cache_control: str) -> Response[Any]:
    headers, blobs = validators(stored.digest, cache_control), request.registry.blobs
    if _is_current(request, stored.digest):
        return Response(b"", status_code=304, headers=headers)
    if stored.size <= _HELD_IN_MEMORY:
        content = Content(await blobs.get(stored.digest), media_type)
        content.etag = stored.digest
        return await cacheable(request, content, cache_control)
    return await streamed(request, stored, lambda: blobs.chunks(stored.digest), media_type, cache_control)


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
    compress = _compresses(request, media_type)
    headers["content-type"] = media_type  # or Litestar would send the one that the route declares
    headers |= {"content-encoding": "gzip"} if compress else {"content-length": str(stored.size)}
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
    return {"etag": f'"{etag}"', "cache-control": cache_control, "vary": "accept-encoding"}


def _is_current(request: Request, etag: str) -> bool:
    held = header(request, b"if-none-match")
    return held == "*" or f'"{etag}"' in held


def _compresses(request: Request, media_type: str) -> bool:
    return not media_type.startswith(_PACKED) and _accepts_gzip(header(request, b"accept-encoding"))


def header(request: Request, wanted: bytes) -> str:
    for name, value in request.scope["headers"]:
        if name == wanted:
            return value.decode("latin-1")
    return ""


@lru_cache(maxsize=64)
def _accepts_gzip(accepted: str) -> bool:
    offers = (offer.replace(" ", "").partition(";q=") for offer in accepted.lower().split(","))
    return any(name == "gzip" and (not weight or weight.strip("0.")) for name, _, weight in offers)
