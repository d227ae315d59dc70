"""Cards show every star and run, and orders use those that count."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from registry.services.catalogue.graph_digest import graph_digest
from registry.services.operations import backup, integrity, upkeep
from registry.storage.engagement import DAY, POINTS_IN_ALL
from tests.support.builders import node, request
from tests.support.crowd import BEHIND_A_PROXY, act, graph, grid, publish, try_publish, via
from tests.support.site import with_token

HOME, ELSEWHERE = "198.51.100.1", "198.51.100.2"


def problems(site):
    return site.call(integrity.verify, lambda *_: None).problems


def counters(site, app):
    card = site.app(app["id"])
    return card["stars"], card["runs"], card["score"]


def test_the_publishers_network_lifts_an_app_in_no_order(start, tmp_path):
    site = start(**BEHIND_A_PROXY)
    liked = publish(site, "Upscale liked", "Ada", HOME, tasks=["upscale"])
    pushed = publish(site, "Upscale pushed", "Bob", "2001:db8::1", tasks=["upscale"])
    act(site, "ran", liked, "a-fan", ELSEWHERE)
    act(site, "star", liked, "a-fan", ELSEWHERE)
    for n in range(3):
        act(site, "star", pushed, f"self-{n}", f"2001:db8::{n + 2}")
        act(site, "ran", pushed, f"self-{n}", f"2001:db8::{n + 2}")

    assert counters(site, pushed) == (3, 3, 0)
    for sort in ("trending", "stars", "relevance"):
        for words in ("", "upscale", "make my photo bigger"):
            assert site.names(sort=sort, q=words) == ["Upscale liked", "Upscale pushed"], (sort, words)
    suggested = site.get("/v1/suggestions", params={"q": "upsc"}).json()["apps"]
    assert [app["slug"] for app in suggested] == grid(site)[0] == [liked["slug"], pushed["slug"]]

    act(site, "star", pushed, "a-fan", ELSEWHERE)
    act(site, "unstar", pushed, "self-0", ELSEWHERE)
    assert counters(site, pushed) == (3, 3, 3) and problems(site) == []
    site.call(backup.back_up, tmp_path / "backup", lambda *_: None)
    assert not list(tmp_path.glob("backup/*/origins*"))
    restored = start()
    restored.call(backup.restore, tmp_path / "backup", lambda *_: None)
    assert restored.names(sort="relevance") == ["Upscale liked", "Upscale pushed"] and problems(restored) == []

    site.advance(30 * DAY)
    act(site, "unstar", pushed, "a-fan", ELSEWHERE)
    assert site.sql("SELECT counted_stars, popularity FROM ranks ORDER BY app") == [(1, 4), (0, 0)]
    site.call(upkeep.prune)
    assert site.sql("SELECT FROM origins") == [] and problems(site) == []


def test_an_address_has_a_budget_over_all_apps_and_loopback_has_none(start):
    site = start(**BEHIND_A_PROXY)
    apps = [publish(site, f"App {n}", "Ada", "127.0.0.1") for n in range(6)]
    stars = [(app, f"key-{n}") for app in apps for n in range(12)]
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda star: act(site, "star", *star, HOME), stars))
    whole_stars = POINTS_IN_ALL // 3 * 3
    assert site.sql("SELECT sum(score), sum(popularity), sum(stars) FROM ranks") == [(whole_stars, whole_stars, 72)]

    for n in range(12):
        act(site, "unstar", apps[0], f"key-{n}", HOME)
    act(site, "star", apps[0], "again", HOME)
    assert counters(site, apps[0]) == (1, 0, 3)
    for n in range(14):
        act(site, "star", apps[0], f"local-{n}", "::1" if n % 2 else "127.0.0.1")
    assert counters(site, apps[0]) == (15, 0, 45) and problems(site) == []


def test_colleagues_count_where_publishing_needs_a_token(start):
    site = start(**BEHIND_A_PROXY, access="publish", creator_limit="1/86400")
    site.http.headers.update(with_token(site.token("team", "publish")))
    apps = [publish(site, f"App {n}", f"Colleague {n}", HOME) for n in range(6)]
    act(site, "star", apps[0], "a-colleague", HOME)
    assert counters(site, apps[0]) == (1, 0, 3) and len(grid(site)[0]) == 6


def test_new_creators_are_limited_by_the_day(start):
    site = start(**BEHIND_A_PROXY, creator_limit="2/86400")
    first = publish(site, "One", "Ada", "2001:db8::1")
    assert try_publish(site, "Not hers", "Eve", "2001:db8::2", id=first["id"]).status_code == 403
    publish(site, "Two", "Bob", "2001:db8::3")
    refused = try_publish(site, "Three", "Cy", "2001:db8::4")
    assert refused.status_code == 429 and "too many new creators" in refused.json()["error"]
    assert len(site.blobs()) == 2

    publish(site, "Her second", "Ada", "2001:db8::1")
    for n in range(3):
        publish(site, "Local", f"Local {n}", "127.0.0.1")
    unlimited = with_token(site.token("importer", "publish", unlimited=True))
    site.ok("/v1/apps", request(key="1" * 64), headers=via("2001:db8::4") | unlimited)
    site.advance(int(refused.headers["retry-after"]))
    publish(site, "Three", "Cy", "2001:db8::4")


COPY = {
    "20": node("SaveImage", filename_prefix="mine", images=["22", 0]) | {"_meta": {"title": "Save"}},
    "21": node("CLIPTextEncode", text=" A  Lighthouse, 2"),
    "22": node("KSampler", positive=["21", 0], steps=21, seed=8),
}


@pytest.mark.parametrize(
    ("other", "is_copy"),
    [
        (COPY, True),
        (graph("a harbour"), False),
        (COPY | {"20": node("SaveImage", images=["21", 0])}, False),
        (COPY | {"20": node("PreviewImage", images=["22", 0])}, False),
    ],
)
def test_copies_of_a_graph_share_its_digest(other, is_copy):
    assert (graph_digest(other) == graph_digest(graph("a lighthouse"))) == is_copy
