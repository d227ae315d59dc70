"""Connections, and functions that run SQL on them."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import asyncpg
from sqlalchemy import exc, text
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine
from sqlalchemy.pool import QueuePool

from ..errors import Unavailable
from . import urls

Connection = AsyncConnection
_Row = TypeVar("_Row", bound=NamedTuple)

_WAIT_SECONDS = 3
# These SQLSTATE classes say nothing against the request: connection, rollback (deadlock), read-only
# standby, resources, shutdown, I/O.
_TRANSIENT_STATES = ("08", "40", "25006", "53", "57", "58")

_statement = lru_cache(maxsize=1024)(text)
_PARAMETER = re.compile(r"(?<![:\w]):(\w+)")


@dataclass(frozen=True)
class Direct:
    """A Direct is a snapshot that `rows`, `column` and `scalar` read through the driver, to spare SQLAlchemy's time."""

    driver: "asyncpg.Connection[Any]"
    connection: Connection  # in the same transaction


class Database:
    """A Database is one process's pool of connections. When Postgres is in trouble, it raises `Unavailable`."""

    def __init__(self, url: str, pool_size: int, command_timeout: float | None) -> None:
        connect_args = {
            "timeout": _WAIT_SECONDS,
            "command_timeout": command_timeout,
            # A search has a statement for each shape of query.
            "statement_cache_size": 400,
            "prepared_statement_cache_size": 400,
            "max_cached_statement_lifetime": 0,
            **urls.connect_arguments(url),
        }
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            connect_args=connect_args,
            isolation_level="AUTOCOMMIT",
            pool_size=pool_size,
            max_overflow=0,
            pool_timeout=_WAIT_SECONDS,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        self._read_committed = self.engine.execution_options(isolation_level="READ COMMITTED")
        self._repeatable_read = self.engine.execution_options(isolation_level="REPEATABLE READ")

    def autocommit(self) -> AbstractAsyncContextManager[Connection]:
        """Lend a connection on which each statement stands alone, which saves two round trips."""
        return _connection(self.engine)

    def transaction(self) -> AbstractAsyncContextManager[Connection]:
        """Lend a connection whose statements are committed together, unless the block raises."""
        return _connection(self._read_committed, commit=True)

    def snapshot(self) -> AbstractAsyncContextManager[Connection]:
        """Lend a connection whose reads all see the same moment."""
        return _connection(self._repeatable_read)

    @asynccontextmanager
    async def direct(self, settings: str) -> AsyncIterator[Direct]:
        """Lend a `Direct`. `settings` are SET LOCAL statements, which share a round trip with its start."""
        async with _connection(self.engine) as connection:
            raw = await driver(connection)
            try:
                await raw.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {settings}")
                yield Direct(raw, connection)
                await raw.execute("ROLLBACK")
            except BaseException as error:
                await _discard(connection, raw)
                if isinstance(error, asyncpg.PostgresError) and _is_transient(error):
                    raise _unavailable(error) from error
                raise

    def connections_in_use(self) -> int:
        pool = self.engine.pool
        assert isinstance(pool, QueuePool)
        return pool.checkedout()

    async def close(self) -> None:
        await self.engine.dispose()


@asynccontextmanager
async def _connection(engine: AsyncEngine, commit: bool = False) -> AsyncIterator[Connection]:
    try:
        connection = await engine.connect()
    except (OSError, ValueError, exc.SQLAlchemyError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise _unavailable(error) from error
    try:
        try:
            yield connection
            if commit:
                await connection.commit()
        finally:
            await connection.close()
    except (ConnectionError, TimeoutError) as error:
        raise _unavailable(error) from error
    except exc.DBAPIError as error:
        if error.connection_invalidated or _is_transient(error.orig):
            raise _unavailable(error) from error
        raise


def _is_transient(error: BaseException | None) -> bool:
    return str(getattr(error, "sqlstate", "")).startswith(_TRANSIENT_STATES)


async def _discard(connection: Connection, raw: "asyncpg.Connection[Any]") -> None:
    """Throw a connection away, since the pool does not know of its transaction and would hand that on."""
    if raw.is_closed() and not connection.invalidated:
        # This fails, and so tells the pool that the server has gone, and with it the other connections.
        await connection.exec_driver_sql("SELECT")
    raw.terminate()
    await connection.invalidate()


def _unavailable(error: Exception) -> Unavailable:
    cause = error.orig if isinstance(error, exc.DBAPIError) else error
    detail = str(cause).partition("\n")[0] or "it did not answer in time"
    return Unavailable("the registry's database is unavailable: try again shortly", detail)


@lru_cache(maxsize=1024)
def _numbered(sql: str) -> tuple[str, list[str]]:
    """Return a statement with `$1` in place of `:name`, as the driver wants it, and the names in that order."""
    names = list(dict.fromkeys(_PARAMETER.findall(sql)))
    numbered = _PARAMETER.sub(lambda match: f"${names.index(match[1]) + 1}", sql)
    return numbered, names


async def _fetch(direct: Direct, sql: str, params: dict[str, Any]) -> Sequence[asyncpg.Record]:
    numbered, names = _numbered(sql)
    return await direct.driver.fetch(numbered, *[params[name] for name in names])


async def rows(connection: Connection | Direct, kind: type[_Row], sql: str, /, **params: Any) -> list[_Row]:
    """Return a query's rows as tuples of the type `kind`, whose fields it must select in their order."""
    if isinstance(connection, Direct):
        records = await _fetch(connection, sql, params)
        assert not records or tuple(records[0].keys()) == kind._fields, f"{kind.__name__} does not match {sql}"
        return list(map(kind._make, records))
    result = await connection.execute(_statement(sql), params)
    assert tuple(result.keys()) == kind._fields, f"{kind.__name__} does not match {result.keys()}"
    return list(map(kind._make, result.all()))


async def row(connection: Connection, kind: type[_Row], sql: str, /, **params: Any) -> _Row | None:
    """Return a query's first row, or None if it has none."""
    all_rows = await rows(connection, kind, sql, **params)
    return all_rows[0] if all_rows else None


def columns_of(kind: type[NamedTuple]) -> str:
    return ", ".join(kind._fields)


async def scalar(connection: Connection | Direct, sql: str, /, **params: Any) -> Any:
    """Return the first value of a query's first row, or None if it has no row."""
    if isinstance(connection, Direct):
        records = await _fetch(connection, sql, params)
        return records[0][0] if records else None
    result = await connection.execute(_statement(sql), params)
    return result.scalar()


async def column(connection: Connection | Direct, sql: str, /, **params: Any) -> list[Any]:
    """Return the first value of each of a query's rows."""
    if isinstance(connection, Direct):
        return [record[0] for record in await _fetch(connection, sql, params)]
    result = await connection.execute(_statement(sql), params)
    return list(result.scalars())


async def execute(connection: Connection, sql: str, /, **params: Any) -> int:
    """Run a statement, and return the number of rows that it changed."""
    result = await connection.execute(_statement(sql), params)
    return result.rowcount


async def driver(connection: Connection) -> "asyncpg.Connection[Any]":
    """Return the asyncpg connection underneath. It shares a transaction that has run a statement."""
    pooled = await connection.get_raw_connection()
    raw = pooled.driver_connection
    assert raw is not None
    return raw  # type: ignore[no-any-return]
