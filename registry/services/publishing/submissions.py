"""Checks a publish request in a worker, before the database is asked anything."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from ...bundle.errors import InvalidApp
from ...protocol.exact_version import parse_exact
from ...protocol.publish_request import ListingChanges, parse_request
from ...storage.tokens import Token
from ..accounts.owners import hash_of
from ..attachments.blobs import Blob
from ..attachments.thumbnails import copied_thumbnail, thumbnail_of
from ..context import Registry
from ..search.language import app_terms
from ..workers.pool import Source
from .releases import Release, release_of


@dataclass(frozen=True)
class Sender:
    """A Sender is where a publish came from. The registry's own have no address."""

    address: str = ""
    unlimited: bool = False  # its access token lifts the rate limits


@dataclass(frozen=True)
class Submission:
    """A Submission is a checked publish request, ready to be stored."""

    key_hash: str
    listing: ListingChanges
    release: Release
    thumbnail: Blob | None
    warnings: list[str]
    omitted: frozenset[str] = frozenset()  # the parts of the bundle that an update is to keep
    lists_again: bool = True  # if the app is unpublished
    thumbnail_chosen: bool = False  # its creator asked for it, and it did not just come with the files
    sender: Sender = Sender()

    @property
    def blobs(self) -> list[Blob]:
        if self.thumbnail is None:
            return [self.release.blob]
        return [self.release.blob, self.thumbnail]

    def sent_by(self, address: str, token: Token | None = None) -> "Submission":
        return replace(self, sender=Sender(address, unlimited=bool(token and token.unlimited)))

    def following(self, version: int) -> "Submission":
        """Return a submission that is refused unless the app's latest version is this one, or 0 for a new app."""
        return replace(self, listing=replace(self.listing, after_version=version))


class UploadedFile(NamedTuple):
    """An UploadedFile is a file from a browser's form."""

    name: str
    data: bytes


@dataclass(frozen=True)
class PackedFiles:
    """PackedFiles are what a worker has made of a browser's files."""

    submission: Submission
    outputs: list[str]  # the names of those files that are pictures or recordings
    same_content_as: str | None  # the digest of the app's latest bundle, if the new one would change nothing in it


class WorkflowAlone(InvalidApp):
    """The files hold a saved workflow and no prompt. Only ComfyUI's node definitions can make one of the other."""


async def check(registry: Registry, body: Source, sender: str = "", token: Token | None = None) -> Submission:
    """Have a worker check the body of a publish request."""
    submission = await registry.offload(_check, body, sender)
    return submission.sent_by(sender, token)


def _check(body: bytes) -> Submission:
    request = parse_request(body)
    app_terms.check_tasks(request.listing.tasks or [])
    thumbnail = None
    if request.thumbnail is not None:
        thumbnail = thumbnail_of(request.thumbnail)
    return Submission(
        key_hash=hash_of(request.creator_key),
        listing=request.listing,
        release=release_of(request.app),
        thumbnail=thumbnail,
        warnings=request.warnings,
        omitted=request.omitted,
    )


async def check_exact(registry: Registry, key: str, app_id: str, version: int, body: Source, sender: str) -> Submission:
    """Have a worker check a version that is promoted from another registry, and so must keep its bytes."""
    submission = await registry.offload(partial(_check_exact, key, app_id, version), body, sender)
    return submission.sent_by(sender)


def _check_exact(key: str, app_id: str, version: int, body: bytes) -> Submission:
    request, bundle = parse_exact(body, key, app_id, version)
    release = release_of(request.app, bundle)
    listing = request.listing
    app_terms.check_tasks(listing.tasks or [])
    derived = release.contents.derived
    if derived and listing.tasks == derived.tasks:
        listing = replace(listing, tasks=[])  # the other registry found them too, so they go on following the app
    thumbnail = None
    if request.thumbnail is not None:
        thumbnail = copied_thumbnail(request.thumbnail)
    return Submission(hash_of(key), listing, release, thumbnail, request.warnings)
