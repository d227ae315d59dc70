"""Advisory locks, each held until its transaction ends."""

import zlib

from .connections import Connection, execute

MIGRATION, CHANGES, APP, BLOB, ADDRESS, BLOB_JOB = range(0x0C0F_0001, 0x0C0F_0007)
CREATOR_UPLOAD, APP_UPLOAD, STORE, ERASURE, SOURCE_LIST = range(0x0C0F_0101, 0x0C0F_0106)


async def take(transaction: Connection, kind: int, name: str = "", shared: bool = False) -> None:
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    await execute(transaction, f"SELECT {function}(:kind, :name)", kind=kind, name=zlib.crc32(name.encode()) >> 1)
