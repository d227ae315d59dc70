"""A creator takes their data along, and deletes their account."""

import io
import json
import zipfile

import pytest

from registry.services.operations import backup, integrity
from registry.storage.blobs.store import digest_of
from tests.support.builders import ADA, BOB, b64, key, picture, prompt
from tests.support.forms import signed_in
from tests.support.processes import comfy_apps, failure
from tests.support.site import ADMIN, bearer

OWNER = bearer(ADA)
SAMPLE = picture(colour="olive")


def quiet(*_):
    pass


def furnish(site):
    """Gives Ada two versions with every kind of file, an unpublished app, a profile and a second key."""
    deps = {"samples": [{"value": "in.png", "sha256": digest_of(SAMPLE), "size": len(SAMPLE)}]}
    app = site.publish("Secret title", creator="Ada LOVELACE", thumbnail_b64=b64(picture()), deps=deps)
    site.publish("Secret title", creator="Ada LOVELACE", id=app["id"], description="Secret prose", deps=deps)
    site.http.post(
        f"/v1/apps/{app['id']}/samples/{digest_of(SAMPLE)}", content=SAMPLE, headers=OWNER
    ).raise_for_status()
    site.show(app, [picture(colour="red")])
    site.delete(f"/v1/apps/{site.publish('Secret draft', creator='Ada LOVELACE')['id']}", headers=OWNER)
    site.ok("/v1/me/keys", {"key": key("ci"), "scope": "publish", "name": "Secret laptop"}, headers=OWNER)
    with signed_in(site, ADA) as http:
        http.post("/dashboard", data={"handle": "ada-lovelace", "profile": "Secret life"}).raise_for_status()
    return app


def exported(raw):
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def traces(site):
    tables = [name for (name,) in site.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    rows = {name: str(site.sql(f"SELECT CAST(t AS text) FROM {name} t")) for name in tables}
    return [name for name, text in rows.items() if "secret" in text.lower() or "LOVELACE" in text]


def test_the_export_has_all_of_a_creators_data_and_nobody_elses(site):
    app = furnish(site)
    other = site.publish("Bobs", key=BOB, creator="Bob")
    site.ok(f"/v1/apps/{app['id']}/report", {"reason": "the reporter's words"})
    site.ok(f"/v1/admin/reports/{app['id']}/resolve", {"note": "the moderator's note"}, headers=ADMIN)
    files = exported(site.get("/v1/me/export", headers=OWNER).content)

    folder = f"apps/{app['id']}"
    for version in (1, 2):
        assert (
            files[f"{folder}/versions/{version}.json"]
            == site.get(f"/v1/apps/{app['id']}/bundle?version={version}").content
        )
    assert {digest_of(data) for data in files.values()} >= set(site.blobs()) - {other["sha256"]}
    account = json.loads(files["account.json"])
    assert account["handles"][0]["profile"] == "Secret life" and "Secret laptop" in str(account["keys"])
    assert sorted(json.loads(files[name])["status"] for name in files if name.endswith("/app.json")) == [
        "live",
        "unpublished",
    ]
    everything = b"".join(files.values())
    assert [
        text for text in (other["id"], "reporter's words", "moderator's note", ADA) if text.encode() in everything
    ] == []
    assert site.get("/v1/me/export", headers=bearer(key("ci"))).status_code == 403


def test_leaving_erases_all_but_keeps_the_names_taken_also_after_a_restore(start, new_database, tmp_path):
    site = start()
    app = furnish(site)
    site.publish("Bobs", key=BOB, creator="Bob", prompt=prompt() | {"99": {"class_type": "Other", "inputs": {}}})
    site.call(backup.back_up, tmp_path / "backup", quiet)
    assert site.delete("/v1/me", headers=bearer(key("ci"))).status_code == 403
    assert site.delete("/v1/me", headers=OWNER).json()["count"] == 2
    assert (site.names(), traces(site), len(site.blobs())) == (["Bobs"], [], 1)
    assert site.call(integrity.verify, quiet).problems == []

    assert [site.try_publish(key=old).status_code for old in (ADA, key("ci"))] == [403, 403]
    assert site.try_publish(key=key("new"), id=app["id"]).status_code == 403
    again = site.publish("Secret title", key=key("new"), creator="Ada Lovelace")  # her work is not barred
    assert not again["slug"].startswith("ada-lovelace/")

    place = {"database_url": new_database(migrated=False), "data_dir": site.settings.data_dir}
    comfy_apps(
        "admin", "restore", tmp_path / "backup", env={f"COMFY_APPS_{k.upper()}": str(v) for k, v in place.items()}
    )
    restored = start(**place)
    assert (restored.names(), traces(restored), restored.try_publish().status_code) == (["Bobs"], [], 403)


def test_leaving_sheds_neither_a_ban_nor_an_advisory(site):
    app = site.publish()
    site.ok(f"/v1/admin/apps/{app['id']}/takedown", {"reason": "malware", "harmful": True}, headers=ADMIN)
    site.ok("/v1/admin/creators/ada/ban", {"reason": "malware"}, headers=ADMIN)
    assert list(exported(site.get("/v1/me/export", headers=OWNER).content)) == [
        "account.json",
        f"apps/{app['id']}/app.json",
    ]
    assert site.delete("/v1/me", headers=OWNER).is_success
    assert site.try_publish().status_code == 403 and site.sql("SELECT ban_reason FROM creators") == [("malware",)]
    [advisory] = site.ok("/v1/advisories", {"apps": [{"id": app["id"], "version": 1}]})["advisories"]
    assert advisory["harmful"]


@pytest.mark.parametrize("has_recovery_key", [False, True])
def test_the_command_asks_first_and_a_stolen_key_is_not_enough(site, tmp_path, monkeypatch, has_recovery_key):
    monkeypatch.setenv("COMFY_APPS_REGISTRY", site.url)
    monkeypatch.setenv("COMFY_APPS_CREATOR_KEY", ADA)
    site.publish()
    site.publish("Bobs", key=BOB, creator="Bob")
    comfy_apps("account", "export", tmp_path / "mine.zip")
    assert "account.json" in exported((tmp_path / "mine.zip").read_bytes())
    assert "exists already" in failure("account", "export", tmp_path / "mine.zip")
    assert "nothing was deleted" in failure("account", "delete")
    if has_recovery_key:
        site.ok("/v1/me/keys", {"key": key("recovery"), "scope": "recovery"}, headers=OWNER)
        assert "only that can delete it" in site.delete("/v1/me", headers=OWNER).text
        assert "another account" in failure("account", "delete", "--yes", input=BOB)
    assert len(site.names()) == 2
    comfy_apps("account", "delete", "--yes", input=key("recovery"))
    assert site.names() == ["Bobs"]
