"""From a checked app to what is stored for one version."""

from dataclasses import dataclass

from ...bundle.dependencies.samples import Sample
from ...bundle.model import CheckedApp
from ...bundle.validate import encode_bundle
from ...protocol.replies import Version
from ...storage import apps, blob_uses, claims, samples, versions
from ...storage.blobs.store import digest_of
from ...storage.changes import Change
from ...storage.database import locks
from ...storage.database.connections import Connection
from ...storage.examples import File
from ..catalogue.derived import derive
from ..context import Registry
from ..moderation import blocklist
from .source_claims import claims_of


@dataclass(frozen=True)
class Blob:
    data: bytes
    digest: str


@dataclass(frozen=True)
class Release:
    app_id: str
    blob: Blob
    needs: blocklist.NodeNames
    contents: versions.Contents
    claims: list[claims.Claim]
    samples: list[Sample]

    def as_version(self, number: int, created_at: int, changelog: str = "") -> Version:
        size = len(self.blob.data)
        return Version(version=number, sha256=self.blob.digest, size=size, changelog=changelog, created_at=created_at)


def blob_of(data: bytes) -> Blob:
    return Blob(data, digest_of(data))


def release_of(app: CheckedApp, raw: bytes | None = None) -> Release:
    """`raw` is for a mirror, which must keep the bytes that it was given."""
    manifest, raw = app.manifest, raw or encode_bundle(app)
    contents = versions.Contents(
        name=manifest.name,
        description=manifest.description,
        hide_workflow=manifest.hide_workflow,
        hosted_only=bool(manifest.hosted_only),
        derived=derive(app, raw),
    )
    return Release(
        manifest.id, blob_of(raw), blocklist.node_names(app.needs), contents, claims_of(app), app.deps.samples
    )


async def take_turn(transaction: Connection, app_id: str) -> apps.AppRow | None:
    """The app as it is once no other upload to it is under way. Its owner and moderators can still change it."""
    await locks.take(transaction, locks.APP_UPLOAD, app_id)
    return await apps.find(transaction, app_id)


async def store_blobs(registry: Registry, transaction: Connection, *blobs: Blob | None) -> None:
    """Write blobs that this transaction will refer to. Until it ends, `gc` cannot take them for orphans.

    Call it before locking or changing any row, since the store may hang.
    """
    for blob in filter(None, blobs):
        await locks.take(transaction, locks.BLOB, blob.digest, shared=True)
        await registry.blobs.put(blob.digest, blob.data)


async def save_app(
    transaction: Connection, existing: apps.AppRow | None, app_id: str, columns: apps.Columns, thumbnail: Blob | None
) -> int:
    """Create or change the app, and return its number. With no thumbnail, the one that it has stays."""
    number = await apps.save(transaction, existing, app_id, columns)
    if thumbnail:
        await set_thumbnail(transaction, number, File(thumbnail.digest, len(thumbnail.data)))
    return number


async def set_thumbnail(transaction: Connection, app: int, file: File | None, lent: bool = False) -> None:
    """Replace or remove an app's thumbnail. One that is `lent` by an example goes when that example does."""
    await blob_uses.remove(transaction, app, "thumbnail")
    if file is None:
        await apps.change(transaction, app, thumbnail=None, thumbnail_size=0, thumbnail_lent=False)
        return
    await apps.change(transaction, app, thumbnail=file.digest, thumbnail_size=file.size, thumbnail_lent=lent)
    await blob_uses.add(transaction, app, "thumbnail", blob_uses.WHOLE_APP, *file)


async def add_version(transaction: Connection, app: int, release: Release, version: Version) -> list[Change]:
    """A version that hides the workflow withdraws the earlier ones that show it. Returns both for the feed."""
    await versions.add(transaction, app, version, release.contents)
    await blob_uses.add(transaction, app, "bundle", version.version, version.sha256, version.size)
    await claims.add(transaction, app, version.version, release.claims)
    await samples.add(transaction, app, version.version, release.samples)
    hidden = release.contents.hide_workflow
    withdrawn = await versions.withdraw_open(transaction, app, version.version) if hidden else []
    return [Change(app, "publish", version.version), *(Change(app, "withdraw", earlier) for earlier in withdrawn)]
