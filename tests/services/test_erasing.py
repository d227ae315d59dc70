import gzip
import hashlib

import pytest

from registry.services.moderation import erasing
from registry.services.operations import backup, integrity, mirror, upkeep
from registry.storage.blobs.file_store import FileStore
from registry.storage.database.tables import metadata
from tests.support.builders import ADA, BOB, b64, node, picture, prompt
from tests.support.processes import as_json, failure
from tests.support.site import ADMIN, bearer

MARK = "zqxmark"


def quiet(*_):
    pass


def publish_marked(site):
    """Two versions with the mark in every text but their first names, which make the slugs."""
    app_id = None
    for word, colour in (("old", "red"), ("new", "teal")):
        marked = MARK + word
        app_id = site.publish(
            f"{word} {'x' * 48} {marked}name",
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


def test_nothing_of_an_erased_app_is_left_but_its_id_and_slugs(site, tmp_path):
    other = site.publish("Other", description="A lighthouse", thumbnail_b64=b64(picture(colour="teal")))["id"]
    others_blobs = site.blobs()
    app_id = publish_marked(site)
    slug, name = site.app(app_id)["slug"], site.app(app_id)["name"]
    site.call(backup.back_up, tmp_path / "backup", quiet)
    assert marked_places(site) >= {"apps", "versions", "cards", "search", "words", "reports"}
    assert len(marked_files(tmp_path / "backup/blobs")) == 2

    env = {"COMFY_APPS_DATABASE_URL": site.settings.database_url, "COMFY_APPS_DATA_DIR": str(site.settings.data_dir)}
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
    assert marked_places(site) == set() and site.blobs() == [] and site.call(erasing.finish) == 0


def test_a_mirror_unlists_an_erased_app_and_erases_it_only_if_asked(start):
    source, copy = start(), start()
    app_id, kept = publish_marked(source), source.publish("Kept")
    copy.call(mirror.mirror, source.url, quiet)
    assert erase(source, app_id).json()["count"] == 4
    outcome = copy.call(mirror.mirror, source.url, quiet)
    assert (outcome.removals, outcome.erasures, copy.names()) == (1, 0, ["Kept"]) and "versions" in marked_places(copy)

    assert copy.call(mirror.mirror, source.url, quiet, from_start=True, erase=True).erasures == 1
    assert marked_places(copy) == set() and copy.blobs() == [kept["sha256"]]
    assert hashlib.sha256(copy.get(f"/v1/apps/{kept['id']}/bundle").content).hexdigest() == kept["sha256"]

    erase(copy, kept["id"]).raise_for_status()
    source.publish("Kept", id=kept["id"], description="Again")
    outcome = copy.call(mirror.mirror, source.url, quiet)
    assert [app.reason for app in outcome.left_out] == ["it was erased here"] and copy.blobs() == []
