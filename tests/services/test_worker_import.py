import json
import sqlite3
import uuid
from contextlib import closing

import pytest

from registry.services.operations import integrity, worker_import
from registry.storage.errors import SetupError
from tests.support.builders import ADA, BOB, key, node, picture, prompt
from tests.support.hanging import hanging, row_locks
from tests.support.site import ADMIN, NOON

SCHEMA = """
CREATE TABLE apps (id, slug, creator_id, creator_name, name, description, version, hide_workflow, nsfw, hosted_only,
                   pricing_json, star_count, run_count, hidden, created_at, updated_at);
CREATE TABLE stars (app_id, user_key, created_at);
CREATE TABLE run_marks (app_id, marker, day);
CREATE TABLE reports (id INTEGER PRIMARY KEY AUTOINCREMENT, app_id, reason, created_at);"""
FIRST, IMPOSTOR, REMOVED, LEAKY, LOST = (str(uuid.UUID(int=n)) for n in range(1, 6))


def quiet(*_):
    pass


@pytest.fixture
def export(tmp_path):
    for folder in ("bundles", "thumbs"):
        (tmp_path / folder).mkdir()
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(SCHEMA)

        def add(app_id, slug, owner, nodes, created_at, stars=0, runs=0, hidden=0):
            name = "It's; 猫"
            row = [
                app_id,
                slug,
                key(owner),
                "Ada",
                name,
                "a\nb",
                7,
                0,
                0,
                1,
                "{}",
                stars,
                runs,
                hidden,
                created_at,
                900,
            ]
            db.execute(f"INSERT INTO apps VALUES ({', '.join('?' * 16)})", row)
            bundle = {"format": 1, "manifest": {"id": app_id, "name": name}, "prompt": nodes, "workflow": {"nodes": []}}
            if nodes:
                (tmp_path / "bundles" / f"{app_id}.json").write_text(json.dumps(bundle))

        add(IMPOSTOR, "ada/second", BOB, prompt(), None)
        add(FIRST, "ada/first", ADA, {"5:2": node("A")}, 100, stars=3, runs=9)
        add(REMOVED, "ada/removed", ADA, prompt(), 200, hidden=1)
        add(LEAKY, "ada/leaky", ADA, {"1": node("A", api_key="sk-" + key("token"))}, 300, stars=2)
        add(LOST, "ada/lost", ADA, None, 400)
        add("-" * 36, "ada/dashes", ADA, prompt(), 500)
        db.executemany(
            "INSERT INTO stars VALUES (?, ?, ?)", [(FIRST, key("new-key"), NOON - 9), (FIRST, key("old-key"), None)]
        )
        marks = [(FIRST, key("new-key"), day) for day in ("2027-01-15", "2027-01-09", "2027-01-08")]
        db.executemany("INSERT INTO run_marks VALUES (?, ?, ?)", marks)
        db.executemany("INSERT INTO reports VALUES (NULL, ?, 'Odd', NULL)", [(FIRST,), (LOST,)])
        script = "\r\n".join(["PRAGMA defer_foreign_keys=TRUE;", *db.iterdump()])
    (tmp_path / "export.sql").write_bytes(script.encode("utf-8-sig"))
    (tmp_path / "thumbs" / f"{FIRST}.png").write_bytes(picture(kind="JPEG"))
    (tmp_path / "thumbs" / f"{IMPOSTOR}.png").write_bytes(b"not a picture")
    return tmp_path / "export.sql", tmp_path


def test_a_worker_is_taken_over_whole(site, export):
    outcome = site.call(worker_import.import_worker, *export, quiet)
    reasons = {app.slug: app.reason for app in outcome.left_out}
    causes = {"ada/leaky": "api_key", "ada/lost": "missing", "ada/dashes": "UUID", "ada/second": "only its thumbnail"}
    assert reasons.keys() == causes.keys() and all(causes[slug] in reasons[slug] for slug in causes)
    assert outcome.versions == 3 and site.call(worker_import.import_worker, *export, quiet).versions == 0
    assert site.call(integrity.verify, quiet).problems == []

    kept = {"slug": "ada/first", "handle": "ada", "name": "It's; 猫", "version": 7, "created_at": 100, "pricing": {}}
    site.ok(f"/v1/apps/{FIRST}/ran", {"star_key": "new-key"})
    site.star(FIRST, "old-key")
    assert site.app(FIRST).items() >= {**kept, "stars": 3, "runs": 9, "score": 5, "has_thumbnail": True}.items()
    assert all(map(str.isdigit, site.bundle(FIRST)["prompt"]))
    impostor = site.app(IMPOSTOR)
    assert (impostor["slug"], impostor["handle"][:4], impostor["created_at"]) == ("ada/second", "ada-", 900)
    assert [group["app"]["id"] for group in site.get("/v1/admin/reports", headers=ADMIN).json()["reports"]] == [FIRST]

    assert [site.get(f"/v1/apps/{app_id}").status_code for app_id in (REMOVED, LEAKY, LOST)] == [404] * 3
    assert site.publish("First", id=FIRST).items() >= {"slug": "ada/first", "version": 8}.items()
    assert [site.try_publish(id=REMOVED).status_code, site.try_publish(id=LEAKY, key=BOB).status_code] == [403, 403]
    assert site.app(site.publish("Leaky", id=LEAKY)["id"]).items() >= {"slug": "ada/leaky", "stars": 2}.items()


def test_an_import_locks_no_row_while_it_stores_and_brings_back_no_erased_app(site, export, monkeypatch):
    with hanging(monkeypatch, lambda: site.call(worker_import.import_worker, *export, quiet)) as importing:
        assert row_locks(site) == []
    assert importing.result().versions == 3
    assert site.ok(f"/v1/admin/apps/{FIRST}/erase", {"reason": "why"}, headers=ADMIN)["count"] == 2
    blobs = site.blobs()
    again = site.call(worker_import.import_worker, *export, quiet)
    assert (FIRST, "it was erased here") in [(app.id, app.reason) for app in again.left_out] and site.blobs() == blobs


@pytest.mark.parametrize("script", ["not sql", "CREATE TABLE apps (id);", SCHEMA + "ATTACH '{file}' AS other;"])
def test_another_file_is_refused_and_can_touch_nothing(site, export, script):
    sql_file, folder = export
    sql_file.write_text(script.format(file=folder / "touched"))
    with pytest.raises(SetupError, match="not a Worker's D1 export"):
        site.call(worker_import.import_worker, sql_file, folder, quiet)
    assert not (folder / "touched").exists()
