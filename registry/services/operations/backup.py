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
from .integrity import BLOBS_AT_ONCE, blob_fault

_INDEX = "backup.json"
_Name = Annotated[str, Field(pattern=r"^[\w-]+$")]


class _Table(BaseModel):
    name: _Name
    columns: list[_Name]
    sha256: str


class Index(BaseModel):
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
    """Returns the new index, and the blobs that were already lost. Of an earlier run's, only those in use are kept."""
    revision = migrate.revisions()[-1]
    async with registry.db.autocommit() as connection:
        if await migrate.current_revision(connection) != revision:
            raise SetupError("there is no registry of this version here: back up with the version that serves")
        registry_id = (await identity.read(connection)).registry
    # A database that is locked out of its store has fallen behind, and must not replace a backup.
    await store_owner.admit(registry, writing=(target / _INDEX).exists())
    _check_target(target, registry_id)
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    async with registry.db.transaction() as job:
        await locks.take(job, locks.BLOB_JOB)  # before the snapshot, so that gc cannot take a blob that it names
        folder, tables = Path(tempfile.mkdtemp(prefix="tables-", dir=target)), []
        async with registry.db.snapshot() as snapshot:
            for done, table in enumerate(dump.TABLES):
                progress("Copying tables", done, len(dump.TABLES))
                file = folder / f"{table.name}.tsv"
                columns = await dump.export_table(snapshot, table, file)
                disk.sync(file)
                tables.append(_Table(name=table.name, columns=columns, sha256=_file_digest(file)))
            with closing(Blobs(FileStore(target / "blobs"))) as kept:
                count, lost = await _copy_blobs(snapshot, registry.blobs, kept, progress)
                disk.sync(folder)
                index = Index(
                    format=1,
                    registry=registry_id,
                    revision=revision,
                    created_at=registry.now(),
                    blobs=count,
                    folder=folder.name,
                    tables=tables,
                )
                disk.write_file(target / _INDEX, index.model_dump_json(indent=1).encode(), private=True)
                for earlier in set(target.glob("tables-*")) - {folder}:
                    shutil.rmtree(earlier)
                await _drop_unused(snapshot, kept)
    return index, lost


def _check_target(target: Path, registry_id: str) -> None:
    names = [item.name for item in target.iterdir()] if target.exists() else []
    # Blobs without tables are a registry's own, and no backup.
    is_store = (target / "blobs" / OWNER_FILE).exists() or ("blobs" in names and not any(target.glob("tables-*")))
    if is_store or any(not name.startswith((_INDEX, "blobs", "tables-", ".", "lost+found")) for name in names):
        raise SetupError(f"{target} holds other files: give an empty folder or an earlier backup")
    owners = identity.registries_in_backup(target)
    if owners - {registry_id}:
        raise SetupError(f"{target} holds a backup of another registry: check the settings, or give an empty folder")
    if _INDEX in names and not owners:
        raise SetupError(f"{target} holds a damaged backup, which may be another registry's: give an empty folder")


async def _drop_unused(snapshot: Connection, kept: Blobs) -> None:
    """No table in the folder names them any more, and an erased app's are among them."""
    await kept.delete_drafts()
    for prefix in blob_uses.PREFIXES:
        if present := set(await kept.digests(prefix)):
            for digest in present - set(await blob_uses.digests(snapshot, prefix)):
                await kept.delete(digest)


async def restore(registry: Registry, source: Path, progress: Progress, accept_loss: bool = False) -> Restored:
    """Load a backup into an empty registry, in one transaction."""
    index = _read_index(source)
    claim, handover = await _make_ready(registry, identity.registries_in_backup(source))
    async with registry.write() as transaction:
        await locks.take(transaction, locks.BLOB_JOB)
        await _prepare_schema(transaction, index.revision)
        for done, table in enumerate(index.tables):
            progress("Loading tables", done, len(index.tables))
            file = source / index.folder / f"{table.name}.tsv"
            if _file_digest(file) != table.sha256:
                raise SetupError(f"the backup is damaged: {file} does not match its digest")
            await dump.import_table(transaction, table.name, table.columns, file)
        await migrate.upgrade(transaction)
        await identity.record(transaction, claim, handover)  # never the claim of the database that was backed up
        await dump.finish_import(transaction)
        erased = await erasure.begin_missed(registry, transaction)  # before their blobs could be copied back
        with closing(Blobs(FileStore(source / "blobs"))) as kept:
            _, lost = await _copy_blobs(transaction, kept, registry.blobs, progress)
        if lost and not accept_loss:
            raise SetupError(
                f"the backup is damaged: {len(lost):,} of its blobs, such as {lost[0]}, are missing or changed; "
                "--force restores the rest"
            )
    await erasure.catch_up(registry)
    return Restored(lost, erased)


async def _make_ready(registry: Registry, backed_up: set[str]) -> tuple[str | None, str]:
    """Make an empty registry, which claims the store if that is empty. Returns its claim, and the last handover."""
    owner, claim = await store_owner.read_owner(registry), None
    async with registry.write() as transaction:
        if await migrate.current_revision(transaction):
            await _require_empty(transaction)
            claim = (await identity.read(transaction)).claim
        if owner and owner.claim != claim and backed_up != {owner.registry}:
            raise SetupError("the blob store belongs to another registry than the backup: check the settings")
        await migrate.upgrade(transaction)
    await store_owner.settle(registry)
    async with registry.db.autocommit() as connection:
        return (await identity.read(connection)).claim, owner.handover if owner else ""


async def _require_empty(connection: Connection) -> None:
    if await dump.holds_data(connection):
        raise SetupError("this registry already holds data: restore into a new database or data folder")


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
    """The schema as it was when the backup was made. The later migrations then run on its data."""
    current = await migrate.current_revision(transaction)
    await _require_empty(transaction)
    if current and migrate.revisions().index(current) > migrate.revisions().index(revision):
        await dump.drop_schema(transaction)
    await migrate.upgrade(transaction, revision)
    await dump.clear_shared_values(transaction)


async def _copy_blobs(
    connection: Connection, source: Blobs, target: Blobs, progress: Progress
) -> tuple[int, list[str]]:
    count, lost, turns = 0, [], asyncio.Semaphore(BLOBS_AT_ONCE)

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
        if digests := await blob_uses.digests(connection, prefix):
            present = set(await target.digests(prefix))
            await asyncio.gather(*(copy(digest, present) for digest in digests))
            count += len(digests)
    return count, lost


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
