import re

import pytest

from registry.media.metadata import without_metadata
from registry.services.accounts import access
from tests.api.test_sample_metadata import recording
from tests.api.test_samples import naming, send
from tests.support.builders import ADA, BOB, b64, picture
from tests.support.forms import field, signed_in, text


@pytest.fixture
def moderator(site):
    with signed_in(site, token=site.token("mira", "moderate")) as http:
        yield http


@pytest.fixture
def app(site):
    app = site.publish(thumbnail_b64=b64(picture()), description="Long " * 200 + "end")
    site.show(app, [picture(colour="red")])
    return app


def report(site, app, reason):
    site.ok(f"/v1/apps/{app['id']}/report", {"reason": reason})


def backlog(site):
    found = re.findall("^comfy_apps_(?:open_reports|oldest_report_seconds) (.*)", site.get("/metrics").text, re.M)
    return list(map(float, found))


def act(http, app, action, **form):
    """Twice, as a double click does."""
    return [http.post(f"/moderation/apps/{app['id']}", data={"action": action, **form}) for _ in range(2)][1]


def test_only_a_moderators_token_opens_them_and_only_while_it_lasts(site, app, moderator):
    with signed_in(site, ADA, site.token("member", "publish")) as member:
        assert "another token" in (reply := member.get("/moderation")).text and reply.status_code == 403
        assert act(member, app, "take-down", reason="Mine").status_code == 403
    assert moderator.get("/v1/admin/reports").status_code == 401
    site.call(access.revoke, "a test", "mira")
    site.registry.tokens.clear()
    assert act(moderator, app, "take-down", reason="Late").status_code == 401 and site.names()


def test_a_case_has_everything_and_dismissing_closes_only_what_was_seen(site, app, moderator):
    long = "<b>" + "жалоба " * 69 + "end"
    for reason in (long, "Spam", "Spam"):
        report(site, app, reason)
    site.now += 90
    assert backlog(site) == [3, 90] and "3 open reports" in moderator.get("/moderation").text
    case = moderator.get("/moderation", params={"app": f"{site.url}/apps/{app['slug']}?x=1"})
    assert all(said in text(case) for said in (long, "Spam 2 reports", "Long end", "@ada"))
    report(site, app, "Later")
    page = act(moderator, app, "dismiss", reason="Fine", up_to=field(case, "up_to"))
    assert backlog(site) == [1, 0] and "Reopen 3 reports" in page.text
    act(moderator, app, "reopen", resolved_at=field(page, "resolved_at"))
    assert backlog(site) == [4, 90]
    assert moderator.get("/moderation", params={"app": "no/such"}).status_code == 404


def test_samples_are_shown_to_a_moderator_alone_until_the_app_is_erased(site, moderator):
    files = {"image/png": picture(), "audio/flac": without_metadata(recording("flac", "flac"), "it")}
    app = site.publish(deps=naming(*files.values(), b"never sent"))
    for raw in files.values():
        send(site, app["id"], raw).raise_for_status()
    paths = re.findall('<img src="(/mod[^"]*)', act(moderator, app, "take-down", reason="Its sample").text)
    assert {(reply := moderator.get(path)).headers["content-type"]: reply.content for path in paths} == files
    assert len(paths) == 2 and site.get(paths[0]).status_code == 401
    assert '<img src="/mod' not in act(moderator, app, "erase", reason="Illegal", sure="on").text
    assert moderator.get(paths[0]).status_code == 404


def test_each_decision_needs_a_reason_is_logged_once_and_can_be_undone(site, app, moderator):
    site.publish("Other", key=BOB, creator="Bob")
    case = moderator.get(f"/moderation/apps/{app['id']}")
    form = {"creator": field(case, "creator"), "to": "@bob", "sure": "on"}
    for action in ("dismiss", "mark", "take-down", "ban", "transfer", "erase"):
        assert "reason is required" in act(moderator, app, action, reason=" ", **form).text
    for action, undo in (("mark", "unmark"), ("take-down", "reinstate"), ("ban", "unban")):
        page = act(moderator, app, action, reason=f"Причина {action}", **form)
        assert site.names() == ["Other"] and f'value="{undo}"' in page.text
        assert {moderator.get(path).status_code for path in re.findall('<img src="(/mod[^"]*)', page.text)} == {200}
        act(moderator, app, undo, **form).raise_for_status()
        assert len(site.names()) == 2
    page = act(moderator, app, "transfer", reason="Sold", was=field(case, "was"), **form)
    assert site.app(app["id"])["handle"] == "bob"
    act(moderator, app, "transfer", to=field(page, "to"), reason="undo")
    assert site.app(app["id"])["slug"] == app["slug"]
    refused = act(moderator, app, "erase", reason="Illegal")
    assert refused.status_code == 400 and 'value="Illegal"' in refused.text and len(site.names()) == 2
    assert '<img src="/mod' not in act(moderator, app, "erase", reason="Illegal", sure="on").raise_for_status().text
    logged = [action for (action,) in site.sql("SELECT action FROM audit_log WHERE actor = 'mira' ORDER BY id")]
    assert " ".join(logged) == "mark-nsfw unmark-nsfw takedown reinstate ban unban transfer transfer erase"

    def found(query):
        return re.findall("<code>(.*?)</code>", moderator.get("/moderation/audit", params={"q": query}).text)

    assert found("MIRA пРИЧИНА") == ["ban", "takedown", "mark-nsfw"] and found("%") == found("(.*") == []
    assert found(app["slug"])[-1] == "publish" and len(found("\0")) > 10


def test_the_blocklist_is_edited_with_an_undo(site, app, moderator):
    entry = {"kind": "class", "name": "KSampler", "reason": "Unsafe"}
    assert moderator.post("/moderation/blocklist", data=entry | {"reason": ""}).status_code == 400
    assert "1 app needs it" in moderator.post("/moderation/blocklist", data=entry).text
    assert "Unsafe" in site.try_publish().text
    for _ in range(2):
        page = moderator.post("/moderation/blocklist", data=entry | {"action": "unblock"}).raise_for_status()
    assert site.try_publish().is_success and "Block KSampler again" in text(page)
    moderator.post("/moderation/blocklist", data={name: field(page, name) for name in entry})
    assert "Unsafe" in site.try_publish().text
