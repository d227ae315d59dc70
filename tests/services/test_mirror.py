import uuid

import pytest

from registry.client import RegistryError
from registry.services.catalogue import feed
from registry.services.mirror import sync as mirror
from registry.services.operations import integrity
from tests.support.builders import ADA, BOB, b64, key, node, picture, prompt
from tests.support.mock_server import add_worker_app, mock_server
from tests.support.processes import as_json
from tests.support.site import ADMIN, bearer


def sync(site, url, progress=lambda *_: None):
    outcome = site.call(mirror.mirror, url, progress)
    assert site.call(integrity.verify, lambda *_: None).problems == []
    return outcome


def view(site):
    parts = ["", "/versions", "/thumbnail", *(f"/bundle?version={n}" for n in range(1, 5))]
    ids = sorted(app["id"] for app in site.everything(nsfw=1))
    return {(app_id, part): site.get(f"/v1/apps/{app_id}{part}").content for app_id in ids for part in parts}


def test_a_mirror_follows_versions_yanks_withdrawals_and_removals(start, monkeypatch):
    monkeypatch.setattr(feed, "PAGE", 3)
    source, copy, second_hand = start(), start(), start()
    kept = source.publish("Kept", tags=["a"], license="MIT", thumbnail_b64=b64(picture()), pricing_json="1")["id"]
    hidden, removed, away = (source.publish(name, key=BOB, creator="Bob")["id"] for name in ("Hid", "Gone", "Away"))
    hidden_early = source.publish("Early", id=source.publish("Early")["id"], hidden=True)["id"]
    source.delete(f"/v1/apps/{away}", headers=bearer(BOB))
    assert sync(copy, source.url).versions == 4 and view(copy) == view(source)
    assert copy.get(f"/v1/apps/{hidden_early}/bundle?version=1").status_code == 410

    source.publish("Renamed", id=kept, changelog="Two", thumbnail_b64=b64(picture(colour="red")))
    source.publish("Renamed", id=kept, description="Bad")
    source.ok(f"/v1/apps/{kept}/versions/3/yank", headers=bearer(ADA))
    source.publish("Hid", id=hidden, key=BOB, creator="Bob", hidden=True)
    source.ok(f"/v1/admin/apps/{hidden}/nsfw", {"nsfw": True}, headers=ADMIN)
    source.ok(f"/v1/admin/apps/{removed}/takedown", {"reason": "why"}, headers=ADMIN)
    source.ok(f"/v1/apps/{away}/restore", headers=bearer(BOB))
    outcome = sync(copy, source.url)
    assert (outcome.versions, outcome.removals, outcome.left_out) == (4, 1, []) and view(copy) == view(source)
    assert copy.get("/v1/apps/by-slug/ada/kept").json()["app"]["id"] == kept
    sync(second_hand, copy.url)
    assert view(second_hand) == view(source)

    steps = []
    assert sync(copy, source.url, lambda *step: steps.append(step)).versions == 0 and steps == []
    copy.publish("Own", key=key("own"), creator="Own")
    for reply in (copy.try_publish(id=kept), copy.delete(f"/v1/apps/{kept}", headers=bearer(key("own")))):
        assert (reply.status_code, "read-only" in reply.text) == (403, True)


def test_an_interrupted_mirror_is_run_again_and_never_takes_a_local_app(start):
    source, copy = start(), start()
    ids = [source.publish(f"App {n}")["id"] for n in range(4)]
    copy.publish("Local", id=ids[0], key=BOB)

    def interrupt(_stage, done, _total):
        if done == 3:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        sync(copy, source.url, interrupt)
    env = {"COMFY_APPS_DATABASE_URL": copy.settings.database_url, "COMFY_APPS_DATA_DIR": str(copy.settings.data_dir)}
    outcome = as_json("admin", "mirror", source.url, env=env)
    assert (outcome["versions"], [app["id"] for app in outcome["left_out"]]) == (2, ids[:1])
    assert copy.names(limit=9) == ["App 3", "App 2", "App 1", "Local"] and copy.names(handle="ada") == ["Local"]


def test_the_feed_is_in_commit_order_and_resumes(site):
    app_id = site.publish()["id"]
    first = site.get("/v1/changes").json()
    site.publish(id=app_id, hidden=True)
    site.delete(f"/v1/apps/{app_id}", headers=bearer(ADA))
    rest = site.get("/v1/changes", params={"cursor": first["next_cursor"]}).json()
    kinds = [(change["kind"], change["version"]) for change in first["changes"] + rest["changes"]]
    assert kinds == [("publish", 1), ("publish", 2), ("withdraw", 1), ("remove", None)]
    assert site.get("/v1/changes", params={"cursor": rest["next_cursor"]}).json() == {**rest, "changes": []}


def test_a_worker_is_mirrored_by_its_list_through_the_validator(site):
    good, leaky, broken = (str(uuid.UUID(int=n)) for n in (1, 2, 3))
    with mock_server() as worker:
        cards = [
            add_worker_app(worker, good, {"5:2": node("A")}),
            add_worker_app(worker, leaky, {"1": node("A", api_key="sk-" + key("token"))}, slug="ada/leaky"),
            add_worker_app(worker, broken, {"1": {"inputs": {}}}, slug="ada/broken"),
        ]
        worker.routes[f"/v1/apps/{good}/thumbnail"] = picture(text={"workflow": "PRIVATE"})
        worker.routes["/v1/apps"] = lambda h: h.reply(
            {"apps": cards[1:] if "cursor" in h.path else cards[:1], "next_cursor": "x"}
        )
        outcome = sync(site, worker.url)
        assert [app.slug for app in outcome.left_out] == ["ada/leaky", "ada/broken"] and key("token") not in str(
            outcome
        )
        assert site.app(good).items() >= {"slug": "ada/old-app", "version": 3, "has_thumbnail": True}.items()
        assert all(map(str.isdigit, site.bundle(good)["prompt"]))
        assert b"PRIVATE" not in site.get(f"/v1/apps/{good}/thumbnail").content

        cards[:] = [add_worker_app(worker, good, prompt(), version=4)]
        assert [sync(site, worker.url).versions for _ in range(2)] == [1, 0]
        cards[:] = [add_worker_app(worker, good, prompt(), version=5)]
        worker.routes[f"/v1/apps/{good}/bundle"] = lambda h: h.reply(b"", 302, location="/elsewhere")
        with pytest.raises(RegistryError, match="redirect"):
            sync(site, worker.url)
        cards.clear()
        del worker.routes[f"/v1/apps/{good}"]
        assert sync(site, worker.url).removals == 1 and site.names() == []
