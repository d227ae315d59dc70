"""Turns a checked app into what is stored for one version, and writes its rows."""

from dataclasses import dataclass

from ...bundle.credit import Credit
from ...bundle.dependencies.deps import Sample
from ...bundle.model import CheckedApp
from ...bundle.validate import encode_bundle
from ...protocol.replies import Version
from ...storage import apps, blob_uses, claims, samples, versions
from ...storage.changes import FeedEntry
from ...storage.database.connections import Connection
from ...storage.examples import BlobRef
from ..attachments import thumbnails
from ..attachments.blobs import Blob, blob_of
from ..catalogue.derived import derive
from ..moderation import blocklist
from .source_claims import claims_of


@dataclass(frozen=True)
class Release:
    """A Release is a bundle and all that a worker has read from it. It has no version number yet."""

    app_id: str
    blob: Blob
    needs: blocklist.NodeNames
    contents: versions.Contents
    claims: list[claims.Claim]
    samples: list[Sample]
    based_on: Credit | None

    def as_version(self, number: int, created_at: int, changelog: str = "") -> Version:
        return Version(
            version=number, sha256=self.blob.digest, size=self.blob.size, changelog=changelog, created_at=created_at
        )


def release_of(app: CheckedApp, raw: bytes | None = None) -> Release:
    """Make the release of an app. Give `raw` for a copy, which must keep the bytes that it came with."""
    raw = raw or encode_bundle(app)
    manifest = app.manifest
    derived = derive(app, raw)
    contents = versions.Contents(
        name=manifest.name,
        description=manifest.description,
        hide_workflow=manifest.hide_workflow,
        hosted_only=bool(manifest.hosted_only),
        derived=derived,
    )
    return Release(
        app_id=manifest.id,
        blob=blob_of(raw, alias=derived.content_digest),
        needs=blocklist.node_names(app.needs),
        contents=contents,
        claims=claims_of(app),
        samples=app.deps.samples,
        based_on=manifest.based_on,
    )


async def save_app(
    transaction: Connection, existing: apps.AppRow | None, app_id: str, columns: apps.Columns, thumbnail: Blob | None
) -> int:
    """Create or change the app, and return its number. With no thumbnail, the one that it has stays."""
    number = await apps.save(transaction, existing, app_id, columns)
    if thumbnail:
        await thumbnails.set_thumbnail(transaction, number, BlobRef(thumbnail.digest, thumbnail.size))
    return number


async def add_version(transaction: Connection, app: int, release: Release, version: Version) -> list[FeedEntry]:
    """Write a version's rows, and return its entries for the change feed.

    A version that hides the workflow withdraws the earlier ones that show it.
    """
    await versions.add(transaction, app, version, release.contents)
    await blob_uses.add(transaction, app, "bundle", version.version, version.sha256, version.size)
    await claims.add(transaction, app, version.version, release.claims)
    await samples.add(transaction, app, version.version, release.samples)
    feed_entries = [FeedEntry(app, "publish", version.version)]
    if release.contents.hide_workflow:
        for withdrawn in await versions.withdraw_open(transaction, app, version.version):
            feed_entries.append(FeedEntry(app, "withdraw", withdrawn))
    return feed_entries
