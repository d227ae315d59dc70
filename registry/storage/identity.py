"""Who a database is, and its side of the claim on a blob store."""

from pathlib import Path
from typing import NamedTuple

from . import shared_values
from .blobs.store import digest_of
from .database.connections import Connection, execute, scalar

# These are names of shared values. The seed is random, made with the first schema, and in every backup.
_SEED = "address_key"
_CLAIM = "store_claim"
_GUEST_SINCE = "store_guest_since"
_MAY_INHERIT = "may_inherit_store"


class Identity(NamedTuple):
    registry: str  # shared with its backups, and with what is restored from them
    claim: str | None  # the store that it holds has this in its owner file
    guest_since: str | None  # the store's last handover when this database was restored beside it
    may_inherit: bool  # it had apps before stores had owners, and has claimed none since
    has_blobs: bool


async def read(connection: Connection) -> Identity:
    seed = await shared_values.get(connection, _SEED)
    return Identity(
        registry=_registry_id(seed or ""),
        claim=await shared_values.get(connection, _CLAIM),
        guest_since=await shared_values.get(connection, _GUEST_SINCE),
        may_inherit=bool(await shared_values.get(connection, _MAY_INHERIT)),
        has_blobs=await scalar(connection, "SELECT EXISTS (SELECT FROM versions)"),
    )


async def record(transaction: Connection, claim: str | None, guest_since: str) -> None:
    """Replace the database's claim on a store, and note the store's last handover."""
    await execute(transaction, "DELETE FROM facts WHERE name = ANY(:names)", names=[_CLAIM, _MAY_INHERIT])
    await shared_values.put(transaction, _GUEST_SINCE, guest_since)
    if claim:
        await shared_values.put(transaction, _CLAIM, claim)


def registries_in_backup(folder: Path) -> set[str]:
    """Return the ids of the registries whose tables are in a folder, from finished and from interrupted backups."""
    registry_ids = set()
    for file in folder.glob("tables-*/facts.tsv"):
        for line in _whole_lines(file):
            if line.startswith(f"{_SEED}\t"):
                seed = line.partition("\t")[2]
                registry_ids.add(_registry_id(seed))
    return registry_ids


def _whole_lines(file: Path) -> list[str]:
    """Return a file's lines, but for a last one that was cut short."""
    return file.read_text(encoding="utf-8", errors="replace").split("\n")[:-1]


def _registry_id(seed: str) -> str:
    return digest_of(f"registry {seed}".encode())[:32]
