import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from registry.services.operations import upkeep
from registry.storage import trending

DAY = 86_400


def counts(site, app_id):
    app = site.app(app_id)
    return app["stars"], app["runs"], app["score"]


def test_stars_are_idempotent_for_each_key(site):
    app_id = site.publish()["id"]
    path = f"/v1/apps/{app_id}"
    for action, starred, expected in (("star", True, (1, 0, 3)), ("unstar", False, (0, 0, 0))):
        for _ in range(2):
            assert site.ok(f"{path}/{action}", {"star_key": "abcd"}) == {"ok": True, "starred": starred}
            assert counts(site, app_id) == expected
        reply = site.get(f"{path}/starred", params={"key": "abcd"})
        assert (reply.json(), reply.headers["cache-control"]) == ({"starred": starred}, "no-store")


@pytest.mark.parametrize("key", ["abc", "x" * 65, "has space", "abcd\n", 1234])
def test_a_malformed_star_key_is_400(shared_site, key):
    path = f"/v1/apps/{shared_site.publish()['id']}"
    replies = [shared_site.post(f"{path}/{action}", {"star_key": key}) for action in ("star", "unstar", "ran")]
    assert {reply.status_code for reply in replies} == {400}
    assert shared_site.get(f"{path}/starred").status_code == 400


def test_a_run_counts_once_a_utc_day_for_each_key_or_address(site):
    app_id = site.publish()["id"]
    for body in (None, {}, {"star_key": "abcd"}, {"star_key": "abcd"}, {"star_key": "efgh"}):
        assert site.ok(f"/v1/apps/{app_id}/ran", body) == {"ok": True}
    assert counts(site, app_id) == (0, 3, 3)
    for seconds, runs in ((DAY // 2 - 1, 3), (1, 4)):
        site.advance(seconds)
        site.ok(f"/v1/apps/{app_id}/ran")
        assert counts(site, app_id) == (0, runs, runs)


def test_events_leave_the_score_on_the_second(site):
    app_id = site.publish()["id"]
    site.star(app_id, "abcd")
    site.ok(f"/v1/apps/{app_id}/ran")
    for seconds, score in ((6 * DAY + DAY // 2 - 1, 4), (1, 3), (DAY // 2 - 1, 3), (1, 0)):
        site.advance(seconds)
        assert counts(site, app_id) == (1, 1, score)
    site.ok(f"/v1/apps/{app_id}/unstar", {"star_key": "abcd"})
    assert counts(site, app_id) == (0, 1, 0)


@pytest.mark.parametrize("seed", range(3))
def test_trending_follows_its_definition(site, seed, monkeypatch):
    monkeypatch.setattr(trending, "BATCH", 3)
    chance, ids = random.Random(seed), [site.publish()["id"] for _ in range(4)]
    stars, runs = {}, set()
    for _ in range(150):
        app_id, key = chance.choice(ids), f"key-{chance.randrange(6)}"
        action = chance.choice(["star", "star", "unstar", "ran", "ran", "wait"])
        if action == "wait":
            site.advance(chance.choice([1, 3600, DAY // 2, DAY, 3 * DAY, 9 * DAY]))
            site.call(upkeep.prune)
        else:
            site.ok(f"/v1/apps/{app_id}/{action}", {"star_key": key})
        if action == "star":
            stars.setdefault((app_id, key), site.now)
        elif action == "unstar":
            stars.pop((app_id, key), None)
        elif action == "ran":
            runs.add((app_id, key, site.now // DAY))
        listed = site.page(sort="trending")["apps"]
        assert [app["score"] for app in listed] == sorted((app["score"] for app in listed), reverse=True)
        for app in listed:
            given = [at for (starred, _), at in stars.items() if starred == app["id"]]
            days = [day for ran, _, day in runs if ran == app["id"]]
            score = 3 * sum(at > site.now - 604_800 for at in given) + sum(d > site.now // DAY - 7 for d in days)
            assert (app["stars"], app["runs"], app["score"]) == (len(given), len(days), score)


def test_scores_stay_right_with_two_sweepers_and_stars_arriving(start, monkeypatch):
    monkeypatch.setattr(trending, "BATCH", 5)
    one = start()
    two = start(database_url=one.settings.database_url)
    ids = [one.publish()["id"] for _ in range(5)]
    for n in range(150):
        one.star(ids[n % 5], f"old-{n}")
    one.now = two.now = one.now + 20 * DAY
    with ThreadPoolExecutor(8) as threads:
        jobs = [threads.submit(site.call, upkeep.sweep) for site in (one, two)]
        for n in range(50):
            jobs.append(threads.submit(one.star, ids[n % 5], f"new-{n}"))
            jobs.append(threads.submit(two.ok, f"/v1/apps/{ids[n % 5]}/unstar", {"star_key": f"old-{n}"}))
        for job in jobs:
            job.result()
    one.advance(0)
    assert [counts(one, app_id) for app_id in ids] == [(30, 0, 30)] * 5


def test_spent_run_marks_go_and_daily_totals_stay(site):
    app_id = site.publish()["id"]
    site.star(app_id, "abcd")
    site.ok(f"/v1/apps/{app_id}/ran")
    site.advance(10 * DAY)
    site.ok(f"/v1/apps/{app_id}/ran")
    site.call(upkeep.prune)
    assert site.sql("SELECT day FROM run_marks") == [(site.now // DAY,)]
    days = site.get(f"/v1/apps/{app_id}/activity").json()["days"]
    assert len(days) == 30
    assert [day for day in days if day["runs"]] == [
        {"day": "2027-01-15", "stars": 1, "runs": 1},
        {"day": "2027-01-25", "stars": 0, "runs": 1},
    ]
