import re

import pytest
from litestar import Litestar

from registry.api.http.requests import Request
from registry.services.accounts.owners import hash_of
from registry.storage.blobs.store import digest_of
from registry.web.dashboard import routes
from tests.api.test_samples import naming, send
from tests.support.builders import ADA, BOB, b64, key, picture
from tests.support.forms import field, signed_in, text
from tests.support.site import ADMIN, ADMIN_TOKEN, bearer


@pytest.fixture
def app(site):
    return site.publish(id=site.publish(thumbnail_b64=b64(picture()))["id"], tags=["old"], changelog="Second")


@pytest.fixture
def ada(site):
    with signed_in(site, ADA) as http:
        yield http


def test_a_first_visit_makes_a_key_and_the_server_keeps_only_digests(site):
    with signed_in(site) as http:
        fresh = field(first := http.get("/publish?app=x"), "fresh")
        assert fresh != field(http.get("/publish"), "fresh") and first.headers["cache-control"] == "no-store"
        form = {"fresh": fresh, "back": field(first, "back")}
        cut_short = http.post("/dashboard/sign-in", data=form | {"key": fresh[:-1]})
        assert (cut_short.status_code, field(cut_short, "fresh")) == (401, fresh)
        reply = http.post("/dashboard/sign-in", data=form | {"key": f' "{fresh}"\n'})
        assert reply.url == f"{site.url}/publish?app=x" and "Drop a picture" in reply.text
        assert "HttpOnly; SameSite=Lax" in reply.history[0].headers["set-cookie"]
        assert "no apps here" in http.get("/dashboard").text and "once you have" in http.get("/dashboard/keys").text
        held = str(site.sql("SELECT * FROM sessions"))
        assert hash_of(fresh) in held and fresh not in held and next(iter(http.cookies.values())) not in held


def test_a_session_works_on_every_replica_never_under_v1_and_ends_with_its_key(start, site, app, ada):
    replica = start(database_url=site.settings.database_url, data_dir=site.settings.data_dir)
    assert "Portrait Studio" in ada.get(f"{replica.url}/dashboard").text
    assert [ada.get("/v1/me").status_code, ada.delete(f"/v1/apps/{app['id']}").status_code] == [401, 401]
    site.ok("/v1/me/keys", {"key": key("new")}, headers=bearer(ADA))
    site.delete(f"/v1/me/keys/{hash_of(ADA)[:16]}", headers=bearer(key("new")))
    assert "Your creator key" in ada.get(f"{replica.url}/dashboard").text
    assert ada.post(f"/dashboard/apps/{app['id']}", data={"action": "unpublish"}).status_code == 401
    assert "has been revoked" in ada.post("/dashboard/sign-in", data={"key": ADA}).text


def test_every_form_refuses_other_origins_and_strangers_and_no_page_is_cached(site):
    app = site.publish(thumbnail_b64=b64(sample := picture()), deps=naming(sample))
    send(site, app["id"], sample).raise_for_status()
    walked, log = 0, site.sql("SELECT * FROM audit_log")
    with signed_in(site, ADA, ADMIN_TOKEN) as both, signed_in(site) as stranger:
        for route in Litestar([routes.ROUTER], request_class=Request, openapi_config=None, logging_config=None).routes:
            path = route.path_format.format(id=app["id"], name="thumbnail", digest=digest_of(sample))
            if "GET" in route.methods:
                seen = both.get(path, params={"wave": f"graph:{app['id']}"})
                assert (seen.status_code, seen.headers["cache-control"]) == (200, "no-store"), path
                assert re.search("Your creator key|needs an access token", stranger.get(path).text), path
            if "POST" in route.methods:
                form = {"action": "unpublish", "key": "none"}
                for foreign in ({"origin": "https://example.com"}, {"sec-fetch-site": "same-site"}):
                    assert "own pages" in both.post(path, data=form, headers=foreign).text, path
                assert stranger.post(path, data=form).status_code == 401, path
            walked += 1
    assert walked > 10 and site.sql("SELECT * FROM audit_log") == log


def test_tags_versions_examples_and_listing_change_once_when_sent_twice(site, app, ada):
    here = f"/dashboard/apps/{app['id']}"

    def twice(path=here, **request):
        return [ada.post(path, **request).raise_for_status() for _ in range(2)][1]

    twice(data={"action": "tags", "tags": "море, Sea, sea"})
    assert (site.app(app["id"])["tags"], site.names(tag="море")) == (["море", "Sea"], ["Portrait Studio"])
    assert "Undo the yank" in twice(data={"action": "yank", "version": 2}).text
    assert "only installable" in ada.post(here, data={"action": "yank", "version": 1}).text
    assert site.app(app["id"])["version"] == 1
    twice(data={"action": "unyank", "version": 2})
    twice(data={"action": "unpublish"})
    assert site.names() == [] and ada.get(f"{here}/media/thumbnail").status_code == 200
    twice(f"{here}/examples", files={"example": ("a.png", picture((8, 8)))})
    page = twice(f"{here}/examples", files={"example": ("b.png", picture((9, 9))), "before": ("c.png", picture())})
    first, pair = dict.fromkeys(re.findall('name="ids" value="([^"]*)"', page.text))
    twice(data={"action": "example-first", "ids": pair})
    twice(data={"action": "restore"})
    assert [example["width"] for example in site.app(app["id"])["examples"]] == [64, 9, 8]
    twice(data={"action": "example-remove", "ids": first})
    assert [example["pair"] for example in site.app(app["id"])["examples"]] == ["before", "after"]
    logged = site.sql("SELECT action FROM audit_log WHERE action <> 'set-examples' ORDER BY id")
    assert [action for (action,) in logged] == ["publish", "publish", "tag", "yank", "unyank", "unpublish", "restore"]
    refused = ada.post(here, data={"action": "tags", "tags": "x" * 50})
    assert (refused.status_code, field(refused, "tags")) == (400, "x" * 50)


def test_one_creator_can_do_nothing_to_anothers_app(site, app):
    site.show(app, [picture()])
    site.publish("Other", key=BOB, creator="Bob")
    here, before = f"/dashboard/apps/{app['id']}", site.app(app["id"])
    form = {"tags": "mine", "version": 2, "ids": before["examples"][0]["id"]}
    for other in (BOB, key("nobody")):
        with signed_in(site, other) as http:
            replies = [http.get(here), http.get(f"{here}/media/thumbnail")]
            replies.append(http.post(f"{here}/examples", files={"example": ("a.png", picture(colour="red"))}))
            for action in ("tags", "unpublish", "restore", "yank", "unyank", "example-first", "example-remove"):
                replies.append(http.post(here, data=form | {"action": action}))
            assert {reply.status_code for reply in replies} == {404}
            assert http.post("/dashboard", data={"handle": "ada", "profile": "Mine"}).is_client_error
            assert http.post("/dashboard/keys", data={"action": "revoke", "id": hash_of(ADA)[:16]}).is_client_error
            assert "Portrait" not in http.get("/dashboard").text
    assert site.app(app["id"]) == before and "Mine" not in site.get("/creators/ada").text


def test_the_dashboard_has_activity_and_each_moderators_reason(site, app, ada):
    site.star(app["id"], "a-star-key")
    site.ok(f"/v1/admin/apps/{app['id']}/nsfw", {"reason": "<i>Skin</i>"}, headers=ADMIN)
    for action, state in (("takedown", "taken down"), ("erase", "erased")):
        site.ok(f"/v1/admin/apps/{app['id']}/{action}", {"reason": f"For {action}"}, headers=ADMIN)
        for page in (ada.get("/dashboard"), ada.get(f"/dashboard/apps/{app['id']}")):
            assert all(said in text(page) for said in (f"For {action}", state, "★ 1"))
            assert ("<i>Skin</i>" in text(page)) == (action == "takedown")
        assert ada.get(f"/dashboard/apps/{app['id']}/media/thumbnail").status_code == 404


def test_a_profile_is_text_and_belongs_to_one_handle(site, app, ada):
    site.publish("Other", creator="Pen Name")
    ada.post("/dashboard", data={"handle": "ada", "profile": "<b>Я</b>\r\npaint"}).raise_for_status()
    assert "&lt;b&gt;Я&lt;/b&gt;\npaint" in site.get("/creators/ada").text
    assert "paint" not in site.get("/creators/pen-name").text
    for profile, cause in (("x" * 501, "500 characters"), (f"key {ADA}", "your creator key")):
        reply = ada.post("/dashboard", data={"handle": "ada", "profile": profile})
        assert reply.status_code == 400 and cause in reply.text and profile in reply.text


def test_keys_are_added_revoked_and_recovered(site, app, ada):
    def send(http, **form):
        return [http.post("/dashboard/keys", data=form) for _ in range(2)][1]

    def held(by):
        keys = site.get("/v1/me", headers=bearer(by)).json()["keys"]
        return sorted((key["scope"], key["apps"]) for key in keys if not key["revoked_at"])

    assert "only key" in send(ada, action="revoke", id=hash_of(ADA)[:16]).text
    send(ada, action="add", key=key("ci"), scope="publish", **{f"app:{app['id']}": "on"}).raise_for_status()
    send(ada, action="add", key=key("safe"), scope="recovery").raise_for_status()
    assert held(ADA) == [("full", None), ("publish", [app["id"]]), ("recovery", None)]
    with signed_in(site, key("ci")) as ci:
        assert ci.post(f"/dashboard/apps/{app['id']}", data={"action": "unpublish"}).status_code == 403
        assert send(ci, action="add", key=key("mine")).status_code == 403
    send(ada, action="revoke", id=hash_of(key("ci"))[:16]).raise_for_status()
    with signed_in(site, key("safe")) as safe:
        send(safe, action="recover", key=key("new")).raise_for_status()
    assert held(key("new")) == [("full", None), ("recovery", None)]
    assert "Your creator key" in ada.get("/dashboard").text
