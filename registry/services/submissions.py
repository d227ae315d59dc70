"""All the checking that a publish needs before the database is asked anything."""

import asyncio
from dataclasses import dataclass

from anyio import to_process

from ..bundle.request import Extras, parse_request
from ..bundle.thumbnail import make_thumbnail
from ..storage.blobs import digest_of
from .releases import Blob, Release, blob_of, release_of

_LIGHT_BYTES = 128 * 1024


@dataclass(frozen=True)
class Submission:
    key_hash: str
    extras: Extras
    release: Release
    thumbnail: Blob | None
    warnings: list[str]


async def check(body: bytes) -> Submission:
    # Parsing and scanning hold the GIL, so on a thread a large body would stall every other request.
    if len(body) > _LIGHT_BYTES or b"thumbnail_b64" in body:
        return await to_process.run_sync(_check, body)
    return await asyncio.to_thread(_check, body)


def _check(body: bytes) -> Submission:
    request = parse_request(body)
    thumbnail = None if request.thumbnail is None else blob_of(make_thumbnail(request.thumbnail))
    key_hash = digest_of(request.creator_key.encode())
    return Submission(key_hash, request.extras, release_of(request.bundle), thumbnail, request.warnings)
