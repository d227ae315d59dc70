"""A backup is a folder: `backup.json`, the tables that it names, and `blobs/`.

`backup.json` is replaced last, so an interrupted backup leaves the one before it whole.
"""

import asyncio
import hashlib
import shutil
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from ... import disk
from ...storage import blob_uses, identity
from ...storage.blobs.file_store import FileStore
from ...storage.blobs.store import OWNER_FILE, Blobs, MissingBlob, digest_of
from ...storage.database import dump, locks, migrate
from ...storage.database.connections import Connection
from ...storage.errors import SetupError
from .. import store_owner
from ..context import Progress, Registry
from ..moderation import erasure
from . import departures
from .integrity import BLOBS_AT_ONCE, blob_fault

_INDEX = "backup.json"
_Name = Annotated[str, Field(pattern=r"^[\w-]+$")]


class _Table(BaseModel):
    name: _Name
    columns: list[_Name]
    sha256: str


class Index(BaseModel):
    """An Index is what `backup.json` holds."""

    format: Literal[1]
    registry: str | None = None  # for the reader: the tables say it too, also in the first release's backups
    revision: str
    created_at: int
    blobs: int
    folder: _Name
    tables: list[_Table]


class Restored(NamedTuple):
    lost: list[str]  # blobs, if their loss was accepted
    erased: int  # apps that were left out, because the store knows that they were erased after the backup


async def back_up(registry: Registry, target: Path, progress: Progress) -> tuple[Index, list[str]]:
    """Write a backup, or bring an earlier one up to date. Return its index, and any blobs that were lost."""
    revision = migrate.latest_revision()
    async with registry.db.autocommit() as connection:
        if await migrate.current_revision(connection) != revision:
            raise SetupError("there is no registry of this version here: back up with the version that serves")
        database = await identity.read(connection)
    # A database that is locked out of its store has fallen behind, and must not replace a backup.
    await store_owner.admit(registry, writing=(target / _INDEX).exists())
    _check_target(target, database.registry)
    target.mkdir(mode=0o700, parents=True, exist_ok=True)

    async with registry.db.transaction() as transaction:
        await locks.take(transaction, locks.BLOB_JOB)  # before the snapshot, so that gc cannot take a blob it names
        folder = Path(tempfile.mkdtemp(prefix="tables-", dir=target))
        async with registry.db.snapshot() as snapshot:
            tables = await _export_tables(snapshot, folder, progress)
            with closing(Blobs(FileStore(target / "blobs"))) as backup_blobs:
                blob_count, lost = await _copy_blobs(snapshot, registry.blobs, backup_blobs, progress)
                index = Index(
                    format=1,
                    registry=database.registry,
                    revision=revision,
                    created_at=registry.now(),
                    blobs=blob_count,
                    folder=folder.name,
                    tables=tables,
                )
                _replace_index(target, index)
                await _drop_unused(snapshot, backup_blobs)
    return index, lost


def _check_target(target: Path, registry_id: str) -> None:
    """Refuse a folder that holds anything but a backup of this registry."""
    if not target.exists():
        return
    names = [item.name for item in target.iterdir()]
    has_tables = any(name.startswith("tables-") for name in names)
    # Blobs without tables are a registry's own, and no backup.
    is_blob_store = (target / "blobs" / OWNER_FILE).exists() or ("blobs" in names and not has_tables)
    has_other_files = any(not name.startswith((_INDEX, "blobs", "tables-", ".", "lost+found")) for name in names)
    if is_blob_store or has_other_files:
        raise SetupError(f"{target} holds other files: give an empty folder or an earlier backup")
    registry_ids = identity.registries_in_backup(target)
    if registry_ids - {registry_id}:
        raise SetupError(f"{target} holds a backup of another registry: check the settings, or give an empty folder")
    if _INDEX in names and not registry_ids:
        raise SetupError(f"{target} holds a damaged backup, which may be another registry's: give an empty folder")


async def _export_tables(snapshot: Connection, folder: Path, progress: Progress) -> list[_Table]:
    tables = []
    for done, table in enumerate(dump.TABLES):
        progress("Copying tables", done, len(dump.TABLES))
        file = folder / f"{table.name}.tsv"
        columns = await dump.export_table(snapshot, table, file)
        disk.sync(file)
        tables.append(_Table(name=table.name, columns=columns, sha256=_file_digest(file)))
    return tables


def _replace_index(target: Path, index: Index) -> None:
    """Make the new tables the backup, and delete those of earlier runs."""
    disk.sync(target / index.folder)
    disk.write_file(target / _INDEX, index.model_dump_json(indent=1).encode(), private=True)
    for folder in list(target.glob("tables-*")):
        if folder.name != index.folder:
            shutil.rmtree(folder)


async def _drop_unused(snapshot: Connection, backup_blobs: Blobs) -> None:
    """Delete the blobs that the backup's tables do not name, such as an erased app's."""
    await backup_blobs.delete_drafts()
    for prefix in blob_uses.PREFIXES:
        present = set(await backup_blobs.digests(prefix))
        if not present:
            continue
        in_use = set(await blob_uses.digests(snapshot, prefix))
        for digest in present - in_use:
            await backup_blobs.delete(digest)


async def restore(registry: Registry, source: Path, progress: Progress, accept_loss: bool = False) -> Restored:
    """Load a backup into an empty registry, in one transaction."""
    index = _read_index(source)
    claim, handover = await _make_empty_registry(registry, identity.registries_in_backup(source))
    async with registry.write() as transaction:
        await locks.take(transaction, locks.BLOB_JOB)
        await _prepare_schema(transaction, index.revision)
        await _import_tables(transaction, source, index, progress)
        await migrate.upgrade(transaction)
        await identity.record(transaction, claim, handover)  # never the claim of the database that was backed up
        await dump.finish_import(transaction)
        erased = await erasure.begin_missed(registry, transaction)  # before their blobs could be copied back
        with closing(Blobs(FileStore(source / "blobs"))) as backup_blobs:
            _, lost = await _copy_blobs(transaction, backup_blobs, registry.blobs, progress)
        if lost and not accept_loss:
            raise SetupError(
                f"the backup is damaged: {len(lost):,} of its blobs, such as {lost[0]}, are missing or changed; "
                "--force restores the rest"
            )
    await erasure.catch_up(registry)
    await departures.close_again(registry)
    return Restored(lost, erased)


async def _make_empty_registry(registry: Registry, backed_up_ids: set[str]) -> tuple[str | None, str]:
    """Make an empty registry, which claims the store if that is empty. Return its claim, and the last handover."""
    owner = await store_owner.read_owner(registry)
    async with registry.write() as transaction:
        claim = None
        if await migrate.current_revision(transaction):
            await _require_empty(transaction)
            claim = (await identity.read(transaction)).claim
        if owner and owner.claim != claim and backed_up_ids != {owner.registry}:
            raise SetupError("the blob store belongs to another registry than the backup: check the settings")
        await migrate.upgrade(transaction)
    await store_owner.settle(registry)
    async with registry.db.autocommit() as connection:
        database = await identity.read(connection)
    handover = owner.handover if owner else ""
    return database.claim, handover


async def _require_empty(connection: Connection) -> None:
    if await dump.holds_data(connection):
        raise SetupError("this registry already holds data: restore into a new database or data folder")


async def _import_tables(transaction: Connection, source: Path, index: Index, progress: Progress) -> None:
    for done, table in enumerate(index.tables):
        progress("Loading tables", done, len(index.tables))
        file = source / index.folder / f"{table.name}.tsv"
        if _file_digest(file) != table.sha256:
            raise SetupError(f"the backup is damaged: {file} does not match its digest")
        await dump.import_table(transaction, table.name, table.columns, file)


def _read_index(source: Path) -> Index:
    try:
        index = Index.model_validate_json((source / _INDEX).read_bytes())
    except FileNotFoundError:
        raise SetupError(f"{source} is not a finished backup: it has no {_INDEX}") from None
    except ValidationError:
        raise SetupError(f"{source / _INDEX} is damaged, or from a newer version of comfy-apps") from None
    if index.revision not in migrate.revisions():
        raise SetupError(f"the backup's schema ({index.revision}) is newer than this program: upgrade comfy-apps")
    return index


async def _prepare_schema(transaction: Connection, revision: str) -> None:
    """Make the schema as it was when the backup was made. The later migrations then run on its data."""
    current = await migrate.current_revision(transaction)
    await _require_empty(transaction)
    revisions = migrate.revisions()
    if current and revisions.index(current) > revisions.index(revision):
        await dump.drop_schema(transaction)
    await migrate.upgrade(transaction, revision)
    await dump.clear_shared_values(transaction)


async def _copy_blobs(
    connection: Connection, source: Blobs, target: Blobs, progress: Progress
) -> tuple[int, list[str]]:
    """Copy the blobs in use that the target lacks. Return how many are in use, and those that neither has whole."""
    count = 0
    lost = []
    turns = asyncio.Semaphore(BLOBS_AT_ONCE)

    async def copy(digest: str, present: set[str]) -> None:
        async with turns:
            if digest in present and not await blob_fault(target, digest):
                return
            try:
                data = await source.get(digest)
            except MissingBlob:
                data = b""
            if digest_of(data) == digest:
                await target.put(digest, data)
            else:
                lost.append(digest)

    for done, prefix in enumerate(blob_uses.PREFIXES):
        progress("Copying blobs", done, len(blob_uses.PREFIXES))
        digests = await blob_uses.digests(connection, prefix)
        if not digests:
            continue
        present = set(await target.digests(prefix))
        await asyncio.gather(*(copy(digest, present) for digest in digests))
        count += len(digests)
    return count, lost


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
