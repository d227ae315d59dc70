"""Connections, and functions that run SQL on them. They use asyncpg itself: SQLAlchemy cost more than most queries."""

import re
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar

import asyncpg

from ..errors import Unavailable
from . import urls
from .pool import WAIT_SECONDS, Pool
from .pool import Connection as Connection

_Row = TypeVar("_Row", bound=NamedTuple)

# These SQLSTATE classes say nothing against the request: connection, rollback (deadlock), read-only
# standby, resources, shutdown, I/O.
_TRANSIENT_STATES = ("08", "40", "25006", "53", "57", "58")
_DRIVER_ERRORS = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)

_PARAMETER = re.compile(r"(?<![:\w]):(\w+)")


class Database:
    """A Database is one process's pool of connections. When Postgres is in trouble, it raises `Unavailable`."""

    def __init__(self, url: str, pool_size: int, command_timeout: float | None) -> None:
        arguments = {
            "timeout": WAIT_SECONDS,
            "command_timeout": command_timeout,
            "statement_cache_size": 400,
            "max_cached_statement_lifetime": 0,
            **urls.connect_arguments(url),
        }
        self._pool = Pool(partial(asyncpg.connect, **arguments), pool_size)

    def autocommit(self) -> AbstractAsyncContextManager[Connection]:
        """Lend a connection on which each statement stands alone, which saves two round trips."""
        return self._lend()

    def transaction(self) -> AbstractAsyncContextManager[Connection]:
        """Lend a connection whose statements are committed together, unless the block raises."""
        return self._lend("BEGIN ISOLATION LEVEL READ COMMITTED", "COMMIT")

    def snapshot(self) -> AbstractAsyncContextManager[Connection]:
        """Lend a connection whose reads all see the same moment."""
        return self._lend("BEGIN ISOLATION LEVEL REPEATABLE READ", "ROLLBACK")

    def connections_in_use(self) -> int:
        return self._pool.in_use

    async def close(self) -> None:
        await self._pool.close()

    @asynccontextmanager
    async def _lend(self, begin: str | None = None, end: str | None = None) -> AsyncIterator[Connection]:
        try:
            connection = await self._pool.take()
        except (ValueError, *_DRIVER_ERRORS) as error:
            raise _unavailable(error) from error
        is_reusable = False  # a cancelled task may leave a statement running
        try:
            if begin:
                await connection.execute(begin)
            yield connection
            if end:
                await connection.execute(end)
            is_reusable = True
        except Exception as error:
            if not isinstance(error, TimeoutError):
                is_reusable = await _roll_back(connection)
            if _is_outage(error, connection):
                raise _unavailable(error) from error
            raise
        finally:
            self._pool.give_back(connection, is_reusable)


async def _roll_back(connection: Connection) -> bool:
    """End a connection's transaction, if it has one. Return whether that worked."""
    try:
        if not connection.is_closed() and connection.is_in_transaction():
            await connection.execute("ROLLBACK")
    except _DRIVER_ERRORS:
        return False
    return True


def _is_outage(error: Exception, connection: Connection) -> bool:
    if isinstance(error, ConnectionError | TimeoutError):
        return True
    if isinstance(error, _DRIVER_ERRORS) and connection.is_closed():
        return True
    return isinstance(error, asyncpg.PostgresError) and str(error.sqlstate).startswith(_TRANSIENT_STATES)


def _unavailable(error: Exception) -> Unavailable:
    detail = str(error).partition("\n")[0] or "it did not answer in time"
    return Unavailable("the registry's database is unavailable: try again shortly", detail)


@lru_cache(maxsize=1024)
def _numbered(sql: str) -> tuple[str, list[str]]:
    """Return a statement with `$1` in place of `:name`, as the driver wants it, and the names in that order."""
    names = list(dict.fromkeys(_PARAMETER.findall(sql)))
    numbered = _PARAMETER.sub(lambda match: f"${names.index(match[1]) + 1}", sql)
    return numbered, names


async def _fetch(connection: Connection, sql: str, params: Mapping[str, Any]) -> Sequence[asyncpg.Record]:
    numbered, names = _numbered(sql)
    return await connection.fetch(numbered, *[params[name] for name in names])


async def rows(connection: Connection, kind: type[_Row], sql: str, /, **params: Any) -> list[_Row]:
    """Return a query's rows as tuples of the type `kind`, whose fields it must select in their order."""
    records = await _fetch(connection, sql, params)
    assert not records or tuple(records[0].keys()) == kind._fields, f"{kind.__name__} does not match {sql}"
    return list(map(kind._make, records))


async def row(connection: Connection, kind: type[_Row], sql: str, /, **params: Any) -> _Row | None:
    """Return a query's first row, or None if it has none."""
    all_rows = await rows(connection, kind, sql, **params)
    return all_rows[0] if all_rows else None


def columns_of(kind: type[NamedTuple]) -> str:
    return ", ".join(kind._fields)


async def scalar(connection: Connection, sql: str, /, **params: Any) -> Any:
    """Return the first value of a query's first row, or None if it has no row."""
    records = await _fetch(connection, sql, params)
    return records[0][0] if records else None


async def column(connection: Connection, sql: str, /, **params: Any) -> list[Any]:
    """Return the first value of each of a query's rows."""
    return [record[0] for record in await _fetch(connection, sql, params)]


async def execute(connection: Connection, sql: str, /, **params: Any) -> int:
    """Run a statement, and return the number of rows that it changed."""
    numbered, names = _numbered(sql)
    status = await connection.execute(numbered, *[params[name] for name in names])
    count = status.rpartition(" ")[2]  # as in "UPDATE 3"
    return int(count) if count.isdigit() else 0


async def execute_many(connection: Connection, sql: str, params: Iterable[Mapping[str, Any]]) -> None:
    """Run a statement once for each set of parameters, without waiting between them."""
    numbered, names = _numbered(sql)
    await connection.executemany(numbered, [[one[name] for name in names] for one in params])


def insertion(table: str, columns: Iterable[str], **computed: str) -> str:
    """Return an INSERT whose columns come from the parameters of their names, or are `computed` by SQL."""
    values = {name: f":{name}" for name in columns} | computed
    names = ", ".join(f'"{name}"' for name in values)
    return f"INSERT INTO {table} ({names}) VALUES ({', '.join(values.values())})"


def assignments(columns: Iterable[str]) -> str:
    """Return what follows SET, for columns that come from the parameters of their names."""
    return ", ".join(f'"{name}" = :{name}' for name in columns)
