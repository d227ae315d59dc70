"""Advisory locks, each held until its transaction ends, but for that on a replica."""

import zlib

from .connections import Connection, execute, scalar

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
REPLICA = 0x0C0F_0106  # shared by the processes that read a replica, by its address


async def take(transaction: Connection, kind: int, name: str = "", shared: bool = False) -> None:
    """Wait for the lock of that kind and name."""
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    await execute(transaction, f"SELECT {function}(:kind, :name)", kind=kind, name=_key(name))


async def share_for_session(connection: Connection, kind: int, name: str) -> None:
    """Take a shared lock that lasts until the connection closes."""
    await execute(connection, "SELECT pg_advisory_lock_shared(:kind, :name)", kind=kind, name=_key(name))


async def is_held(connection: Connection, kind: int, name: str) -> bool:
    sql = "SELECT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid = :kind AND objid = :name)"
    return bool(await scalar(connection, sql, kind=kind, name=_key(name)))


def _key(name: str) -> int:
    return zlib.crc32(name.encode()) >> 1  # so that it fits a signed 32-bit integer
