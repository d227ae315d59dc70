import asyncio

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from registry.services.context import connect, open_registry
from registry.services.settings import Settings
from registry.storage.database import migrate
from registry.storage.database.tables import metadata
from registry.storage.errors import SetupError
from tests.support.site import sql

pytestmark = pytest.mark.anyio


async def test_the_migrations_make_the_tables_as_declared_and_need_no_extension(new_database, tmp_path):
    url = new_database()
    async with open_registry(Settings(database_url=url, data_dir=tmp_path)) as registry, registry.db.autocommit() as db:
        assert (
            await migrate.through_sqlalchemy(
                db, lambda sync: compare_metadata(MigrationContext.configure(sync), metadata)
            )
            == []
        )
    assert sql(url, "SELECT extname FROM pg_extension") == [("plpgsql",)]


async def test_of_replicas_that_start_together_one_migrates(new_database, tmp_path):
    settings = Settings(database_url=new_database(migrated=False), data_dir=tmp_path)

    async def replica():
        async with connect(settings) as registry, registry.db.transaction() as transaction:
            return await migrate.upgrade(transaction)

    assert sorted(await asyncio.gather(*(replica() for _ in range(4)))) == [False, False, False, True]


@pytest.mark.parametrize("read_only", [False, True])
async def test_a_program_older_than_its_schema_refuses_to_start(new_database, tmp_path, read_only):
    sql(url := new_database(), "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(SetupError, match="newer than this program"):
        async with open_registry(Settings(database_url=url, data_dir=tmp_path, read_only=read_only)):
            pass


def test_a_hosted_databases_url_works_as_it_is(new_database, start):
    url = new_database().replace("postgresql://", "postgres://") + "&sslmode=disable&channel_binding=prefer"
    assert start(database_url=url).publish()["ok"]
