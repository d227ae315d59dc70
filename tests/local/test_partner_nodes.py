"""A made-up partner node reads the account's key, and contacts nobody."""

import json
import os
import uuid

import pytest
from mcp import Client, StdioServerParameters

from registry.comfyui.account import ComfyAccount
from tests.support.builders import node
from tests.support.fake_comfyui import definitions
from tests.support.front_ends import Tab
from tests.support.processes import COMFY_APPS, as_json, comfy_apps, failure
from tests.support.site import wait_until

KEY = "comfyui-" + "5e" * 32


def paid(text=None):
    """Its text is new each time, or ComfyUI would answer from its cache."""
    return {"1": node("Partner", text=text or uuid.uuid4().hex), "2": node("PreviewAny", source=["1", 0])}


def test_the_command_line_sends_the_key_and_never_shows_it(comfy, tmp_path):
    app, env = comfy.add("Paid", paid()), {"COMFY_API_KEY": KEY}
    assert "set COMFY_API_KEY" in failure("run", app.id, "--out", tmp_path)
    assert KEY not in comfy_apps("run", app.id, "--dry", env=env).stdout
    result = as_json("run", app.id, "--out", tmp_path, env=env)
    assert result["outputs"][0]["text"].endswith("paid by comf") and KEY not in json.dumps(result)


def test_only_a_node_that_asks_gets_it():
    assert ComfyAccount(KEY).for_prompt({"1": node("Words", text="a")}, definitions()) == {}
    assert ComfyAccount(KEY).for_prompt(paid(), definitions()) == {"api_key_comfy_org": KEY}
    assert KEY not in repr(ComfyAccount(KEY, KEY))


def test_a_crash_report_neither_shows_nor_keeps_the_login(comfy, tmp_path):
    app, tab = comfy.add("Paid", paid("crash")), Tab(comfy, tmp_path)
    run_id = tab.call("POST", f"{tab.APPS}/{app.id}/run", login={"api_key": KEY})["prompt_id"]
    path = f"/comfyui_mcp_panel/apps/{app.id}/runs/{run_id}"
    ended = wait_until(lambda: "error" in (reply := comfy.http.get(path)).json() and reply.text)
    kept = [file.read_text() for file in comfy.store.root.rglob("*.json")]
    assert "it broke" in ended and not any(KEY in text for text in [ended, *kept])


@pytest.mark.anyio
@pytest.mark.parametrize("allowed", ["", "on"])
async def test_an_agent_spends_credits_only_if_a_setting_allows(comfy, allowed):
    comfy.add("Paid", paid())
    env = dict(os.environ, COMFY_API_KEY=KEY, COMFY_APPS_MCP_CREDITS=allowed)
    async with Client(StdioServerParameters(command=COMFY_APPS[0], args=[*COMFY_APPS[1:], "mcp"], env=env)) as client:
        text = (await client.call_tool("run_template", {"name": "Paid"})).content[0].text
    assert ("paid by comf" if allowed else "COMFY_APPS_MCP_CREDITS=on") in text


def test_every_view_says_that_it_spends_credits(comfy, tmp_path):
    (source := tmp_path / "api.json").write_text(json.dumps(paid()))
    name = uuid.uuid4().hex
    app = as_json("publish", source, "--name", name)
    older = comfy.site.publish(prompt={"1": node("KlingVideoNode")})  # packed with no ComfyUI to ask
    for published in (app, older):
        assert comfy.site.app(published["id"])["spends_credits"] is True
        assert "spends credits" in comfy.site.http.get(f"/apps/{published['slug']}").text
    assert "spends_credits" not in comfy.site.app(comfy.site.publish()["id"])
    assert comfy.http.get(f"/comfy_apps/explore/{app['id']}").json()["spends_credits"]
    for command in (["show", app["id"]], ["install", app["id"], "--yes"], ["run", app["id"], "--dry"]):
        result = comfy_apps(*command)
        assert "spends credits" in result.stdout + result.stderr
    assert comfy.http.get(f"/comfy_apps/apps/{app['id']}").json()["spends_credits"]
