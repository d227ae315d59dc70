"""Sharing is managed from the tab, and the owner's phone installs an app or leaves it for the desk."""

import httpx
import pytest

from registry.nodepack.share import explore, tab_routes
from tests.support.desk import LOOPBACK, manage, paired, publish, shared_from_the_tab
from tests.support.processes import as_json, comfy_apps, failure
from tests.support.site import wait_until

pytestmark = pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)


@pytest.fixture
def address(comfy):
    with shared_from_the_tab(comfy) as address:
        yield address


@pytest.fixture
def owner(comfy, address):
    with paired(manage(comfy, "invitations", kind="owner")["url"]) as device:
        yield device


@pytest.fixture
def guest(comfy, address):
    with paired(manage(comfy, "invitations", kind="guest")["url"], "Guest") as device:
        yield device


def ids(reply):
    return [app["id"] for app in reply.raise_for_status().json()["apps"]]


def test_only_the_user_manages_sharing_and_nothing_listens_unasked(comfy):
    for route in tab_routes.routes:
        path = route.path.format(device="0")
        assert comfy.http.request(route.method, path, json=LOOPBACK, auth=None).json()["needs_code"]
    for action, body in [("start", LOOPBACK | {"port": 70000}), ("paid_runs", {"runs": -1}), ("apps", {})]:
        assert comfy.http.post(f"/comfy_apps/sharing/{action}", json=body).status_code == 400
    assert comfy.http.get("/comfy_apps/sharing").json()["url"] is None


def test_the_tab_chooses_apps_stops_starts_again_and_revokes(comfy, address, guest):
    shared = comfy.add_painter()
    comfy.add_joiner()
    assert ids(guest.get("/apps")) == []
    manage(comfy, "apps", apps=[shared.id])
    manage(comfy, "paid_runs", runs="3")
    assert comfy.http.post("/comfy_apps/sharing/start", json=LOOPBACK).status_code == 409

    assert manage(comfy, "stop")["url"] is None
    with pytest.raises(httpx.TransportError):
        guest.get("/apps")
    status = manage(comfy, "start", host="127.0.0.1", port=httpx.URL(address).port)
    assert ids(guest.get("/apps")) == [shared.id]
    assert guest.get("/device").json()["paid_runs"] == 3

    [device] = status["devices"]
    assert comfy.http.delete(f"/comfy_apps/sharing/devices/{device['id']}").json()["devices"] == []
    assert guest.get("/apps").status_code == 401


def test_the_owner_installs_and_runs_a_ready_app_and_a_guest_gets_none_of_it(comfy, owner, guest):
    app = publish(comfy.site, "ready")
    for route in explore.routes:
        path = route.path.removeprefix("/comfy_apps").format(id=app["id"], example="0" * 64)
        assert guest.request(route.method, path, json={"ref": app["id"]}).status_code == 403

    assert app["id"] in ids(owner.get("/explore", params={"sort": "new"}))
    assert owner.get(f"/explore/{app['id']}").json()["needs_desk"] is False
    owner.post(f"/explore/{app['id']}/install").raise_for_status()
    assert (ids(owner.get("/apps")), ids(guest.get("/apps"))) == ([app["id"]], [])
    run_id = owner.post(f"/apps/{app['id']}/run").raise_for_status().json()["prompt_id"]
    wait_until(lambda: owner.get(f"/runs/{run_id}").json()["outputs"])
    assert owner.get(f"/runs/{run_id}/outputs/0").content.startswith(b"\x89PNG")
    assert owner.post("/desk", json={"ref": app["id"]}).status_code == 409


@pytest.mark.parametrize("kind", ["reaching", "lacking"])
def test_any_other_app_waits_for_the_tab_whatever_the_phone_sends(comfy, owner, kind):
    app = publish(comfy.site, kind)
    path = f"/explore/{app['id']}"
    shown = owner.get(path).json()
    allowing = {"allow_reach": [finding["identity"] for finding in shown["reach"]]}
    refused = owner.post(f"{path}/install", json=allowing)
    assert (shown["needs_desk"], refused.status_code, comfy.store.apps()) == (True, 409, [])
    assert "only at the desk" in refused.json()["error"]

    for ref in (app["id"], f"{comfy.site.url}/apps/{app['slug']}"):
        owner.post("/desk", json={"ref": ref}).raise_for_status()
    assert ids(comfy.http.get("/comfy_apps/desk")) == [app["id"]]
    assert owner.get(path).json()["waiting"]
    comfy.http.post(f"/comfy_apps{path}/install", json=allowing).raise_for_status()
    comfy.store.remove(app["id"])
    assert ids(comfy.http.get("/comfy_apps/desk")) == []


def test_the_very_version_that_would_be_installed_is_judged(comfy, owner):
    app = publish(comfy.site, "reaching")
    publish(comfy.site, "ready", id=app["id"])
    assert owner.post(f"/explore/{app['id']}/install", json={"version": 1}).status_code == 409
    assert owner.post(f"/explore/{app['id']}/install", json={"version": 2}).status_code == 200


def test_the_command_line_offers_the_list_with_the_questions_of_install(comfy, owner):
    reaching, lacking, unwanted = (publish(comfy.site, kind) for kind in ("reaching", "lacking", "lacking"))
    for app in (reaching, lacking, unwanted):
        owner.post("/desk", json={"ref": app["slug"]}).raise_for_status()
    for bad in ("", "nobody/nothing", f"{comfy.url}/apps/not/allowed"):
        assert 400 <= owner.post("/desk", json={"ref": bad}).status_code < 500

    comfy_apps("desk", "--drop", unwanted["slug"])
    assert "add --yes" in failure("desk")
    assert "--allow-reach" in failure("desk", "--yes")
    assert [app.id for app in comfy.store.apps()] == [lacking["id"]]
    assert [app["id"] for app in as_json("desk", "--dry")["apps"]] == [reaching["id"]]
    comfy_apps("desk", "--yes", "--allow-reach")
    assert len(comfy.store.apps()) == 2
    assert as_json("desk")["apps"] == []


def test_the_owners_phone_reads_a_private_registry_and_is_not_told_its_token(comfy, owner, start, monkeypatch):
    private = start(access="private")
    token = private.token("reader")
    monkeypatch.setenv("COMFY_APPS_REGISTRY", private.url)
    assert owner.get("/explore").is_error
    monkeypatch.setenv("COMFY_APPS_TOKEN", token)
    reply = owner.get("/explore")
    assert (ids(reply), token in reply.text) == ([], False)
