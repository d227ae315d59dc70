"""One process's hold on a registry: its settings, database, blobs and clock."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Concatenate, ParamSpec, TypeVar

from ..storage import shared_values
from ..storage.blobs.file_store import FileStore
from ..storage.blobs.store import Blobs, Store
from ..storage.database import embedded, hosts, migrate, replicas
from ..storage.database.connections import Connection, Database
from ..storage.database.replicas import Replica
from ..storage.engagement import Recount
from ..storage.errors import NoRegistry, SetupError, Unavailable
from ..storage.search.follower import Follower
from ..storage.tokens import Token
from .settings import Settings
from .workers.pool import Source, WorkerPool

# A long job calls this with what it is doing, how much of that is done, and the total if that is known.
Progress = Callable[[str, int, int | None], None]

_T = TypeVar("_T")
_P = ParamSpec("_P")
_REQUEST_STATEMENT_SECONDS = 10
# Bounds the memory that bundles take, and the connections that a slow blob store can tie up.
_PUBLISHES_AT_ONCE = 4
_WORKFLOWS_READ_AT_ONCE = 2


@dataclass
class Registry:
    """A Registry is what every service is given first. Each process has one."""

    settings: Settings
    db: Database
    blobs: Blobs
    workers: WorkerPool
    replicas: list[Replica] = field(default_factory=list)  # only a server has any
    address_key: bytes = b""
    revision: str | None = None  # of the schema, once it is up to date
    is_outdated: bool = False  # another program has migrated the schema since
    store_claim: str | None = None  # the last one that `store_owner` found to be this database's
    clock: Callable[[], float] = time.time
    writes: int = 0  # made by this process; what was cached at another count is stale
    recounts: list[Recount] = field(default_factory=list)  # its latest stars and runs, which `writes` leaves out
    search: Follower = field(default_factory=Follower)
    tokens: dict[str, tuple[float, Token]] = field(default_factory=dict)  # by digest, each with when it was read
    publishing: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_PUBLISHES_AT_ONCE))
    reading: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_WORKFLOWS_READ_AT_ONCE))
    erasing: asyncio.Lock = field(default_factory=asyncio.Lock)  # an erasure takes two connections

    def now(self) -> int:
        return int(self.clock())

    async def offload(self, work: Callable[[bytes], _T], raw: Source, sender: str = "") -> _T:
        """Run `work` on a stranger's bytes in a worker process, or raise `OverBudget`. It and its result must pickle.

        `sender` is the address that asks for it. Without one, the job takes turns with the registry's own.
        """
        return await self.workers.run(work, raw, sender)

    async def read(
        self, query: Callable[Concatenate[Connection, _P], Awaitable[_T]], /, *args: _P.args, **kwargs: _P.kwargs
    ) -> _T:
        """Call `query` with a connection for reading what is public: a replica's if one is up to date.

        If the replica fails, `query` is called again on the primary. It sees every `write` that has ended, but may
        miss the last moment's stars and runs. Rights and rate limits are read from `db`.
        """
        replica = replicas.choose(self.replicas) if self.replicas else None
        if replica:
            with suppress(Unavailable):
                return await replica.read(lambda connection: query(connection, *args, **kwargs))
        async with self.db.autocommit() as connection:
            return await query(connection, *args, **kwargs)

    async def check_schema(self, connection: Connection) -> None:
        """Note whether another program has migrated the schema. None can until this transaction ends."""
        if self.revision is not None and await migrate.hold_revision(connection) != self.revision:
            self.is_outdated = True

    def require_current(self) -> None:
        """Refuse to act on a schema whose rules this process does not know."""
        if self.is_outdated:
            cause = "another version has migrated the database: replace this process with that version"
            raise Unavailable("the registry is being upgraded: try again shortly", cause)

    def require_writable(self) -> None:
        if self.settings.read_only:
            raise Unavailable("the registry is read-only for now: try again later")

    @asynccontextmanager
    async def write(self) -> AsyncIterator[Connection]:
        """Open a transaction that changes the registry. Once it commits, this process's cached pages are stale."""
        self.require_writable()
        async with self.db.transaction() as connection:
            await self.check_schema(connection)
            self.require_current()
            yield connection
        if self.replicas:
            await replicas.wait_for_commits(self.replicas, self.db)
        self.writes += 1


@contextmanager
def with_database(settings: Settings, create: bool = True) -> Iterator[Settings]:
    """Yield settings that name a database: the operator's, or the embedded one, which runs while the block lasts."""
    if settings.database_url:
        yield settings
        return
    if not create and not embedded.exists(settings.data_dir):
        raise NoRegistry(f"{settings.data_dir} holds no database")
    with embedded.embedded_postgres(settings.data_dir, settings.postgres_bin) as url:
        yield settings.model_copy(update={"database_url": url})


@asynccontextmanager
async def connect(settings: Settings, serving: bool = False, create: bool = True) -> AsyncIterator[Registry]:
    """Reach the database, whatever revision its schema is at. Without `create`, it must have one."""
    assert settings.database_url
    blobs = Blobs(_blob_store(settings, create))
    statement_seconds = _REQUEST_STATEMENT_SECONDS if serving else None
    pool_size = settings.database_pool_size
    db = Database(settings.database_url, pool_size, statement_seconds)
    replica_urls = settings.database_replica_urls if serving else []
    standbys = [Replica(url, settings.database_url, pool_size, statement_seconds) for url in replica_urls]
    workers = WorkerPool(settings.helper_cpu_seconds, settings.helper_memory_mb)
    try:
        await _check_database(db, needs_tables=not create)
        registry = Registry(settings, db, blobs, workers, standbys)
        if create and not serving:  # during an outage of the blob store, lists and takedowns still work
            await check_blobs(registry)
        yield registry
    finally:
        workers.close()
        blobs.close()
        await db.close()
        for standby in standbys:
            await standby.db.close()


@asynccontextmanager
async def open_registry(settings: Settings, serving: bool = False, create: bool = True) -> AsyncIterator[Registry]:
    """Connect to a registry, and bring its schema up to date."""
    async with connect(settings, serving, create) as registry:
        async with registry.db.transaction() as transaction:
            if not settings.read_only:
                await migrate.upgrade(transaction)
            elif await migrate.current_revision(transaction) != migrate.latest_revision():
                raise SetupError("the schema needs migrating, which COMFY_APPS_READ_ONLY forbids")
            address_key = settings.address_key or await shared_values.get(transaction, "address_key") or ""
            registry.revision = await migrate.hold_revision(transaction)
        registry.address_key = address_key.encode()
        yield registry


async def _check_database(db: Database, needs_tables: bool) -> None:
    try:
        await hosts.require_sessions(db)
        async with db.autocommit() as connection:
            if needs_tables and await migrate.current_revision(connection) is None:
                raise NoRegistry("the database has none of its tables")
    except Unavailable as error:
        raise SetupError(f"cannot use the database in COMFY_APPS_DATABASE_URL: {error.detail}") from None


def _blob_store(settings: Settings, create: bool) -> Store:
    if not settings.s3_bucket:
        root = settings.data_dir / "blobs"
        if create:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileStore(root)
    from ..storage.blobs.s3_store import S3Store  # boto3 is slow to import and large

    return S3Store(
        settings.s3_bucket,
        prefix=settings.s3_prefix,
        endpoint_url=settings.s3_endpoint_url,
        region=settings.s3_region,
        access_key_id=settings.s3_access_key_id,
        secret_access_key=settings.s3_secret_access_key,
        addressing_style=settings.s3_addressing_style,
    )


async def check_blobs(registry: Registry) -> None:
    """Raise an error for the operator unless the blob store answers."""
    settings = registry.settings
    if not settings.s3_bucket and not (settings.data_dir / "blobs").is_dir():
        raise NoRegistry(f"{settings.data_dir} holds no blobs")
    try:
        await registry.blobs.check()
    except Unavailable as error:
        place = "the data folder"
        if settings.s3_bucket:
            place = f'the S3 bucket "{settings.s3_bucket}" (COMFY_APPS_S3_*)'
        cause = " ".join(error.detail.split())
        raise SetupError(f"cannot use {place}: {cause}") from None
