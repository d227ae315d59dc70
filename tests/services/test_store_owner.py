"""A slip in the settings creates nothing and deletes nothing."""

import shutil

import pytest

from registry.cli.admin import moderation, operations
from registry.services import store_owner
from registry.services.context import connect, open_registry
from registry.services.mirror import sync
from registry.services.operations import backup, integrity
from registry.services.settings import Settings
from registry.storage.errors import SetupError
from tests.release import released
from tests.support.builders import b64, picture
from tests.support.processes import as_json, failure
from tests.support.site import ADMIN, in_own_loop, sql


def quiet(*_):
    pass


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run(url, folder, service, *arguments, opening=open_registry, **options):
    """A service with these settings, as a command would call it."""

    async def job():
        async with opening(Settings(database_url=url, data_dir=folder)) as registry:
            return await service(registry, *arguments, **options)

    return in_own_loop(job())


def environment(url, folder):
    return {"COMFY_APPS_DATABASE_URL": url, "COMFY_APPS_DATA_DIR": str(folder)}


def test_only_some_commands_create_a_registry(tmp_path, new_database):
    needs = {"backup": [tmp_path / "backup"], "block": ["pack", "x"], "transfer": ["a/b", "c"], "ban": ["a"]}
    needs |= {name: ["a/b"] for name in ("resolve", "reinstate", "nsfw")}
    needs |= {name: ["a/b", "--reason", "why"] for name in ("takedown", "erase")}
    needs |= {"drop-list": ["models"], "load-list": [__file__]}
    names = {command.name for command in operations.COMMANDS + moderation.COMMANDS}
    for name in sorted(names - {"migrate", "restore", "mirror", "import-worker"}):
        sentence = failure("admin", name, *needs.get(name, []), "--data-dir", tmp_path / "typo")
        assert sentence.startswith("Error: There is no registry here"), name
    blank = new_database(migrated=False)
    for url in (blank, new_database()):
        assert "There is no registry here" in failure("admin", "verify", env=environment(url, tmp_path / "typo"))
    assert list(tmp_path.iterdir()) == []
    assert sql(blank, "SELECT FROM pg_tables WHERE schemaname = 'public'") == []


def test_another_registrys_store_and_backup_are_refused(start, new_database, tmp_path):
    ours, other = start(), start()
    ours.publish()
    theirs = other.publish()["id"]
    store, folder = ours.settings.data_dir, tmp_path / "backup"
    ours.call(backup.back_up, folder, quiet)
    other.call(backup.back_up, tmp_path / "theirs", quiet)
    old = released.copy_of("backup", tmp_path / "released")
    before = files(store), files(folder), files(old)

    for target in (folder, old):
        with pytest.raises(SetupError, match="backup of another registry"):
            other.call(backup.back_up, target, quiet)
    with pytest.raises(SetupError, match="holds other files"):
        ours.call(backup.back_up, store, quiet)
    astray = start(database_url=other.settings.database_url, data_dir=store)
    for job in (
        lambda: astray.call(integrity.collect_garbage, quiet, force=True),
        lambda: astray.call(integrity.verify, quiet),
        lambda: astray.call(backup.back_up, tmp_path / "theirs", quiet),
        lambda: astray.call(store_owner.check_handover, force=False),
        lambda: run(new_database(), store, backup.restore, tmp_path / "theirs", quiet),
    ):
        with pytest.raises(SetupError, match="belongs to another registry"):
            job()
    assert astray.post(f"/v1/admin/apps/{theirs}/erase", {"reason": "why"}, headers=ADMIN).status_code == 409
    assert astray.try_publish().status_code == 503
    assert "belongs to another registry" in failure("serve", "--port", 0, env=environment(new_database(), store))
    assert (files(store), files(folder), files(old)) == before and other.bundle(theirs)


def test_a_released_store_is_claimed_by_its_own_database_alone(start, new_database, tmp_path):
    released.load_rows(url := new_database(migrated=False))
    store = released.copy_of("data/blobs", tmp_path / "released/blobs").parent
    before = files(store)

    def refused(database, folder):
        with pytest.raises(SetupError, match="nothing shows"):
            run(database, folder, integrity.collect_garbage, quiet, force=True)

    refused(new_database(), store)
    with pytest.raises(SetupError, match="no blob in common"):
        run(new_database(), store, store_owner.check_handover, force=False)
    run(
        restored := new_database(migrated=False),
        store,
        backup.restore,
        released.FIXTURES / "backup",
        quiet,
        opening=connect,
    )
    refused(restored, store)
    (tmp_path / "empty/blobs").mkdir(parents=True)
    refused(url, tmp_path / "empty")
    assert files(store) == before

    mistyped = start(data_dir=shutil.copytree(store, tmp_path / "copy"))
    mistyped.publish()
    refused(mistyped.settings.database_url, tmp_path / "copy")
    assert len(mistyped.blobs()) == len(before) + 1

    assert run(url, store, integrity.collect_garbage, quiet) == 1
    assert run(restored, store, store_owner.settle) == "guest"


def test_a_released_mirror_and_its_source_do_not_claim_each_others_stores(start):
    source, copy = start(), start()
    source.publish()
    copy.call(sync.mirror, source.url, quiet)
    copy.publish("Own")
    for site in (source, copy):  # as the migration leaves a released registry
        (site.settings.data_dir / "blobs/owner.json").unlink()
        site.sql("UPDATE facts SET name = 'may_inherit_store' WHERE name = 'store_claim'")
    source.publish("Second")
    copy.call(sync.mirror, source.url, quiet)
    for site, other in ((source, copy), (copy, source)):
        assert run(site.settings.database_url, other.settings.data_dir, store_owner.settle) == "unclaimed"
    assert [site.call(store_owner.settle) for site in (source, copy)] == ["holder", "holder"]


def test_a_restored_database_deletes_nothing_until_it_is_handed_the_store(start, new_database, tmp_path):
    old = start()
    app_id, store = old.publish(thumbnail_b64=b64(picture()))["id"], old.settings.data_dir
    old.call(backup.back_up, tmp_path / "backup", quiet)
    later = old.publish("Later")["id"]
    run(url := new_database(), store, backup.restore, tmp_path / "backup", quiet)
    new = start(database_url=url, data_dir=store)
    with pytest.raises(SetupError, match=r"was restored.*take-store"):
        new.call(integrity.collect_garbage, quiet, force=True)
    assert new.post(f"/v1/admin/apps/{app_id}/erase", {"reason": "why"}, headers=ADMIN).status_code == 409
    assert old.call(integrity.collect_garbage, quiet) == 0 and old.bundle(later) and new.bundle(app_id)

    fresh = new.publish("Fresh")["id"]
    with pytest.raises(SetupError, match="has published into this blob store too"):
        old.call(integrity.collect_garbage, quiet)

    assert "--yes" in failure("admin", "take-store", env=environment(url, store))
    as_json("admin", "take-store", "--yes", env=environment(url, store))
    for job in ((integrity.collect_garbage, quiet), (backup.back_up, tmp_path / "backup", quiet)):
        with pytest.raises(SetupError, match="handed to another database"):
            old.call(*job)
    assert old.try_publish("Too late").status_code == 503
    assert new.call(integrity.collect_garbage, quiet) == 1 and new.bundle(fresh)
    new.call(backup.back_up, tmp_path / "backup", quiet)
    assert new.call(integrity.verify, quiet).problems == []
