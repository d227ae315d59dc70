"""Who a database is, and its side of the claim on a blob store."""

from pathlib import Path
from typing import NamedTuple

from . import shared_values
from .blobs.store import digest_of
from .database.connections import Connection, execute, scalar

# Random, made with the first schema, and in every backup: so data from before identities has one too.
_SEED = "address_key"
_CLAIM, _GUEST_SINCE, _MAY_INHERIT = "store_claim", "store_guest_since", "may_inherit_store"


class Identity(NamedTuple):
    registry: str  # shared with its backups, and with what is restored from them
    claim: str | None  # the store that it holds has this in its owner file
    guest_since: str | None  # the store's last handover when this database was restored beside it
    may_inherit: bool  # it had apps before stores had owners, and has claimed none since
    has_blobs: bool


async def read(connection: Connection) -> Identity:
    seed, claim, guest_since, may_inherit = [
        await shared_values.get(connection, name) for name in (_SEED, _CLAIM, _GUEST_SINCE, _MAY_INHERIT)
    ]
    has_blobs = await scalar(connection, "SELECT EXISTS (SELECT FROM versions)")
    return Identity(_registry_id(seed or ""), claim, guest_since, bool(may_inherit), has_blobs)


async def record(transaction: Connection, claim: str | None, guest_since: str) -> None:
    await execute(transaction, "DELETE FROM facts WHERE name = ANY(:names)", names=[_CLAIM, _MAY_INHERIT])
    await shared_values.put(transaction, _GUEST_SINCE, guest_since)
    if claim:
        await shared_values.put(transaction, _CLAIM, claim)


def registries_in_backup(folder: Path) -> set[str]:
    """Whose tables are there, of finished and of interrupted backups."""
    lines = [line for file in folder.glob("tables-*/facts.tsv") for line in _whole_lines(file)]
    return {_registry_id(line.partition("\t")[2]) for line in lines if line.startswith(f"{_SEED}\t")}


def _whole_lines(file: Path) -> list[str]:
    return file.read_text(encoding="utf-8", errors="replace").split("\n")[:-1]


def _registry_id(seed: str) -> str:
    return digest_of(f"registry {seed}".encode())[:32]
