"""All the checking that a publish needs before the database is asked anything."""

from dataclasses import dataclass

from ...bundle.request import Extras, parse_request
from ...bundle.thumbnail import make_thumbnail
from ...storage.blobs.store import digest_of
from .. import offload
from .releases import Blob, Release, blob_of, release_of


@dataclass(frozen=True)
class Submission:
    key_hash: str
    extras: Extras
    release: Release
    thumbnail: Blob | None
    warnings: list[str]


async def check(body: bytes) -> Submission:
    return await offload.run(len(body) > offload.LIGHT_BYTES or b"thumbnail_b64" in body, _check, body)


def _check(body: bytes) -> Submission:
    request = parse_request(body)
    thumbnail = None if request.thumbnail is None else blob_of(make_thumbnail(request.thumbnail))
    key_hash = digest_of(request.creator_key.encode())
    return Submission(key_hash, request.extras, release_of(request.app), thumbnail, request.warnings)
