"""Callers without the user's code. They come from loopback with no telling header, as through a tunnel."""

import re

import pytest

from registry.agent import proof
from registry.client import identity
from registry.nodepack.routes import panel
from registry.nodepack.server import TAB_ROUTES
from tests.support import builders
from tests.support.builders import node
from tests.support.mock_server import mock_server

pytestmark = pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)

CODE = "X-Comfy-Apps-Code"
TOKEN = "the-private-registrys-token"


def search_by_mcp(comfy, **options):
    call = {"name": "apps", "arguments": {"action": "search"}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    headers = {"accept": "application/json, text/event-stream"} | options.pop("headers", {})
    return comfy.http.post("/app-mcp", json=body, headers=headers, **options).text


@pytest.fixture
def recorder(comfy, monkeypatch):
    """A registry that has nothing, and keeps the headers and body of whatever it is sent."""

    def record(handler):
        server.heard.append(f"{handler.headers}{handler.body}")
        handler.reply({"apps": []})

    class EveryPath:
        def get(self, _):
            return record

    with mock_server(EveryPath()) as server:
        server.heard = []
        monkeypatch.setenv("COMFY_APPS_REGISTRY", server.url)
        yield server


@pytest.mark.parametrize("secret", ["key", "token"])
def test_no_route_sends_this_machines_key_or_token_for_a_stranger(comfy, recorder, monkeypatch, secret):
    key = identity.creator_key()
    if secret == "token":
        monkeypatch.setenv("COMFY_APPS_TOKEN", TOKEN)
    app = comfy.add_painter()
    routes = [route for table in (*TAB_ROUTES, panel.routes) for route in table]
    query = {"url": f"{recorder.url}/apps/ada/portrait-studio"}
    refused = set()
    for route in sorted(routes, key=lambda route: route.method == "DELETE"):
        path = re.sub(r"{\w+}", "0", route.path.replace("{id}", app.id))
        reply = comfy.http.request(route.method, path, params=query, json={"id": app.id, "index": 0}, auth=None)
        if reply.status_code == 403 and reply.json()["needs_code"]:
            refused.add(f"{route.method} {route.path.rpartition('}')[2]}")
    search_by_mcp(comfy, auth=None)

    assert refused >= {"GET /publish", "POST /publishing", "GET /examples", "POST /examples", "POST /setup"}
    assert [heard for heard in recorder.heard if key in heard or TOKEN in heard] == []
    assert bool(recorder.heard) == (secret == "key")  # a public registry is open to anyone
    comfy.http.get(f"/comfy_apps/apps/{comfy.add_painter('Another').id}/publish")
    assert key in recorder.heard[-1]


def test_only_the_code_or_the_mcp_token_opens_a_private_registry(comfy, recorder, monkeypatch):
    monkeypatch.setenv("COMFY_APPS_TOKEN", TOKEN)
    code = proof.own_code()
    for wrong in ("", "-", code[:-1], "0" * 20):
        assert comfy.http.get("/comfy_apps/explore", headers={CODE: wrong}, auth=None).status_code == 403
    assert CODE in search_by_mcp(comfy, auth=None)
    assert code not in comfy.http.post("/comfy_apps/code/print", auth=None).text
    assert recorder.heard == []

    assert "registry_url" in search_by_mcp(comfy, auth=None, headers={CODE: code})
    assert CODE in search_by_mcp(comfy, auth=None)
    monkeypatch.setenv("COMFY_APPS_MCP_TOKEN", "agent")
    assert "registry_url" in search_by_mcp(comfy, auth=None, headers={"authorization": "Bearer agent"})

    proof.code_file().unlink()
    assert comfy.http.get("/comfy_apps/explore", headers={CODE: code}, auth=None).status_code == 403
    proof.code_file().write_text("")
    assert comfy.http.get("/comfy_apps/explore", auth=None).status_code == 403


def test_a_stranger_runs_apps_but_spends_none_of_this_machines_credits(comfy, monkeypatch):
    monkeypatch.setenv("COMFY_API_KEY", "this-machines")
    nodes = {"1": node("Partner", text="a"), "2": node("PreviewAny", source=["1", 0])}
    paid = comfy.store.add(builders.bundle("Paid", nodes=nodes, appMode={}))
    free = comfy.add_painter()
    for path in (f"{panel.PREFIX}/{{}}/run", "/comfy_apps/apps/{}/run", "/comfy_apps/apps/{}/batch"):
        assert comfy.http.post(path.format(paid.id), json={"confirmed": True}, auth=None).json()["needs_code"]
        assert comfy.http.post(path.format(free.id), auth=None).status_code == 200
    own_login = {"login": {"api_key": "their-own"}}
    assert comfy.http.post(f"/comfy_apps/apps/{paid.id}/run", json=own_login, auth=None).status_code == 200
    assert comfy.http.post(f"/comfy_apps/apps/{paid.id}/run").status_code == 200
