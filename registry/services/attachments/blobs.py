"""The steps by which any blob of an app gets into the store, be it a bundle or an attached file."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...bundle.limits import MIB
from ...storage import apps, bars, blob_uses
from ...storage.blobs.store import digest_of
from ...storage.database import locks
from ...storage.database.connections import Connection
from ..context import Registry
from ..errors import Forbidden


@dataclass(frozen=True)
class Blob:
    """A Blob holds bytes that are to be stored, and their SHA-256."""

    data: bytes
    digest: str
    alias: str | None = None  # the digest of a bundle's content, or of the file that a picture was made from

    @property
    def size(self) -> int:
        return len(self.data)


def blob_of(data: bytes, alias: str | None = None) -> Blob:
    return Blob(data, digest_of(data), alias)


async def take_upload_turn(transaction: Connection, app_id: str) -> apps.AppRow | None:
    """Return the app as it is once no other upload to it is under way. Its owner and moderators can still change it."""
    await locks.take(transaction, locks.APP_UPLOAD, app_id)
    return await apps.find(transaction, app_id)


async def check_quota(registry: Registry, transaction: Connection, creator_id: str, blobs: Sequence[Blob]) -> None:
    """Refuse blobs for which the creator has no room. The caller holds `locks.CREATOR_UPLOAD`."""
    if not registry.settings.rate_limits:
        return
    stored_bytes = await blob_uses.bytes_of_creator(transaction, creator_id)
    added_bytes = sum(blob.size for blob in blobs)
    quota_mb = registry.settings.quota_mb
    if stored_bytes + added_bytes > quota_mb * MIB:
        raise Forbidden(
            f"this would pass your storage quota of {quota_mb:,} MiB, in which removed files count for up to an hour: "
            "ask the registry's operator for more"
        )


async def store_blobs(registry: Registry, transaction: Connection, blobs: Sequence[Blob | None]) -> None:
    """Write blobs that this transaction will refer to. Until it ends, `gc` cannot take them for orphans.

    Call this before locking or changing any row, since the store may hang.
    """
    present = [blob for blob in blobs if blob is not None]
    await _refuse_barred(transaction, present)
    for blob in present:
        await locks.take(transaction, locks.BLOB, blob.digest, shared=True)
        await registry.blobs.put(blob.digest, blob.data)


async def _refuse_barred(connection: Connection, blobs: list[Blob]) -> None:
    digests = [blob.digest for blob in blobs] + [blob.alias for blob in blobs if blob.alias]
    if await bars.any_barred(connection, digests):
        raise Forbidden("a moderator erased this content or one of its files, so it cannot be uploaded again")
