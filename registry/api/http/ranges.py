"""This module sends part of a blob, without which a browser cannot seek, and Safari plays nothing."""

import re
from typing import Any

from litestar import Response
from litestar.response import Stream

from ...services.catalogue.details import StoredBlob
from . import responses
from .requests import Request

_ONE_RANGE = re.compile(r"bytes=(\d{1,18})-(\d{0,18})|bytes=-(\d{1,18})", re.ASCII)


async def blob(request: Request, stored: StoredBlob, media_type: str, cache_control: str) -> Response[Any]:
    """Send the range that was asked for. Whatever is not one well-formed range gets the whole, as HTTP allows."""
    wanted = _requested_range(request, stored)
    if wanted is None:
        reply = await responses.blob(request, stored, media_type, cache_control)
        reply.headers["accept-ranges"] = "bytes"
        return reply
    if not wanted:
        refusal = {"error": f"the file has only {stored.size:,} bytes"}
        return Response(
            refusal, status_code=416, headers={"content-range": f"bytes */{stored.size}"}, media_type="application/json"
        )
    headers = responses.validators(stored.digest, cache_control) | {
        "content-type": media_type,  # or Litestar would send the one that the route declares
        "accept-ranges": "bytes",
        "content-range": f"bytes {wanted[0]}-{wanted[-1]}/{stored.size}",
        "content-length": str(len(wanted)),
    }
    return Stream(
        await request.registry.blobs.chunks(stored.digest, wanted),
        status_code=206,
        media_type=media_type,
        headers=headers,
    )


def _requested_range(request: Request, stored: StoredBlob) -> range | None:
    """Return the bytes to send, which are none if they lie past the end, or None for the whole blob."""
    match = _ONE_RANGE.fullmatch(responses.header(request, b"range"))
    is_same_blob = responses.header(request, b"if-range") in ("", f'"{stored.digest}"')
    if not match or not is_same_blob or "head" in request.scope:
        return None
    first, last, tail = match.groups()
    if tail:
        return range(max(stored.size - int(tail), 0), stored.size)
    if not last:
        return range(int(first), stored.size)
    if int(last) < int(first):
        return None
    return range(int(first), min(int(last) + 1, stored.size))
