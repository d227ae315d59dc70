import gzip
import hashlib
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from registry import disk
from registry.services.mirror import sync
from registry.services.moderation import erasure
from registry.services.operations import backup, integrity, upkeep
from registry.storage.blobs.file_store import FileStore
from registry.storage.database.tables import metadata
from tests.support.builders import ADA, BOB, b64, node, picture, prompt
from tests.support.processes import as_json, comfy_apps, failure
from tests.support.site import ADMIN, bearer, wait_until

MARK = "zqxmark"


def quiet(*_):
    pass


def publish_marked(site):
    """Two versions with the mark in every text."""
    app_id = None
    for word, colour in (("old", "red"), ("new", "teal")):
        marked = MARK + word
        app_id = site.publish(
            f"{marked}name",
            description=f"# {marked}text about a lighthouse",
            tags=[f"{marked}tag"],
            changelog=marked,
            license=marked,
            pricing_json=f'"{marked}"',
            prompt=prompt() | {"1": node(f"{marked}Loader", ckpt_name=f"{marked}model.safetensors")},
            workflow={"nodes": [{"id": 1, "type": marked, "title": marked, "pos": [0, 0], "size": [200, 90]}]},
            app_mode={"inputs": [{"nodeId": 6, "widget": "text", "label": marked, "kind": "text"}]},
            thumbnail_b64=b64(picture(colour=colour)),
            **({"id": app_id} if app_id else {}),
        )["id"]
    site.ok(f"/v1/apps/{app_id}/report", {"reason": f"It says {MARK}"})
    site.star(app_id, "abcd")
    return app_id


def marked_files(folder):
    return {path.name for path in folder.rglob("*") if path.is_file() and MARK.encode() in path.read_bytes().lower()}


def marked_places(site):
    def holds(value):
        if isinstance(value, bytes) and value.startswith(b"\x1f\x8b\x08"):
            value = gzip.decompress(value)
        return MARK in str(value).lower()

    names = [name for (name,) in site.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    assert set(names) >= set(metadata.tables)
    tables = {name for name in names if any(holds(value) for row in site.sql(f"SELECT * FROM {name}") for value in row)}
    return tables | marked_files(site.settings.data_dir)


def erase(site, app_id):
    return site.post(f"/v1/admin/apps/{app_id}/erase", {"reason": "A leak"}, headers=ADMIN)


def settings_of(database_url, data_dir):
    return {"COMFY_APPS_DATABASE_URL": database_url, "COMFY_APPS_DATA_DIR": str(data_dir)}


def test_nothing_of_an_erased_app_is_left_but_its_id(site, tmp_path):
    other = site.publish("Other", description="A lighthouse", thumbnail_b64=b64(picture(colour="teal")))["id"]
    others_blobs = site.blobs()
    app_id = publish_marked(site)
    slug, name = site.app(app_id)["slug"], site.app(app_id)["name"]
    site.call(backup.back_up, tmp_path / "backup", quiet)
    assert marked_places(site) >= {"apps", "slugs", "versions", "cards", "search", "words", "reports"}
    assert len(marked_files(tmp_path / "backup/blobs")) == 2

    env = settings_of(site.settings.database_url, site.settings.data_dir)
    assert "--yes" in failure("admin", "erase", slug, "--reason", "A leak", env=env) and site.bundle(app_id)
    assert as_json("admin", "erase", slug, "--reason", "A leak", "--yes", env=env)["ok"]
    assert marked_places(site) == set() and site.blobs() == others_blobs
    assert site.names(q="lighthuose") == ["Other"] and site.get(f"/v1/apps/{other}/thumbnail").is_success
    assert site.call(integrity.verify, quiet).problems == []
    site.call(backup.back_up, tmp_path / "backup", quiet)
    assert marked_files(tmp_path / "backup") == set()

    assert erase(site, app_id).json()["count"] == 0
    entries = site.get("/v1/admin/audit", params={"subject": app_id}, headers=ADMIN).json()["entries"]
    assert [(entry["action"], entry["detail"]) for entry in entries[:-2]] == [("erase", "A leak")]
    assert site.post(f"/v1/admin/apps/{app_id}/restore", headers=ADMIN).status_code == 409
    assert site.post(f"/v1/apps/{app_id}/restore", headers=bearer(ADA)).status_code == 403
    assert [site.try_publish(id=app_id, key=key).status_code for key in (ADA, BOB)] == [403, 403]
    for path in (f"/v1/apps/{app_id}", f"/v1/apps/{app_id}/bundle?version=1", f"/apps/{slug}"):
        assert site.get(path).status_code == 404
    assert as_json("admin", "erase", slug, "--reason", "A leak", "--yes", env=env)["ok"]
    assert site.publish(name)["slug"].startswith(f"{slug}-")


@pytest.mark.parametrize("finisher", ["again", "upkeep"])
def test_an_erasure_that_was_cut_short_is_finished(site, monkeypatch, finisher):
    app_id, delete = publish_marked(site), FileStore.delete

    def delete_and_fail(*arguments):
        delete(*arguments)
        raise OSError("the disk is gone")

    with monkeypatch.context() as patch:
        patch.setattr(FileStore, "delete", delete_and_fail)
        reply = erase(site, app_id)
    assert (reply.status_code, "not yet wholly erased" in reply.text) == (503, True)
    assert site.names() == [] and site.call(integrity.verify, quiet).problems == []
    if finisher == "again":
        assert erase(site, app_id).is_success
    else:
        site.call(upkeep.finish_erasures)
    assert marked_places(site) == set() and site.blobs() == [] and site.call(erasure.finish) == 0


def test_a_mirror_unlists_an_erased_app_and_erases_it_only_if_asked(start):
    source, copy = start(), start()
    app_id, kept = publish_marked(source), source.publish("Kept")
    copy.call(sync.mirror, source.url, quiet)
    assert erase(source, app_id).json()["count"] == 4
    outcome = copy.call(sync.mirror, source.url, quiet)
    assert (outcome.removals, outcome.erasures, copy.names()) == (1, 0, ["Kept"]) and "versions" in marked_places(copy)

    assert copy.call(sync.mirror, source.url, quiet, from_start=True, erase=True).erasures == 1
    assert marked_places(copy) == set() and copy.blobs() == [kept["sha256"]]
    assert hashlib.sha256(copy.get(f"/v1/apps/{kept['id']}/bundle").content).hexdigest() == kept["sha256"]

    erase(copy, kept["id"]).raise_for_status()
    source.publish("Kept", id=kept["id"], description="Again")
    outcome = copy.call(sync.mirror, source.url, quiet)
    assert [app.reason for app in outcome.left_out] == ["it was erased here"] and copy.blobs() == []


@pytest.mark.parametrize("restored", ["after the erasure", "before it"])
def test_an_earlier_backup_does_not_bring_an_erased_app_back(start, new_database, tmp_path, restored):
    site = start()
    app_id = publish_marked(site)
    site.publish("Kept")
    site.call(backup.back_up, tmp_path / "backup", quiet)
    place = {"database_url": new_database(migrated=False), "data_dir": site.settings.data_dir}
    env = settings_of(**place)
    if restored == "after the erasure":
        erase(site, app_id).raise_for_status()
        result = comfy_apps("admin", "restore", tmp_path / "backup", env=env)
    else:
        comfy_apps("admin", "restore", tmp_path / "backup", env=env)
        erase(site, app_id).raise_for_status()
        result = comfy_apps("admin", "take-store", "--yes", env=env)

    again = start(**place)
    assert again.names() == ["Kept"] and marked_places(again) == set()
    assert "records their erasure: 1." in result.stderr
    assert again.call(integrity.verify, quiet).problems == []
    assert again.try_publish(id=app_id).status_code == 403
    assert again.get("/v1/changes").json()["changes"][-1]["kind"] == "erase"


KILLED_WRITER = """
import os, pathlib, sys
from registry.storage.blobs.file_store import FileStore

os.fsync = lambda descriptor: os._exit(0)
FileStore(pathlib.Path(sys.argv[1])).put("ab" * 32, sys.argv[2].encode())
"""


@pytest.mark.parametrize("job", ["erase", "gc", "backup"])
def test_the_draft_of_a_writer_that_was_killed_is_deleted(site, tmp_path, job):
    app_id = site.publish()["id"]
    site.call(backup.back_up, tmp_path / "backup", quiet)
    store = (tmp_path / "backup" if job == "backup" else site.settings.data_dir) / "blobs"
    (store / "ab").mkdir(exist_ok=True)
    subprocess.run([sys.executable, "-c", KILLED_WRITER, store, MARK], check=True)
    assert len(marked_files(store)) == 1
    if job == "erase":
        erase(site, app_id).raise_for_status()
    elif job == "gc":
        site.call(integrity.collect_garbage, quiet)
    else:
        site.call(backup.back_up, tmp_path / "backup", quiet)
    assert marked_files(store) == set()


def test_the_draft_of_a_writer_that_is_alive_is_spared(tmp_path, monkeypatch):
    store, move = FileStore(tmp_path), disk.move
    with ThreadPoolExecutor(1) as thread:

        def move_after_a_sweep(*arguments, **options):
            with pytest.raises(TimeoutError):
                thread.submit(store.delete_drafts).result(timeout=0.2)
            move(*arguments, **options)

        monkeypatch.setattr(disk, "move", move_after_a_sweep)
        store.put("ab" * 32, b"whole")
    assert (tmp_path / "ab" / ("ab" * 32)).read_bytes() == b"whole"


def test_erasures_queue_and_leave_the_pool_to_readers(site, monkeypatch):
    app_ids = [site.publish(f"App {number}")["id"] for number in range(24)]
    kept = site.publish("Kept")["id"]
    deleting, go_on, delete = threading.Event(), threading.Event(), FileStore.delete
    arrived, begin_erasing = [], erasure.erase

    def delete_slowly(*arguments):
        deleting.set()
        go_on.wait(60)
        delete(*arguments)

    async def counted(*arguments, **options):
        arrived.append(arguments)
        return await begin_erasing(*arguments, **options)

    monkeypatch.setattr(FileStore, "delete", delete_slowly)
    monkeypatch.setattr(erasure, "erase", counted)
    with ThreadPoolExecutor(24) as threads:
        erasures = [threads.submit(erase, site, app_id) for app_id in app_ids]
        wait_until(lambda: len(arrived) == 24 and (deleting.is_set() or erasures[0].done()))
        reads = [site.get(f"/v1/apps/{kept}").status_code for _ in range(10)]
        go_on.set()
    assert reads == [200] * 10
    assert [erasure.result().json() for erasure in erasures] == [{"ok": True, "count": 1}] * 24
    assert site.names() == ["Kept"] and len(site.blobs()) == 1
