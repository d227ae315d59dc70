"""The registry shows each stored app's reach, and never says of one that it has not looked at that it has none."""

import json

import pytest

from registry.bundle.reach.findings import verdict
from registry.services.operations import integrity
from registry.services.operations.derived_results import rederive
from tests.support.builders import ADA, node, prompt
from tests.support.forms import output, publish, signed_in, text
from tests.support.site import ADMIN, ADMIN_TOKEN

PATH = "../custom_nodes/<b>\u202e.py"
WRITES = prompt() | {"1": node("SaveTextFile", path=PATH)}


def test_reach_is_on_the_card_in_the_detail_on_the_page_and_before_moderators(site):
    app = site.publish("Writer", prompt=WRITES)
    site.publish("Plain")
    assert {card["name"]: card["reach"] for card in site.everything()} == {"Writer": ["writes"], "Plain": []}
    assert site.app(app["id"])["reach"] == [{"kind": "writes", "node": "1", "input": "path", "value": PATH}]
    assert site.get(f"/v1/apps/{app['id']}").text.count('"reach"') == 1
    assert site.names(reach=0) == site.names(reach=0, q="a") == ["Plain"]
    assert "Writes files" in text(site.get("/")) and "Writer" not in text(site.get("/?reach=0"))

    shown = "Writes files · SaveTextFile # 1 · path ../custom_nodes/<b>\\u202e.py"
    assert shown in text(site.get("/apps/ada/writer"))
    assert [card["id"] for card in site.get("/v1/admin/reach", headers=ADMIN).json()["apps"]] == [app["id"]]
    with signed_in(site, token=ADMIN_TOKEN) as http:
        listed = text(http.get("/moderation/reach"))
        assert "Writer" in listed and "Plain" not in listed
        assert shown in text(http.get(f"/moderation/apps/{app['id']}"))

    site.publish("Writer", id=app["id"])
    assert site.names(reach=0) == ["Plain", "Writer"]
    assert site.get("/v1/admin/reach", headers=ADMIN).json()["apps"] == []


@pytest.mark.parametrize("class_type", ["PreviewImage", "MadeUpBlur", "OpenAIDalle3"])
def test_an_app_without_reach_gets_the_installers_sentence_in_every_language(shared_site, class_type):
    nodes = prompt() | {"1": node(class_type)}
    page = "/apps/" + shared_site.publish(class_type, prompt=nodes)["slug"]
    assert verdict(nodes, []) in text(shared_site.get(page))
    for language in ("ru", "zh"):
        assert "This app" not in text(shared_site.get(page, headers={"accept-language": language}))


def test_a_long_list_is_cut_but_keeps_every_kind(shared_site):
    nodes = prompt() | {str(n): node("SaveTextFile", path=f"/{n}/" + "я" * 5_000) for n in range(100, 300)}
    nodes["400"] = node("RunPython", python_code="import os")
    app = shared_site.publish("Many", prompt=nodes)
    detail = shared_site.app(app["id"])
    assert {finding["kind"] for finding in detail["reach"]} == {"code", "writes"} and detail["reach_abridged"]
    assert len(json.dumps(detail["reach"], ensure_ascii=False).encode()) < 25_000
    page = text(shared_site.get("/apps/ada/many"))
    assert "import os" in page and "more than this page can show" in page


def test_a_version_that_earlier_rules_derived_is_unknown_until_it_is_derived_again(site):
    apps = [site.publish("Writer", prompt=WRITES), site.publish("Plain")]
    site.sql(
        """UPDATE versions SET reach = NULL, detail = CAST(CAST(detail AS jsonb) - 'reach' AS text),
                               outline = CAST(CAST(outline AS jsonb) - 'reach' AS text)"""
    )
    for app in apps:  # which writes its card and its search row again
        site.ok(f"/v1/admin/apps/{app['id']}/transfer", {"to": "ada"}, headers=ADMIN)
    assert [card["reach"] for card in site.everything()] == [None, None]
    assert "reach" not in site.app(apps[1]["id"]) and site.names(reach=0) == []
    page = text(site.get("/apps/ada/plain"))
    assert "has not worked that out" in page and "stays inside" not in page

    site.sql("UPDATE versions SET rules_revision = 7")
    site.call(rederive)
    site.advance(1)
    assert [card["reach"] for card in site.everything()] == [[], ["writes"]] and site.names(reach=0) == ["Plain"]
    assert site.call(integrity.verify, lambda *_: None).problems == []


def test_a_versions_changes_are_shown_but_never_against_a_withdrawn_one(shared_site):
    site = shared_site
    app_id = site.publish("Changing")["id"]
    site.publish("Changing", id=app_id, prompt=WRITES | {"3": node("KSampler", seed=7, steps=31, positive=["6", 0])})
    changes = "/apps/ada/changing/changes"
    page = site.get("/apps/ada/changing").text
    assert f"{changes}?version=2" in page and f"{changes}?version=1" not in page
    shown = text(site.get(changes))
    assert "asks before it is installed" in shown and "path ../custom_nodes/<b>\\u202e.py" in shown
    assert 'Fixed value changed "steps" of node 3 (KSampler) Was: 20 Now: 31' in shown
    assert "first version" in text(site.get(f"{changes}?version=1"))
    assert [site.get(f"{changes}?version={version}").status_code for version in (0, 3, "x")] == [404, 404, 400]

    site.publish("Changing", id=app_id, hidden=True)
    site.publish("Changing", id=app_id, hidden=True)
    shown = text(site.get(f"{changes}?version=3"))
    assert "was withdrawn" in shown and "custom_nodes" not in shown
    assert site.get(f"{changes}?version=2").status_code == 410
    assert "are the same" in text(site.get(changes))
    page = site.get("/apps/ada/changing").text
    assert [f"{changes}?version={version}" in page for version in (2, 3, 4)] == [False, False, True]


def test_the_publish_form_tells_the_creator_of_reach(shared_site):
    with signed_in(shared_site, ADA) as http:
        assert "/home/ada/notes.txt" in text(
            publish(http, output(prompt() | {"1": node("SaveTextFile", path="/home/ada/notes.txt")}), name="Told")
        )
