import json

import asyncpg
import pytest

from tests.support.builders import BOB
from tests.support.site import wait_until


def test_each_sort_descends(site):
    old, loved, new = (site.publish(name)["id"] for name in ("old", "loved", "new"))
    for n in range(3):
        site.star(loved, f"key-{n}")
    site.advance(8 * 86_400)
    site.star(old, "key-0")
    site.ok(f"/v1/apps/{new}/ran")
    assert site.names() == site.names(sort="unknown") == ["new", "loved", "old"]
    assert site.names(sort="stars") == ["loved", "old", "new"]
    assert site.names(sort="trending") == ["old", "new", "loved"]


def test_nsfw_and_creator_filters(site):
    site.publish("plain", creator="Élan")
    site.publish("spicy", creator="Élan", nsfw=True)
    site.publish("other", creator="Élan Vital", key=BOB)
    assert site.names() == site.names(nsfw="true") == ["other", "plain"]
    assert site.names(nsfw=1) == ["other", "spicy", "plain"]
    assert site.names(creator="éLAN") == ["plain"]
    assert site.names(creator="Elan") == []
    assert site.names(q="spicy") == [] and site.names(q="spicy", nsfw=1) == ["spicy"]


@pytest.fixture(scope="module")
def many(shared_site):
    for n in range(105):
        app_id = shared_site.publish(f"app {n}")["id"]
        if n % 7 == 0:
            shared_site.star(app_id, "some-key")
    return shared_site


@pytest.mark.parametrize(
    ("limit", "count"), [("", 24), ("2.5", 24), ("abc", 24), ("0", 1), ("-4", 1), ("7", 7), ("9" * 30, 100)]
)
def test_the_limit_is_clamped_or_ignored(many, limit, count):
    assert len(many.names(limit=limit)) == count


@pytest.mark.parametrize("cursor", ["garbage", "%%%", "\x00", "é", "e30=", "bmV3IDAgOTk5"])
def test_an_unreadable_cursor_is_ignored(many, cursor):
    assert many.names(cursor=cursor) == many.names()


@pytest.mark.parametrize("sort", ["new", "stars", "trending", "relevance"])
@pytest.mark.parametrize("q", ["", "app"])
def test_paging_visits_each_app_once(many, sort, q):
    names = [app["name"] for app in many.everything(sort=sort, q=q, limit=15)]
    assert len(names) == len(set(names)) == 105
    assert names[:100] == many.names(sort=sort, q=q, limit=100)


def test_an_app_whose_rank_holds_appears_once_while_others_move(site):
    ids = [site.publish(f"app {n}")["id"] for n in range(12)]
    first = site.page(sort="trending", limit=5)
    site.star(ids[0], "mover")
    site.publish("late")
    rest = site.page(sort="trending", cursor=first["next_cursor"])
    assert [app["id"] for app in first["apps"] + rest["apps"]] == ids[:0:-1]


def test_a_card_keeps_any_text_and_is_the_same_everywhere(site):
    text, pricing = 'a "b" \\n %d %b } 猫 😀', {"note": "\x00 \ud83d \\", "large": 2**70, "small": 1e-7}
    app_id = site.publish(text, description=f"{text}\n\tmore", tags=["{x,y}"], pricing_json=json.dumps(pricing))["id"]
    [card] = site.everything()
    assert (card["name"], card["description"]) == (text, f"{text}\n\tmore")
    assert (card["tags"], card["pricing"]) == (["{x,y}"], pricing | {"note": "\x00 \ufffd \\"})  # strict JSON
    assert site.everything(q="more") == [card] and site.app(app_id).items() >= card.items()
    assert site.get("/").status_code == 200


def test_a_page_is_one_query_and_then_none(many, monkeypatch):
    statements = []
    fetch = asyncpg.Connection.fetch

    def count(connection, statement, *arguments):
        statements.append(statement)
        return fetch(connection, statement, *arguments)

    monkeypatch.setattr(asyncpg.Connection, "fetch", count)
    for _ in range(20):
        many.page(limit=77)
    pages = [statement for statement in statements if "cards" in statement]
    assert 1 <= len(pages) < 10 and len(set(pages)) == 1


def test_a_write_shows_at_once_here_and_soon_in_another_process(start):
    here = start()
    there = start(database_url=here.settings.database_url)
    assert here.names() == there.names() == []
    app_id = here.publish("fresh")["id"]
    assert here.names() == ["fresh"]
    here.star(app_id, "some-key")
    assert here.page()["apps"][0]["stars"] == 1
    assert wait_until(lambda: there.names() == ["fresh"])


@pytest.mark.parametrize(
    ("saver", "medium", "words"), [("SaveAudioMP3", "audio", "audio"), ("SaveGLB", "3d", "3D models")]
)
def test_an_app_is_listed_under_its_true_medium_whatever_its_form_says(site, saver, medium, words):
    prompt = {"1": {"class_type": "LoadAudio", "inputs": {"audio": "a.mp3"}}, "2": {"class_type": saver, "inputs": {}}}
    form = {"inputs": [{"nodeId": 1, "widget": "audio"}], "outputs": [{"nodeId": 2, "kind": "images"}]}
    app = site.publish(prompt=prompt, app_mode=form)
    found = [len(site.http.get("/v1/apps", params={"output": kind}).json()["apps"]) for kind in (medium, "images")]
    assert found == [1, 0]
    assert site.app(app["id"])["outputs"] == [{"nodeId": 2, "kind": "images", "medium": medium}]
    page = site.http.get(f"/apps/{app['slug']}").text
    assert f"Makes {words}." in page and "audio file" in page
