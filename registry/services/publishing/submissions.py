"""All the checking that a publish needs before the database is asked anything."""

from dataclasses import dataclass

from ...bundle.request import Extras, parse_request
from ...bundle.thumbnail import make_thumbnail
from ..accounts.owners import hash_of
from ..context import Registry
from ..helpers.pool import Source
from .releases import Blob, Release, blob_of, release_of


@dataclass(frozen=True)
class Submission:
    key_hash: str
    extras: Extras
    release: Release
    thumbnail: Blob | None
    warnings: list[str]


async def check(registry: Registry, body: Source, sender: str = "") -> Submission:
    return await registry.offload(_check, body, sender)


def _check(body: bytes) -> Submission:
    request = parse_request(body)
    thumbnail = None if request.thumbnail is None else blob_of(make_thumbnail(request.thumbnail))
    key_hash = hash_of(request.creator_key)
    return Submission(key_hash, request.extras, release_of(request.app), thumbnail, request.warnings)
