import re

from registry.api.openapi import document
from tests.support.builders import ADA, BOB, b64, key, picture
from tests.support.site import ADMIN, ADMIN_TOKEN, bearer

OWNER = bearer(ADA)


def test_a_handle_belongs_to_the_first_key(site):
    assert site.publish("One")["slug"] == "ada/one"
    second = site.publish("One", key=BOB, creator="ADA")
    handle = site.app(second["id"])["handle"]
    assert re.fullmatch("ada-[0-9a-f]{6}", handle) and second["slug"] == f"{handle}/one"
    assert handle in second["warnings"][0]
    assert site.publish("Two", key=BOB)["slug"] == f"{handle}/two"
    assert site.publish("Three", key=key("eve"), creator=handle)["slug"].startswith(f"{handle}-")
    assert site.names(handle="ada") == ["One"]
    shared = [site.publish(name, key=key(name), creator="anonymous")["slug"] for name in "ab"]
    assert shared == ["anonymous/a", "anonymous/b"]


def test_unpublish_and_restore(site):
    app_id = site.publish(thumbnail_b64=b64(picture()))["id"]
    site.star(app_id, "abcd")
    reply = site.delete(f"/v1/apps/{app_id}", headers=OWNER)
    assert (reply.json(), reply.headers["cache-control"]) == ({"ok": True}, "no-store")
    assert site.names() == [] and site.get(f"/v1/apps/{app_id}").status_code == 404
    assert [app["status"] for app in site.get("/v1/me/apps", headers=OWNER).json()["apps"]] == ["unpublished"]
    assert site.try_publish(id=app_id, key=BOB).status_code == 403
    assert site.publish()["slug"] != "ada/portrait-studio"
    site.ok(f"/v1/apps/{app_id}/restore", headers=OWNER)
    assert site.app(app_id).items() >= {"stars": 1, "slug": "ada/portrait-studio", "has_thumbnail": True}.items()
    site.delete(f"/v1/apps/{app_id}", headers=OWNER)
    assert "listed again" in site.publish(id=app_id)["warnings"][0]
    assert site.app(app_id)["version"] == 2


def test_a_yanked_version_is_skipped_as_latest_and_still_fetchable(site):
    first = site.publish("Sunrise")
    app_id = site.publish("Moonlight", id=first["id"])["id"]
    path = f"/v1/apps/{app_id}/versions"
    site.ok(f"{path}/2/yank", headers=OWNER)
    assert site.app(app_id).items() >= {"version": 1, "sha256": first["sha256"], "name": "Sunrise"}.items()
    assert (site.names(q="sunrise"), site.names(q="moonlight")) == (["Sunrise"], [])
    assert [site.bundle(app_id, **at)["manifest"]["name"] for at in ({}, {"version": 2})] == ["Sunrise", "Moonlight"]
    assert [version["yanked"] for version in site.get(path).json()["versions"]] == [True, False]
    assert [site.post(f"{path}/{n}/yank", headers=OWNER).status_code for n in (1, 9)] == [409, 404]
    site.ok(f"{path}/2/unyank", headers=OWNER)
    assert site.app(app_id)["version"] == 2
    site.ok(f"{path}/2/yank", headers=OWNER)
    assert site.publish(id=app_id)["version"] == 3


def test_a_yank_cannot_bring_back_a_hidden_workflow(site):
    app_id = site.publish(id=site.publish()["id"], hidden=True)["id"]
    assert site.post(f"/v1/apps/{app_id}/versions/2/yank", headers=OWNER).status_code == 409


def test_a_second_key_takes_over_from_a_revoked_one(site):
    app_id, spare = site.publish()["id"], key("spare")
    site.publish(key=BOB, creator="Bob")
    [first] = site.get("/v1/me", headers=OWNER).json()["keys"]
    assert site.delete(f"/v1/me/keys/{first['id']}", headers=OWNER).status_code == 409
    assert site.post("/v1/me/keys", {"key": BOB}, headers=OWNER).status_code == 409
    site.ok("/v1/me/keys", {"key": spare}, headers=OWNER)
    assert site.delete(f"/v1/me/keys/{first['id']}", headers=bearer(BOB)).status_code == 404
    assert site.delete(f"/v1/me/keys/{first['id']}", headers=bearer(spare)).status_code == 200
    assert site.publish(id=app_id, key=spare).items() >= {"slug": "ada/portrait-studio", "version": 2}.items()
    refused = [site.try_publish(id=app_id), site.try_publish(), site.delete(f"/v1/apps/{app_id}", headers=OWNER)]
    assert [(reply.status_code, "revoked" in reply.text) for reply in refused] == [(403, True)] * 3
    assert site.post("/v1/me/keys", {"key": ADA}, headers=bearer(spare)).status_code == 409


PUBLIC_WRITES = {
    "/v1/advisories",
    "/v1/apps",
    "/v1/sources",
    *(f"/v1/apps/{{id}}/{action}" for action in ("star", "unstar", "ran", "report")),
}


def operations():
    return [(path, *entry) for path, methods in document()["paths"].items() for entry in methods.items()]


def test_every_guarded_route_refuses_a_missing_or_wrong_credential(start):
    site = start()
    without_moderators = start(database_url=site.settings.database_url, admin_token=None)
    app_id = site.publish()["id"]
    site.publish(key=BOB, creator="Bob")
    walked = 0
    for template, method, operation in operations():
        private = re.match("/v1/(me|admin)", template) or (method != "get" and template not in PUBLIC_WRITES)
        assert bool(private) == ("security" in operation), template
        if not private:
            continue
        path = template.format(id=app_id, version=1, key_id="0" * 16, creator="ada", clearance=1, sha256="0" * 64)
        cases = [({}, 401), ({"authorization": ADA}, 401), (bearer(key("stranger")), 403)]
        if operation["security"] == [{"moderator": []}]:
            cases += [(OWNER, 403), (bearer(ADMIN_TOKEN[:-1]), 403), (bearer(ADMIN_TOKEN + "x"), 403)]
            assert without_moderators.http.request(method, path, headers=ADMIN).status_code == 404
        else:
            cases += [(ADMIN, 401), *([(bearer(BOB), 403)] if "{id}" in template else [])]
        for headers, status in cases:
            reply = site.http.request(method, path, headers=headers)
            assert (reply.status_code, reply.headers["cache-control"]) == (status, "no-store"), (path, headers)
        walked += 1
    assert walked >= 20
    assert site.sql("SELECT DISTINCT action FROM audit_log") == [("publish",)]


def test_an_update_keeps_the_nsfw_flag_unless_it_is_sent(site):
    app_id = site.publish(nsfw=True)["id"]
    assert site.app(site.publish(id=app_id)["id"])["nsfw"] is True
    assert site.app(site.publish(id=app_id, nsfw=False)["id"])["nsfw"] is False
    assert site.app(site.publish()["id"])["nsfw"] is False


def test_only_its_owner_gets_an_unpublished_apps_bundle(site):
    app_id = site.publish("Second", id=site.publish("First")["id"])["id"]
    path, listed = f"/v1/me/apps/{app_id}/bundle", site.get(f"/v1/apps/{app_id}/bundle").content
    site.delete(f"/v1/apps/{app_id}", headers=OWNER)
    reply = site.get(path, headers=OWNER)
    assert (reply.content, reply.headers["cache-control"]) == (listed, "no-store")
    site.ok("/v1/admin/creators/ada/ban", {"reason": "Spam"}, headers=ADMIN)
    assert site.get(path, headers=OWNER).status_code == 403
    site.ok("/v1/admin/creators/ada/unban", headers=ADMIN)
    site.ok(f"/v1/admin/apps/{app_id}/takedown", {"reason": "Spam"}, headers=ADMIN)
    assert site.get(path, headers=OWNER).status_code == 403
