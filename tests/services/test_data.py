"""backup, restore, verify and gc."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from registry.services import throttle
from registry.services.context import connect
from registry.services.operations import backup, integrity
from registry.services.settings import Settings
from registry.storage.blobs.file_store import FileStore
from registry.storage.blobs.store import digest_of
from registry.storage.errors import SetupError
from tests.support import s3
from tests.support.builders import ADA, BOB, b64, picture
from tests.support.processes import as_json, comfy_apps, failure, serve
from tests.support.site import ADMIN, bearer, in_own_loop, wait_until


def quiet(*_):
    pass


def fill(site):
    app_id = site.publish("Tab\tand \\N 猫", description="a\nb", tags=["x,y"], thumbnail_b64=b64(picture()))["id"]
    site.publish("Renamed", id=app_id, changelog="Two")
    site.publish("Hidden", key=BOB, creator="Bob", hidden=True)
    site.star(app_id, "abcd")
    site.ok(f"/v1/apps/{app_id}/ran")
    return app_id


def view(site):
    parts = ("", "/versions", "/bundle", "/bundle?version=1", "/thumbnail")
    paths = [f"/v1/apps/{app['id']}{part}" for app in site.everything() for part in parts]
    return [site.get(path).content for path in (*paths, "/v1/apps?q=renamd", "/v1/changes")]


@pytest.fixture
def restored(new_database, tmp_path, start):
    def restored(folder):
        place = {"database_url": new_database(migrated=False), "data_dir": tmp_path / "restored"}

        async def restore():
            async with connect(Settings(**place)) as registry:
                await backup.restore(registry, folder, quiet)

        in_own_loop(restore())
        return start(**place)

    return restored


def test_an_embedded_registry_grows_up_into_postgres_and_s3(open_folder, tmp_path, new_database, start):
    with serve(tmp_path / "log", "--data-dir", open_folder / "data") as small:
        app_id = fill(small)
        assert as_json("admin", "backup", tmp_path / "backup", "--data-dir", open_folder / "data")["blobs"] == 4
        before = view(small)
    with s3.moto() as endpoint:
        grown = {"database_url": new_database(migrated=False), **s3.new_bucket(endpoint)}
        env = {f"COMFY_APPS_{name.upper()}": value for name, value in grown.items()}
        comfy_apps("admin", "restore", tmp_path / "backup", env=env)
        assert "already holds data" in failure("admin", "restore", tmp_path / "backup", env=env)
        assert as_json("admin", "verify", env=env) == {"ok": True, "blobs": 4, "problems": []}
        site = start(**grown, read_only=True)
        assert view(site) == before
        site = start(**grown)
        assert site.publish("Again", id=app_id)["version"] == 3 and site.publish("New")["slug"] == "ada/new"


def test_data_from_the_first_schema_opens_through_all_migrations(restored):
    """The folder was written by `admin backup` at the first schema. It is never to be made again."""
    site = restored(Path(__file__).with_name("first_schema_backup"))
    [hidden, app] = site.everything()
    assert (hidden["slug"], hidden["hide_workflow"]) == ("bob/hidden", True)
    assert (
        app.items() >= {"slug": "ada/renamed", "version": 2, "stars": 1, "runs": 1, "score": 4, "tags": ["x,y"]}.items()
    )
    assert site.get("/v1/apps/by-slug/ada/tab-and-n-mao").json()["app"]["id"] == app["id"]
    assert site.bundle(app["id"], version=1)["manifest"]["name"] == "Tab and \\N 猫"
    assert site.names(q="renamd") == site.names(tag="x,y", node="KSampler") == ["Renamed"]
    assert site.get(f"/v1/apps/{app['id']}/starred?key=abcd").json()["starred"]
    assert [own["status"] for own in site.get("/v1/me/apps", headers=bearer(ADA)).json()["apps"]] == ["removed", "live"]
    assert site.get("/v1/admin/reports", headers=ADMIN).json()["reports"][0]["reasons"] == ["Odd"]
    assert site.call(integrity.verify, quiet).problems == []
    assert site.publish(id=app["id"])["version"] == 3


def test_an_interrupted_backup_leaves_the_earlier_one_and_can_be_run_again(site, tmp_path, restored):
    fill(site)
    site.call(backup.back_up, tmp_path / "backup", quiet)
    site.publish("Later")

    def interrupt(stage, *_):
        if stage == "Copying blobs":
            raise InterruptedError

    with pytest.raises(InterruptedError):
        site.call(backup.back_up, tmp_path / "backup", interrupt)
    assert restored(tmp_path / "backup").names() == ["Hidden", "Renamed"]
    site.call(backup.back_up, tmp_path / "backup", quiet)
    assert view(restored(tmp_path / "backup")) == view(site)
    assert len(list(tmp_path.glob("backup/tables-*"))) == 1


@pytest.mark.parametrize("victim", ["tables-*/apps.tsv", "blobs/*/*", "backup.json"])
def test_a_damaged_backup_restores_nothing(start, tmp_path, victim):
    site, empty = start(), start()
    fill(site)
    site.call(backup.back_up, tmp_path / "backup", quiet)
    shutil.copytree(tmp_path / "backup", tmp_path / "damaged")
    next((tmp_path / "damaged").glob(victim)).write_bytes(b"")
    with pytest.raises(SetupError, match="damaged"):
        empty.call(backup.restore, tmp_path / "damaged", quiet)
    assert empty.names() == []
    empty.call(backup.restore, tmp_path / "backup", quiet)
    assert view(empty) == view(site)


def test_a_backup_of_an_earlier_schema_restores_into_an_empty_registry_of_this_one(site):
    site.call(backup.restore, Path(__file__).with_name("first_schema_backup"), quiet)
    assert site.names() == ["Hidden", "Renamed"]
    assert site.call(integrity.verify, quiet) == integrity.Verdict(blobs=5)


def test_gc_verify_backup_and_quota_follow_a_new_kind_of_blob(site, tmp_path, restored):
    def stored_bytes():
        return site.get("/v1/me", headers=bearer(ADA)).json()["stored_bytes"]

    site.publish()
    before, digest, store = stored_bytes(), digest_of(b"sample"), FileStore(site.settings.data_dir / "blobs")
    store.put(digest, b"sample")
    site.sql("INSERT INTO blob_uses (app, kind, version, digest, size) VALUES (1, 'sample', 1, $1, 6)", digest)
    assert (stored_bytes() - before, site.call(integrity.collect_garbage, quiet)) == (6, 0)
    site.call(backup.back_up, tmp_path / "backup", quiet)
    assert digest in restored(tmp_path / "backup").blobs()
    store.delete(digest)
    problem = f"blob {digest} is missing: it is the sample of ada/portrait-studio@1"
    assert site.call(integrity.verify, quiet).problems == [problem]


def test_a_backup_has_no_hash_of_an_address(start, tmp_path, restored):
    site = start(rate_limits=True, trusted_proxies="127.0.0.1")
    app_id = fill(site)
    site.ok(f"/v1/apps/{app_id}/ran", {"star_key": "abcd"}, headers={"x-forwarded-for": "198.51.100.1"})
    uses = [("127.0.0.1", ""), ("127.0.0.1", "origin"), ("198.51.100.1", "points")]
    hashes = [throttle.address_hash(site.registry, address, purpose) for address, purpose in uses]
    stored = site.sql("SELECT marker FROM run_marks UNION SELECT address FROM points UNION SELECT address FROM origins")
    assert set(hashes) <= {value for (value,) in stored}
    site.call(backup.back_up, tmp_path / "backup", quiet)
    tables = "".join(table.read_text() for table in tmp_path.glob("backup/tables-*/*"))
    assert [value for value in hashes if value.hex() in tables] == []

    again = restored(tmp_path / "backup")
    again.ok(f"/v1/apps/{app_id}/ran", {"star_key": "abcd"})
    assert again.app(app_id) == site.app(app_id) and again.call(integrity.verify, quiet).problems == []


def test_verify_names_what_is_wrong(site):
    app_id = fill(site)
    [new, old] = [version["sha256"] for version in site.get(f"/v1/apps/{app_id}/versions").json()["versions"]]
    store = FileStore(site.settings.data_dir / "blobs")
    store.delete(old)
    store.put(new, b"rot")
    site.sql("UPDATE ranks SET stars = 5, score = 9 WHERE stars = 1")
    site.sql("UPDATE apps SET tags = '{other}' WHERE id = $1", app_id)
    assert set(site.call(integrity.verify, quiet).problems) == {
        f"blob {old} is missing: it is ada/renamed@1",
        f"blob {new} is damaged: it is ada/renamed@2",
        "the star count of ada/renamed is 5 and should be 1",
        "the score of ada/renamed is 9 and should be 4",
        "the card of ada/renamed is out of date",
    }


def test_gc_takes_only_orphans(site):
    app_id = fill(site)
    site.publish(id=app_id, hidden=True, thumbnail_b64=b64(picture(colour="red")))
    site.delete(f"/v1/apps/{app_id}", headers=bearer(ADA))
    assert [site.call(integrity.collect_garbage, quiet, dry=dry) for dry in (True, False, False)] == [1, 1, 0]
    assert site.call(integrity.verify, quiet) == integrity.Verdict(blobs=5)
    for n in range(101):
        FileStore(site.settings.data_dir / "blobs").put(digest_of(bytes(n)), bytes(n))
    with pytest.raises(SetupError, match="wrong database"):
        site.call(integrity.collect_garbage, quiet)
    assert site.call(integrity.collect_garbage, quiet, force=True) == 101


def test_a_server_deletes_dropped_blobs_by_itself(start):
    site = start()
    shared, own = b64(picture()), b64(picture(colour="red"))
    other = site.publish("Other", thumbnail_b64=shared)["id"]
    app_id = site.publish(thumbnail_b64=shared)["id"]
    for thumbnail in (own, b64(picture(colour="blue"))):
        site.publish(id=app_id, thumbnail_b64=thumbnail)
    before = len(site.blobs())
    start(database_url=site.settings.database_url, data_dir=site.settings.data_dir)
    wait_until(lambda: len(site.blobs()) == before - 1, seconds=20)
    assert site.get(f"/v1/apps/{other}/thumbnail").is_success and site.call(integrity.verify, quiet).problems == []


def test_gc_spares_the_blob_of_a_publish_that_has_not_committed(site, monkeypatch):
    written, go_on, put = threading.Event(), threading.Event(), FileStore.put

    def put_and_pause(*arguments):
        put(*arguments)
        written.set()
        go_on.wait(60)

    monkeypatch.setattr(FileStore, "put", put_and_pause)
    with ThreadPoolExecutor(2) as threads:
        publish = threads.submit(site.publish)
        assert written.wait(60)
        gc = threads.submit(site.call, integrity.collect_garbage, quiet)
        wait_until(lambda: gc.done() or site.sql("SELECT FROM pg_locks WHERE NOT granted"))
        go_on.set()
    assert gc.result() == 0 and site.bundle(publish.result()["id"])
