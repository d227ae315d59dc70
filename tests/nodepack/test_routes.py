import json
import re
import sys
import uuid
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from registry.local import AppStore
from registry.nodepack.routes import panel
from registry.nodepack.server import TAB_ROUTES, mount
from tests.support.builders import b64, node, opened, picture
from tests.support.comfyui import painter, saved_workflow
from tests.support.front_ends import Tab
from tests.support.site import wait_until

PANEL, TAB = "/comfyui_mcp_panel/apps", "/comfy_apps"


def test_the_panels_routes(comfy):
    http, app_id = comfy.http, str(uuid.uuid4())
    manifest = {"id": app_id, "name": "Mine", "description": "Kept", "unknown": 1, "pricing_json": "{}"}
    body = {"manifest": manifest, "prompt": painter(), "workflow": {"nodes": []}, "thumbnail_b64": b64(picture())}
    assert http.post(PANEL, json={**body, "thumbnail_b64": "AAAA"}).status_code == 400
    assert http.get(PANEL).json() == {"apps": []}
    assert http.post(PANEL, json=body).json() == {"ok": True, "id": app_id}
    again = http.post(PANEL, json=body)
    assert (again.status_code, again.json()) == (409, {"error": "app id already exists"})
    path = f"{PANEL}/{app_id}"
    got = http.get(path).json()
    assert http.get(f"/api{PANEL}").json() == {"apps": [got]} and "unknown" not in got
    assert (
        got.items() >= {"has_workflow": True, "has_prompt": True, "has_thumbnail": True, "pricing_json": "{}"}.items()
    )
    assert opened(http.get(f"{path}/thumbnail").content).size == (64, 48)
    assert http.get(f"{path}/bundle").json().keys() == {"manifest", "prompt", "workflow", "thumbnail_b64"}

    changed = http.put(path, json={"manifest": {"hideWorkflow": True, "published": {"slug": "a/b"}}}).json()
    assert changed.items() >= {"description": "Kept", "has_workflow": False, "published": {"slug": "a/b"}}.items()
    assert not (comfy.store.root / app_id / "workflow.json").exists()

    assert (
        http.post(f"{path}/run", json={"values": {"1.width": 3}, "dry": True}).json()["prompt"]["1"]["inputs"]["width"]
        == 3
    )
    assert http.post(f"{path}/run", json={"values": {"9.width": 3}}).status_code == 400
    queued = http.post(f"{path}/run", json={"values": {}}).json()
    assert queued.keys() == {"ok", "prompt_id", "number"}
    done = wait_until(
        lambda: (run := http.get(f"{path}/runs/{queued['prompt_id']}").json())["status"] == "done" and run
    )
    assert (list(done["outputs"]), done["status_detail"]["status_str"]) == (["3"], "success")
    assert http.get(f"{path}/runs/nothing").json()["status"] == "unknown"
    assert [http.get(bad).status_code for bad in (f"{path}/runs/a.b", f"{PANEL}/not-an-id")] == [400, 400]
    refused = http.post(f"{PANEL}/{comfy.add_inverter().id}/run", json={})
    assert (refused.status_code, "node_errors" in refused.json()["detail"]) == (502, True)
    assert http.delete(path).json() == {"ok": True} and http.get(path).status_code == 404


@pytest.mark.parametrize(
    "headers",
    [{"origin": "null"}, {"origin": "http://127.0.0.1:1"}, {"host": "evil.example"}, {"sec-fetch-site": "cross-site"}],
    ids=str,
)
def test_every_route_refuses_other_origins(comfy, headers):
    app = comfy.add_painter()
    tables = (panel.routes, *TAB_ROUTES)
    for method, path in [("POST", "/app-mcp"), *((route.method, route.path) for table in tables for route in table)]:
        first_choices = re.sub(r"\{\w+:(\w+)\|.*?\}", r"\1", path)
        reply = comfy.http.request(method, re.sub(r"\{\w+\}", app.id, first_choices), headers=headers)
        assert reply.status_code == 403, path
    assert comfy.store.apps() == [app]


@pytest.mark.anyio
@pytest.mark.parametrize("panel_first", [True, False])
async def test_the_panels_routes_are_left_to_the_panel(tmp_path, panel_first):
    async def the_panel(_):
        return web.Response(text="the panel")

    app = web.Application()
    steps = [lambda: app.router.add_get(PANEL, the_panel), lambda: mount(app, AppStore(tmp_path))]
    for step in steps if panel_first else reversed(steps):
        step()
    async with TestClient(TestServer(app)) as client:
        assert await (await client.get(PANEL)).text() == "the panel"
        assert (await client.post(PANEL)).status == 405
        assert await (await client.get(f"{TAB}/apps")).json() == {"apps": []}


def test_extract_and_refresh_report_on_each_workflow(comfy):
    def reports(action):
        return {item["workflow"]: item["status"] for item in comfy.http.post(f"{TAB}/{action}").json()["reports"]}

    assert reports("extract") == {}
    (folder := comfy.base / "user/default/workflows/sub").mkdir(parents=True)
    unknown = saved_workflow("Unknown")
    unknown["nodes"][0]["type"] = "Mystery"
    twin = saved_workflow("Card", colour=9)  # an exact copy would be skipped
    saved = {"我 a": saved_workflow("Card"), "twin": twin, "plain": saved_workflow(), "bad": unknown}
    for name, workflow in saved.items():
        (folder / f"{name}.json").write_text(json.dumps(workflow))
    first = {
        "sub/我 a.json": "created",
        "sub/twin.json": "created",
        "sub/plain.json": "skipped",
        "sub/bad.json": "failed",
    }
    assert reports("extract") == first
    assert "created" not in reports("extract").values()

    [app] = [app for app in comfy.store.apps() if app.saved_workflow == "sub/我 a.json"]
    comfy.http.post(f"{TAB}/apps/{app.id}/hide").raise_for_status()
    comfy.http.post(f"{TAB}/apps/{app.id}/disabled", json={"disabled": True}).raise_for_status()
    (folder / "我 a.json").write_text(json.dumps(saved_workflow("Renamed", colour=7, app_mode=False)))
    for name in ("twin", "plain", "bad"):  # the last two would be offered as the twin under a new name
        (folder / f"{name}.json").unlink()
    comfy.add_joiner()
    assert reports("refresh") == {"sub/我 a.json": "refreshed", "sub/twin.json": "failed", "Joiner": "skipped"}
    fresh = comfy.store.get(app.id)
    assert (fresh.name, fresh.disabled, fresh.bundle().workflow) == ("Renamed", True, None)
    assert {item["widget"]: item["default"] for item in fresh.manifest["appMode"]["inputs"]} == {
        "width": 96,
        "color": 7,
    }


def test_the_tab_creates_publishes_explores_installs_and_updates(comfy):
    def post(path, **body):
        return comfy.http.post(TAB + path, json=body).raise_for_status().json()

    shown = {"5:1": node("ModelName", ckpt_name="b.pt"), "6": node("PreviewAny", source=["5:1", 0])}
    graphs = {"prompt": shown | painter(), "workflow": {"nodes": []}}
    assert "color" in [item["widget"] for item in post("/draft", **graphs)["others"]]
    name = f"made{uuid.uuid4().hex[:8]}"
    app_id = post("/apps", **graphs, name=name, inputs=["5:1.ckpt_name", "2.seed"])["id"]
    assert comfy.http.post(f"{TAB}/apps", json={**graphs, "name": name}).status_code == 409
    seed, model = comfy.http.get(f"{TAB}/apps/{app_id}").json()["fields"]
    assert (seed["kind"], type(seed["value"]), model["choices"]) == ("seed", str, ["xl/a.safetensors"])
    assert Tab(comfy, None).publish_stored(app_id, creator_name="Tab", tags=["a"])["version"] == 1
    assert comfy.http.get(f"{TAB}/apps/{app_id}/publish").json()["listing"]["tags"] == ["a"]
    assert Tab(comfy, None).publish_stored(app_id, license="MIT")["version"] == 2
    comfy.http.delete(f"{TAB}/apps/{app_id}")

    found = comfy.http.get(f"{TAB}/explore", params={"q": name, "registry_url": comfy.url}).json()["apps"]
    question = comfy.http.get(f"{TAB}/explore/{found[0]['id']}").json()
    assert (question["installed"], [model["name"] for model in question["missing"]["models"]]) == (False, ["b.pt"])
    post(f"/explore/{app_id}/install", version=1)
    for starred in (True, False):
        post(f"/explore/{app_id}/star", starred=starred)
        assert comfy.http.get(f"{TAB}/explore/{app_id}").json()["starred"] is starred
    for refused in ("publishing", "form", "refresh"):
        assert "installed from a registry" in comfy.http.post(f"{TAB}/apps/{app_id}/{refused}", json={}).text
    assert [post(f"/apps/{app_id}/update") for _ in range(2)] == [
        {"updated": flag, "version": 2} for flag in (True, False)
    ]


@pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)
def test_setting_up_is_off_when_comfyui_listens_beyond_loopback(comfy, monkeypatch):
    path = f"/comfy_apps/apps/{comfy.add_painter().id}/setup"
    monkeypatch.setitem(sys.modules, "comfy.cli_args", SimpleNamespace(args=SimpleNamespace(listen="0.0.0.0,::")))
    assert "COMFY_APPS_REMOTE_SETUP" in comfy.http.get(path).json()["closed"]
    assert comfy.http.post(path, json={"items": []}).status_code == 403
    monkeypatch.setenv("COMFY_APPS_REMOTE_SETUP", "on")
    assert comfy.http.post(path, json={"items": ["of another plan"]}).status_code == 409
