import asyncpg
import pytest

from tests.support.builders import ADA, BOB, b64, key, node, picture
from tests.support.site import ADMIN, bearer


def moderate(site, path, body=None):
    return site.ok(f"/v1/admin/{path}", body, headers=ADMIN)


def read(site, path, **params):
    return site.get(f"/v1/admin/{path}", headers=ADMIN, params=params).json()


def test_reports_queue_by_app_until_resolved(site):
    once, twice = site.publish("once")["id"], site.publish("twice")["id"]
    for app_id, body in ((once, None), (twice, {"reason": "spam\u0000"}), (twice, {"reason": "x" * 900})):
        assert site.ok(f"/v1/apps/{app_id}/report", body) == {"ok": True}
    queue = [(group["app"]["name"], group["count"], group["reasons"]) for group in read(site, "reports")["reports"]]
    assert queue == [("twice", 2, ["x" * 500, "spam"]), ("once", 1, [])]
    assert moderate(site, f"reports/{twice}/resolve", {"note": "fine"})["count"] == 2
    assert [group["app"]["name"] for group in read(site, "reports")["reports"]] == ["once"]


def test_a_removed_app_is_gone_everywhere_until_a_moderator_restores_it(site):
    app_id = site.publish("Forbidden", thumbnail_b64=b64(picture()))["id"]
    path = f"/v1/apps/{app_id}"
    reads = [path + part for part in ("", "/bundle", "/bundle?version=1", "/thumbnail", "/versions", "/activity")]
    reads += [f"{path}/starred?key=abcd", "/v1/apps/by-slug/ada/forbidden"]

    def statuses():
        writes = [site.post(f"{path}/{action}", {"star_key": "abcd"}) for action in ("star", "unstar", "ran", "report")]
        return {reply.status_code for reply in [*map(site.get, reads), *writes]}

    assert statuses() == {200} and site.names(q="forbidden")
    assert site.post(f"/v1/admin/apps/{app_id}/takedown", {}, headers=ADMIN).status_code == 400
    moderate(site, f"apps/{app_id}/takedown", {"reason": "Stolen work"})
    for reply in (site.try_publish(id=app_id), site.post(f"{path}/restore", headers=bearer(ADA))):
        assert (reply.status_code, "Stolen work" in reply.text) == (403, True)
    assert "Stolen work" not in site.try_publish(id=app_id, key=BOB).text
    assert statuses() == {404} and site.names() == site.names(q="forbidden") == site.names(handle="ada") == []
    assert "forbidden" not in site.get("/v1/changes").text.lower()
    [own] = site.get("/v1/me/apps", headers=bearer(ADA)).json()["apps"]
    assert (own["status"], own["reason"]) == ("removed", "Stolen work")
    moderate(site, f"apps/{app_id}/restore")
    assert statuses() == {200} and site.names() == ["Forbidden"]


def test_a_moderators_restore_does_not_undo_the_owners_unpublish(site):
    app_id = site.publish()["id"]
    site.delete(f"/v1/apps/{app_id}", headers=bearer(ADA))
    moderate(site, f"apps/{app_id}/takedown", {"reason": "why"})
    moderate(site, f"apps/{app_id}/restore")
    assert site.names() == []


def test_the_nsfw_mark_survives_an_update(site):
    app_id = site.publish()["id"]
    moderate(site, f"apps/{app_id}/nsfw", {"nsfw": True})
    site.publish(id=app_id, nsfw=False)
    assert site.app(app_id)["nsfw"] and site.names() == []
    moderate(site, f"apps/{app_id}/nsfw", {"nsfw": False})
    assert site.names() == ["Portrait Studio"]


def test_a_ban_covers_every_key_and_hides_the_apps(site):
    site.publish("Spam")
    site.ok("/v1/me/keys", {"key": key("spare")}, headers=bearer(ADA))
    site.publish("Fine", key=BOB, creator="anonymous")
    assert site.post("/v1/admin/creators/anonymous/ban", {"reason": "x"}, headers=ADMIN).status_code == 404
    assert moderate(site, "creators/ada/ban", {"reason": "Spam ring"})["count"] == 1
    for reply in (site.try_publish(), site.try_publish(key=key("spare"), creator="Other")):
        assert (reply.status_code, "Spam ring" in reply.text) == (403, True)
    assert site.names() == ["Fine"]
    moderate(site, "creators/ada/unban")
    assert site.names() == ["Fine", "Spam"] and site.publish()["ok"]


def test_a_transfer_moves_control_and_keeps_the_old_slug(site):
    app_id = site.publish()["id"]
    site.publish("Other", key=BOB, creator="Bob")
    assert moderate(site, f"apps/{app_id}/transfer", {"to": "bob"})["slug"] == "bob/portrait-studio"
    assert site.get("/v1/apps/by-slug/ada/portrait-studio").json()["app"]["creator"] == "Bob"
    assert site.names(handle="bob") == ["Other", "Portrait Studio"]
    assert site.try_publish(id=app_id).status_code == 403
    assert site.publish(id=app_id, key=BOB, creator="Bob")["version"] == 2


@pytest.mark.parametrize(("kind", "name"), [("class", "ShellExec"), ("pack", "comfyui-evil")])
def test_the_blocklist_refuses_new_publishes_and_finds_old_ones(site, kind, name):
    workflow = {"nodes": [{"type": "ShellExec", "properties": {"aux_id": "someone/ComfyUI-Evil"}}]}
    uses = {"prompt": {"1": node("ShellExec")}, "workflow": workflow}
    site.publish("Uses it", **uses)
    site.publish("Clean")
    found = moderate(site, "blocklist", {"kind": kind, "name": name, "reason": "Malware"})
    assert [app["name"] for app in found["apps"]] == ["Uses it"]
    assert read(site, "blocklist") == {"blocklist": [found]}
    reply = site.try_publish(**uses)
    assert (reply.status_code, name.lower() in reply.text, "Malware" in reply.text) == (403, True, True)
    site.delete("/v1/admin/blocklist", params={"kind": kind, "name": name}, headers=ADMIN).raise_for_status()
    assert site.publish(**uses)["ok"]


def test_the_audit_log_has_each_action_and_cannot_be_changed(site):
    app_id = site.publish()["id"]
    site.delete(f"/v1/apps/{app_id}", headers=bearer(ADA))
    site.delete(f"/v1/apps/{app_id}", headers=bearer(BOB))
    moderate(site, f"apps/{app_id}/takedown", {"reason": "why"})
    entries = read(site, "audit", subject=app_id)["entries"]
    actions = [(entry["actor"].partition(":")[0], entry["action"], entry["detail"]) for entry in entries]
    assert actions == [("moderator", "takedown", "why"), ("key", "unpublish", ""), ("key", "publish", "version 1")]
    assert read(site, "audit", before=entries[1]["id"])["entries"] == entries[2:]
    for statement in ("DELETE FROM audit_log", "UPDATE audit_log SET actor = 'x'", "TRUNCATE audit_log"):
        with pytest.raises(asyncpg.RaiseError, match="append-only"):
            site.sql(statement)
