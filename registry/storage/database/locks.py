"""Advisory locks, each held until its transaction ends."""

import zlib

from .connections import Connection, execute

MIGRATION = 0x0C0F_0001
CHANGES = 0x0C0F_0002  # the change feed, which a transaction locks last
APP = 0x0C0F_0003  # an app's rows, by its id
BLOB = 0x0C0F_0004  # by digest: shared by those who write the blob, and exclusive for deleting it
ADDRESS = 0x0C0F_0005  # an address's share of a score
BLOB_JOB = 0x0C0F_0006  # exclusive for a backup, a restore or gc, and shared by whoever else deletes blobs
CREATOR_UPLOAD = 0x0C0F_0101  # a creator's uploads, which take turns so that the quota holds
APP_UPLOAD = 0x0C0F_0102  # an app's uploads; it is taken after CREATOR_UPLOAD, and before any row is locked
STORE = 0x0C0F_0103  # the claim on the blob store
ERASURE = 0x0C0F_0104  # the store's record of erasures
SOURCE_LIST = 0x0C0F_0105  # an operator's list of sources, by its name


async def take(transaction: Connection, kind: int, name: str = "", shared: bool = False) -> None:
    """Wait for the lock of that kind and name."""
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    name_key = zlib.crc32(name.encode()) >> 1  # so that it fits a signed 32-bit integer
    await execute(transaction, f"SELECT {function}(:kind, :name)", kind=kind, name=name_key)
