import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from registry.storage.database.tables import metadata
from tests.support import builders
from tests.support.builders import ADA, BOB, node
from tests.support.site import bearer


def via(address):
    """A header only: every connection is on loopback."""
    return {"x-forwarded-for": address}


@pytest.fixture
def limited(start):
    return start(rate_limits=True, trusted_proxies="127.0.0.1")


def test_one_address_can_publish_a_burst_of_sixty(limited):
    statuses = [limited.try_publish().status_code for _ in range(61)]
    assert statuses == [200] * 60 + [429]
    assert limited.post("/v1/apps", builders.request(), headers=via("192.0.2.1")).status_code == 200
    limited.now += int(limited.try_publish().headers["retry-after"])
    assert [limited.try_publish().status_code for _ in range(2)] == [200, 429]


@pytest.mark.parametrize("action", ["star", "run", "report", "search"])
def test_a_limit_is_shared_between_processes(start, action):
    one = start(rate_limits=True, **{f"{action}_limit": "10/100"})
    two = start(rate_limits=True, database_url=one.settings.database_url, **{f"{action}_limit": "10/100"})
    app_id = one.publish()["id"]

    def act(n):
        site = (one, two)[n % 2]
        if action == "search":
            return site.get("/v1/apps", params={"q": f"word{n}"})
        return site.post(f"/v1/apps/{app_id}/{action.replace('run', 'ran')}", {"star_key": f"key-{n}"})

    with ThreadPoolExecutor(8) as threads:
        refused = [reply for reply in threads.map(act, range(30)) if not reply.is_success]
    assert [(reply.status_code, reply.headers["retry-after"]) for reply in refused] == [(429, "10")] * 20
    assert all(one.get("/v1/apps", params={"limit": n}).is_success for n in range(30))


def test_the_quota_is_for_each_creator(start):
    site = start(rate_limits=True, quota_mb=1)
    heavy = {"prompt": {"1": node("A", text="word " * 80_000)}}
    app_id = site.publish(id=site.publish(**heavy)["id"], **heavy)["id"]
    reply = site.try_publish(id=app_id, **heavy)
    assert (reply.status_code, "quota" in reply.text) == (403, True)
    assert site.publish(key=BOB, **heavy)["ok"]
    assert 800_000 < site.get("/v1/me", headers=bearer(ADA)).json()["stored_bytes"] < 802_000


def test_one_address_adds_at_most_forty(limited):
    app_id = limited.publish()["id"]
    path = f"/v1/apps/{app_id}"

    def act(n):
        limited.ok(
            f"{path}/{'ran' if n >= 25 else 'star'}", {"star_key": f"key-{n}"}, headers=via(f"2001:db8::{n + 1}")
        )

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(act, range(25)))
        assert limited.app(app_id)["score"] == 39
        list(threads.map(act, range(25, 35)))
    assert limited.app(app_id).items() >= {"stars": 25, "runs": 10, "score": 40}.items()
    assert all(limited.get(f"{path}/starred", params={"key": f"key-{n}"}).json()["starred"] for n in range(25))
    limited.star(app_id, "neighbour", headers=via("2001:db8:0:1::1"))
    for n in range(25):
        limited.ok(f"{path}/unstar", {"star_key": f"key-{n}"})
    assert limited.app(app_id).items() >= {"stars": 1, "score": 4}.items()
    limited.advance(8 * 86_400)
    act(0)
    assert limited.app(app_id)["score"] == 3


@pytest.mark.parametrize(("proxies", "runs"), [("", 1), ("192.0.2.0/24", 1), ("127.0.0.0/8", 2)])
def test_forwarded_addresses_count_only_from_named_proxies(start, proxies, runs):
    site = start(trusted_proxies=proxies)
    app_id = site.publish()["id"]
    for forwarded in ("198.51.100.1", "203.0.113.9, 198.51.100.1", "::ffff:198.51.100.1", "198.51.100.2"):
        site.ok(f"/v1/apps/{app_id}/ran", headers=via(forwarded))
    assert site.app(app_id)["runs"] == runs


def test_no_key_or_address_is_stored(limited):
    app_id, address = limited.publish()["id"], "198.51.100.7"
    limited.star(app_id, "my-star-key", headers=via(address))
    for action in ("ran", "report"):
        limited.ok(f"/v1/apps/{app_id}/{action}", headers=via(address))
    stored = str([limited.sql(f"SELECT t::text FROM {table} t") for table in metadata.tables])
    assert hashlib.sha256(ADA.encode()).hexdigest() in stored
    for secret in (ADA, "my-star-key", address):
        assert secret not in stored and secret.encode().hex() not in stored
    assert hashlib.sha256(address.encode()).hexdigest()[:16] not in stored


def test_a_read_only_registry_reads_and_refuses_writes(start):
    site = start()
    app_id = site.publish()["id"]
    frozen = start(database_url=site.settings.database_url, data_dir=site.settings.data_dir, read_only=True)
    assert frozen.names(q="portrait") == ["Portrait Studio"] and frozen.bundle(app_id)
    writes = [frozen.try_publish(), frozen.delete(f"/v1/apps/{app_id}", headers=bearer(ADA))]
    writes += [frozen.post(f"/v1/apps/{app_id}/{act}", {"star_key": "abcd"}) for act in ("star", "ran", "report")]
    assert {(r.status_code, "read-only" in r.text, "retry-after" in r.headers) for r in writes} == {(503, True, True)}
