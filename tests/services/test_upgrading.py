"""A process stops serving once another has migrated its schema, and a migration mends what earlier versions left."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from registry.services.context import connect
from registry.services.operations import backup, integrity
from registry.services.settings import Settings
from registry.storage.database import migrate
from tests.release import released
from tests.support.builders import ADA
from tests.support.site import bearer, in_own_loop, sql, wait_until


def quiet(*_):
    pass


@pytest.mark.parametrize("read_only", [False, True])
def test_a_process_whose_schema_has_moved_past_it_stops_serving(start, read_only):
    site = start(read_only=read_only)
    site.sql("UPDATE alembic_version SET version_num = '9999'")
    assert site.try_publish().status_code == 503
    assert site.sql("SELECT FROM apps") == []
    wait_until(lambda: site.get("/healthz").status_code == 503, seconds=20)
    for path in ("/readyz", "/v1/apps", "/v1/me", "/"):
        assert site.get(path, headers=bearer(ADA)).status_code == 503
    assert "being upgraded" in site.get("/v1/apps").json()["error"]


def test_a_migration_waits_for_a_write_that_is_under_way(new_database, tmp_path):
    settings = Settings(database_url=new_database(migrated=False), data_dir=tmp_path)
    earlier = migrate.revisions()[-2]

    async def upgrade(target):
        async with connect(settings) as registry, registry.db.transaction() as transaction:
            await migrate.upgrade(transaction, target)

    async def write(threads):
        async with connect(settings) as registry:
            registry.revision = earlier
            async with registry.write():
                upgrading = threads.submit(in_own_loop, upgrade("head"))
                waiting = "SELECT FROM pg_locks WHERE NOT granted"
                wait_until(lambda: upgrading.done() or sql(settings.database_url, waiting))
                assert not upgrading.done()
        return upgrading

    in_own_loop(upgrade(earlier))
    with ThreadPoolExecutor(1) as threads:
        in_own_loop(write(threads)).result()


def test_blob_uses_and_sources_that_a_first_release_replica_left_stale_are_mended(start, new_database, tmp_path):
    released.load_rows(url := new_database(migrated=False))
    released.copy_of("data/blobs", tmp_path / "released/blobs")

    async def upgrade():
        async with connect(Settings(database_url=url, data_dir=tmp_path)) as registry, registry.write() as transaction:
            await migrate.upgrade(transaction, "0012")

    in_own_loop(upgrade())
    uses = sorted(sql(url, "SELECT * FROM blob_uses"))
    sql(url, "DELETE FROM blob_uses WHERE kind = 'bundle'")
    sql(url, "UPDATE blob_uses SET digest = $1", "0" * 64)
    sql(url, "UPDATE versions SET rules_revision = 1000")  # or deriving them again would replace the claim
    sql(
        url,
        """INSERT INTO claims (app, version, kind, subject, answer, since, standing)
           SELECT number, version, 'class', 'Stale', 'pack', 1, true FROM apps WHERE unpublished""",
    )
    site = start(database_url=url, data_dir=tmp_path / "released")
    assert sorted(site.sql("SELECT * FROM blob_uses")) == uses
    assert site.ok("/v1/sources", {"classes": ["Stale"]})["classes"] == [[]]


def test_an_app_that_the_second_release_erased_loses_its_names_and_keeps_its_slugs_taken(site, tmp_path):
    """Release 5bafb7c wrote the folder, after erasing an app that had two names. It is never to be made again."""
    site.call(backup.restore, Path(__file__).with_name("backup_with_an_erased_app"), quiet)
    assert site.names() == ["Kept"] and site.call(integrity.verify, quiet).problems == []
    site.call(backup.back_up, tmp_path / "backup", quiet)
    assert not any("leaked" in table.read_text() for table in tmp_path.glob("backup/tables-*/*"))

    [erasure] = json.loads((site.settings.data_dir / "blobs/erasures.json").read_bytes())
    assert site.try_publish(id=erasure["id"]).status_code == 403
    for name in ("leaked-first", "leaked-second"):
        assert site.publish(name)["slug"].startswith(f"ada/{name}-")
