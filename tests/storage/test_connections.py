import asyncio

import pytest

from registry.storage.database import migrate, pool
from registry.storage.database.connections import Database, column, execute, scalar
from registry.storage.errors import Unavailable

pytestmark = pytest.mark.anyio

OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"


@pytest.fixture
async def db(new_database):
    database = Database(new_database(migrated=False), 2, None)
    async with database.autocommit() as connection:
        await execute(connection, "CREATE TABLE notes (note int)")
    yield database
    assert database.connections_in_use() == 0
    await database.close()


async def read(db, sql):
    async with db.autocommit() as connection:
        return await column(connection, sql)


async def until(db, sql, expected):
    async with asyncio.timeout(20):
        while await read(db, sql) != expected:
            await asyncio.sleep(0.01)


async def test_a_transaction_that_raises_is_undone_and_its_connection_is_kept(db):
    with pytest.raises(KeyError):
        async with db.transaction() as first:
            assert await execute(first, "INSERT INTO notes VALUES (:note), (:note)", note=1) == 2
            raise KeyError
    async with db.transaction() as second:
        await execute(second, "INSERT INTO notes VALUES (2)")
    assert second is first
    assert await read(db, "SELECT note FROM notes") == [2]


async def test_a_migration_is_undone_with_its_transaction(db):
    with pytest.raises(KeyError):
        async with db.transaction() as transaction:
            await migrate.upgrade(transaction)
            raise KeyError
    assert await read(db, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == ["notes"]


async def test_a_cancelled_task_leaves_neither_its_writes_nor_its_statement(db):
    async def write_and_hang():
        async with db.transaction() as transaction:
            await execute(transaction, "INSERT INTO notes VALUES (1)")
            await execute(transaction, "SELECT pg_sleep(600)")

    sleepers = f"SELECT count(*) {OTHERS} AND wait_event = 'PgSleep'"
    task = asyncio.create_task(write_and_hang())
    await until(db, sleepers, [1])
    task.cancel()
    await asyncio.wait([task])
    await until(db, sleepers, [0])
    assert await read(db, "SELECT note FROM notes") == []


async def test_a_lost_connection_fails_one_request_and_no_more(db):
    with pytest.raises(Unavailable):
        async with db.autocommit() as first:
            await read(db, "SELECT 1")  # leaves a second connection idle
            await column(first, f"SELECT pg_terminate_backend(pid) {OTHERS}")
            await scalar(first, "SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(5)")
    assert await asyncio.gather(read(db, "SELECT 1"), read(db, "SELECT 2")) == [[1], [2]]


async def test_a_full_pool_makes_callers_wait_but_not_for_ever(db, monkeypatch):
    assert await asyncio.gather(*(read(db, f"SELECT {n}") for n in range(9))) == [[n] for n in range(9)]
    monkeypatch.setattr(pool, "WAIT_SECONDS", 0.01)
    async with db.autocommit(), db.autocommit():
        with pytest.raises(Unavailable):
            await read(db, "SELECT 1")
