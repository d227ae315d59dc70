"""Connections, and helpers that run SQL on them."""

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
# SQLSTATE classes that say nothing against the request: connection, rollback (deadlock), read-only
# standby, resources, shutdown, I/O.
_PASSING = ("08", "40", "25006", "53", "57", "58")

_statement = lru_cache(maxsize=1024)(text)
_PARAMETER = re.compile(r"(?<![:\w]):(\w+)")


@dataclass(frozen=True)
class Direct:
    """A snapshot that `rows`, `column` and `scalar` read through the driver, which spares SQLAlchemy's time."""

    driver: "asyncpg.Connection[Any]"
    connection: Connection  # in the same transaction


class Database:
    def __init__(self, url: str, pool_size: int, command_timeout: float | None) -> None:
        options = {"timeout": _WAIT_SECONDS, "command_timeout": command_timeout, **urls.connect_arguments(url)}
        # A search has a statement for each shape of query.
        options |= {"statement_cache_size": 400, "max_cached_statement_lifetime": 0}
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            connect_args={**options, "prepared_statement_cache_size": 400},
            isolation_level="AUTOCOMMIT",
            pool_size=pool_size,
            max_overflow=0,
            pool_timeout=_WAIT_SECONDS,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        self._committing = self.engine.execution_options(isolation_level="READ COMMITTED")
        self._frozen = self.engine.execution_options(isolation_level="REPEATABLE READ")

    def autocommit(self) -> AbstractAsyncContextManager[Connection]:
        """Each statement stands alone, which saves two round trips."""
        return _connection(self.engine)

    def transaction(self) -> AbstractAsyncContextManager[Connection]:
        return _connection(self._committing, commit=True)

    def snapshot(self) -> AbstractAsyncContextManager[Connection]:
        """For reads that must all see the same moment."""
        return _connection(self._frozen)

    @asynccontextmanager
    async def direct(self, settings: str) -> AsyncIterator[Direct]:
        """`settings` are SET LOCAL statements, which share a round trip with the transaction's start."""
        async with _connection(self.engine) as connection:
            raw = await driver(connection)
            try:
                await raw.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {settings}")
                yield Direct(raw, connection)
                await raw.execute("ROLLBACK")
            except BaseException as error:
                await _discard(connection, raw)
                if isinstance(error, asyncpg.PostgresError) and str(error.sqlstate).startswith(_PASSING):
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
        if error.connection_invalidated or str(getattr(error.orig, "sqlstate", "")).startswith(_PASSING):
            raise _unavailable(error) from error
        raise


async def _discard(connection: Connection, raw: "asyncpg.Connection[Any]") -> None:
    """The pool does not know of the transaction, and would hand it on."""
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
    names = list(dict.fromkeys(_PARAMETER.findall(sql)))
    return _PARAMETER.sub(lambda found: f"${names.index(found[1]) + 1}", sql), names


async def _fetch(direct: Direct, sql: str, params: dict[str, Any]) -> Sequence[asyncpg.Record]:
    numbered, names = _numbered(sql)
    return await direct.driver.fetch(numbered, *[params[name] for name in names])


async def rows(connection: Connection | Direct, kind: type[_Row], sql: str, /, **params: Any) -> list[_Row]:
    """The statement must select the fields of `kind`, in their order."""
    if isinstance(connection, Direct):
        records = await _fetch(connection, sql, params)
        assert not records or tuple(records[0].keys()) == kind._fields, f"{kind.__name__} does not match {sql}"
        return list(map(kind._make, records))
    result = await connection.execute(_statement(sql), params)
    assert tuple(result.keys()) == kind._fields, f"{kind.__name__} does not match {result.keys()}"
    return list(map(kind._make, result.all()))


async def row(connection: Connection, kind: type[_Row], sql: str, /, **params: Any) -> _Row | None:
    found = await rows(connection, kind, sql, **params)
    return found[0] if found else None


def columns_of(kind: type[NamedTuple]) -> str:
    return ", ".join(kind._fields)


async def scalar(connection: Connection | Direct, sql: str, /, **params: Any) -> Any:
    if isinstance(connection, Direct):
        return next(iter(await column(connection, sql, **params)), None)
    return (await connection.execute(_statement(sql), params)).scalar()


async def column(connection: Connection | Direct, sql: str, /, **params: Any) -> list[Any]:
    if isinstance(connection, Direct):
        return [record[0] for record in await _fetch(connection, sql, params)]
    return list((await connection.execute(_statement(sql), params)).scalars())


async def execute(connection: Connection, sql: str, /, **params: Any) -> int:
    """Returns the number of rows changed."""
    return (await connection.execute(_statement(sql), params)).rowcount


async def driver(connection: Connection) -> "asyncpg.Connection[Any]":
    """The asyncpg connection underneath, for COPY. It shares a transaction that has run a statement."""
    raw = (await connection.get_raw_connection()).driver_connection
    assert raw is not None
    return raw  # type: ignore[no-any-return]
