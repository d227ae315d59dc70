"""Every tool through the SDK's own client: over standard input and output, over HTTP, and inside ComfyUI."""

import base64
import io
import json
import os
import re
import uuid
import wave
from contextlib import ExitStack, asynccontextmanager

import httpx
import pytest
from mcp import Client, StdioServerParameters

from tests.support.builders import b64, node, opened, picture
from tests.support.comfyui import painter
from tests.support.processes import COMFY_APPS, running
from tests.support.site import wait_until

pytestmark = pytest.mark.anyio


@pytest.fixture
def http_server(tmp_path):
    with ExitStack() as stack:

        def start(*arguments):
            stack.enter_context(
                running([*COMFY_APPS, "mcp", "--http", "--port", 0, *arguments], log := tmp_path / "log")
            )
            return wait_until(lambda: re.search(r"Serving on (\S+)", log.read_text()))[1]

        yield start


@pytest.fixture
def transport():
    return "comfyui"


@pytest.fixture
def connect(comfy, transport, http_server):
    @asynccontextmanager
    async def connect():
        stdio = StdioServerParameters(command=COMFY_APPS[0], args=[*COMFY_APPS[1:], "mcp"], env=dict(os.environ))
        target = stdio if transport == "stdio" else http_server() if transport == "http" else f"{comfy.url}/app-mcp"
        async with Client(target) as client:

            async def call(tool, /, fails=False, progress=None, **arguments):
                result = await client.call_tool(tool, arguments, progress_callback=progress)
                assert result.is_error == fails, result.content[0].text
                assert json.loads(result.content[0].text) == result.structured_content
                return result.structured_content

            call.client = client
            yield call

    return connect


everywhere = pytest.mark.parametrize("transport", ["stdio", "http", "comfyui"])


def fetched(result):
    [output] = result["outputs"].values()
    image = opened(httpx.get(output["media"][0]["url"], trust_env=False).raise_for_status().content)
    return image.size, image.convert("RGB").getpixel((0, 0))


@everywhere
async def test_every_tool_from_a_wish_to_a_chained_result(comfy, connect, transport, tmp_path):
    word, site = f"wish{uuid.uuid4().hex[:8]}", comfy.site
    inputs = [(1, "color", "цвет"), (3, "filename_prefix", "prefix"), (2, "steps", "steps")]
    form = {
        "inputs": [{"nodeId": n, "widget": w, "label": label} for n, w, label in inputs],
        "outputs": [{"nodeId": 3}],
    }
    notes = {"nodes": [{"type": "MarkdownNote", "title": "tips", "widgets_values": ["Use red."]}]}
    app_id = site.publish(word, prompt=painter(), app_mode=form, workflow=notes)["id"]
    site.publish(f"{word} heavy", prompt={"1": node("ModelName", ckpt_name="b.safetensors")})
    comfy.add_inverter()
    async with connect() as call:
        tools = {tool.name: tool for tool in (await call.client.list_tools()).tools}
        writing = {name for name, tool in tools.items() if not tool.annotations.read_only_hint}
        assert (len(tools), writing) == (
            17,
            {
                "apps",
                "run_template",
                "run_templates",
                "run_again",
                "cancel_run",
                "delete_run",
                "upload_image",
                "upload_media",
            },
        )
        assert tools["apps"].input_schema["required"] == ["action"]

        found = await call("apps", action="search", query=word)
        assert [(hit["ready"], len(hit["missing"]["models"])) for hit in found["apps"]] == [(True, 0), (False, 1)]
        looked = await call("apps", action="inspect", app_id=app_id)
        assert (looked["inputs"][0]["label"], looked["spends_credits"]) == ("цвет", False)
        assert len(comfy.store.apps()) == 1
        imported = await call(
            "apps", action="import", registry_url=found["registry_url"], app_id=app_id, slug="a/b", version=1
        )
        assert (imported["ok"], imported["deps"]) == (True, {"models": [], "customNodes": []})
        got = await call("apps", action="get", app_id=app_id)
        assert got == imported["installed"] == (await call("apps", action="list"))["apps"][1]
        assert (got["published"], got["has_prompt"]) == (
            {"registryId": app_id, "slug": "a/b", "publishedVersion": 1},
            True,
        )
        prompt_id = (await call("apps", action="run", app_id=app_id, values={"1.width": 4}))["prompt_id"]
        assert fetched(await call("get_template_result", name=word, prompt_id=prompt_id, wait=True)) == (
            (4, 6),
            (255, 0, 0),
        )
        status = await call("apps", action="run_status", app_id=app_id, prompt_id=prompt_id)
        assert (status["status"], list(status["outputs"]), site.app(app_id)["runs"]) == ("done", ["3"], 1)

        assert [item["name"] for item in (await call("list_templates"))["templates"]] == ["Inverter", word]
        template = await call("get_template", name=word)
        assert ([(i["name"], i["default"]) for i in template["inputs"]], template["docs"]) == (
            [("цвет", 0xFF0000), ("prefix", "painted"), ("steps", 0)],
            ["tips"],
        )
        assert (await call("read_template_doc", name=word, title="Tips"))["content"] == "Use red."
        assert not {"custom_nodes", "configs"} & set((await call("list_models"))["folders"])
        assert (await call("list_models", folder="checkpoints"))["models"] == ["xl/a.safetensors"]

        binding = {"from": "paint", "output": template["outputs"][0]["name"], "type": "image"}
        steps = [{"id": "paint", "template": word, "params": {"цвет": 255, "3.filename_prefix": "图 (1)/像&#"}}]
        steps.append({"id": "invert", "template": "Inverter", "bindings": {"picture": binding}})
        chained = await call("run_templates", pipeline=json.dumps({"steps": steps}))
        assert (fetched(chained["steps"][0]), fetched(chained)) == (((8, 6), (0, 0, 255)), ((8, 6), (255, 255, 0)))
        assert [hint["from"] for hint in chained["binding_hint"].values()] == ["invert"]

        name = (await call("upload_image", source=f"data:image/png;base64,{b64(picture(colour='lime'))}"))["name"]
        assert fetched(await call("run_template", name="Inverter", params=json.dumps({"picture": name})))[1] == (
            255,
            0,
            255,
        )
        (local := tmp_path / "local.png").write_bytes(picture(kind="JPEG"))
        from_disk = await call("upload_image", source=str(local), fails=transport != "stdio")
        assert from_disk["name"] == "local.jpg" if transport == "stdio" else "cannot name" in from_disk["error"]

        reports = []

        async def note(*report):
            reports.append(report)

        await call("run_template", name=word, params={"2.steps": 15}, progress=note)
        assert any("Slow" in message for *_, message in reports)


async def test_each_type_of_binding_also_when_comfyui_has_forgotten_the_run(comfy, connect):
    comfy.add_painter(), comfy.add_inverter(), comfy.add_joiner()
    async with connect() as call:
        painted, joined = await call("run_template", name="Painter"), await call("run_template", name="Joiner")
        [(name, output)], [text_hint] = painted["outputs"].items(), joined["binding_hint"].values()
        [media] = output["media"]
        assert painted["binding_hint"] == {
            name: {"from": painted["prompt_id"], "output": name, "type": "image", "index": 0}
        }
        assert output["markdown"] == f"![SaveImage_3_output]({media['url']})" and media["item_type"] == "output"
    comfy.http.post("/history", json={"clear": True})
    async with connect() as call:
        assert fetched(await call("run_template", name="Inverter", bindings=painted["binding_hint"]))[1] == (
            0,
            255,
            255,
        )
        hint = painted["binding_hint"][name]
        for binding, text in (
            (text_hint, "你好 cat"),
            ({**hint, "type": "media_filename"}, media["filename"]),
            ({**hint, "type": "media_url"}, media["url"]),
        ):
            result = await call("run_template", name="Joiner", bindings=json.dumps({"subject": binding}))
            assert list(result["outputs"].values()) == [{"text": [f"你好 {text}"]}]
        for wrong, cause in (({"index": 1}, "out of range"), ({"output": "x"}, name), ({"from": "nope"}, "unknown")):
            assert (
                cause
                in (await call("run_template", name="Inverter", bindings={"picture": hint | wrong}, fails=True))[
                    "error"
                ]
            )


async def test_a_pipeline_is_checked_whole_and_a_failure_returns_what_finished(comfy, connect):
    comfy.add_painter(), comfy.add_inverter()
    first = {"id": "a", "template": "Painter", "params": {"prefix": "pipeline"}}
    binding = {"from": "a", "output": "SaveImage_3_output", "type": "image"}
    async with connect() as call:
        for second, cause in (
            ({"template": "Nothing"}, "no single template"),
            ({"template": "Painter", "params": {"steps": -1}}, "at least 0"),
            ({"template": "Inverter", "bindings": {"picture": binding | {"from": "b"}}}, "not an earlier step"),
            ({"template": "Inverter", "bindings": {"picture": binding | {"output": "x"}}}, "has no output"),
            ({"template": "Inverter", "bindings": {"nothing": binding}}, "no input"),
            ({"template": "Painter", "bindings": {"steps": binding}}, "takes a number"),
            ({"id": "a", "template": "Painter"}, "two steps"),
        ):
            refused = await call("run_templates", pipeline={"steps": [first, {"id": "b", **second}]}, fails=True)
            assert cause in refused["error"] and refused["steps"] == []
        assert not list(comfy.base.glob("output/pipeline*"))
        crash = {"id": "b", "template": "Painter", "params": {"crash": True}}
        failed = await call("run_templates", pipeline={"steps": [first, crash, first | {"id": "c"}]}, fails=True)
        assert (failed["failed_step"], [step["id"] for step in failed["steps"]]) == ("b", ["a"])
        assert "on purpose" in failed["error"] and fetched(failed["steps"][0])


async def test_a_time_out_returns_the_id_to_go_on_with(comfy, connect):
    comfy.add_painter()
    async with connect() as call:
        step = {"id": "a", "template": "Painter", "params": {"steps": 900}}
        slow = await call("run_templates", pipeline={"steps": [step]}, timeout_per_step=2)
        queued = await call("run_template", name="Painter", wait=False)
        assert (slow["status"], slow["failed_step"]) == ("timeout", "a")
        for job, status in ((slow, "running"), (queued, "pending")):
            assert (await call("get_template_result", name="Painter", prompt_id=job["prompt_id"]))["status"] == status
        waiting = {"name": "Painter", "prompt_id": queued["prompt_id"], "wait": True}
        assert (await call("get_template_result", **waiting, timeout=0.2))["status"] == "timeout"
        comfy.http.post("/interrupt", json={})
        assert (await call("get_template_result", **waiting))["status"] == "completed"
        assert (
            "no job" in (await call("get_template_result", **waiting | {"prompt_id": "unknown"}, fails=True))["error"]
        )


async def test_bad_calls_name_their_cause_and_a_disabled_app_is_out_of_reach(comfy, connect):
    app = comfy.add_painter(notes={"tips": "x"})
    comfy.store.set_disabled(app.id, True)
    by_name = {"name": "Painter"}
    async with connect() as call:
        assert (await call("list_templates"))["templates"] == (await call("apps", action="list"))["apps"] == []
        for tool, arguments, cause in (
            ("get_template", by_name, "disabled"),
            ("read_template_doc", by_name | {"title": "tips"}, "disabled"),
            ("run_template", by_name, "disabled"),
            ("apps", {"action": "run", "app_id": app.id}, "disabled"),
            ("apps", {"action": "get"}, "needs app_id"),
            ("apps", {"action": "run_status", "app_id": app.id}, "needs prompt_id"),
            ("apps", {"action": "get", "app_id": "../x"}, "app_id"),
            ("apps", {"action": "run_status", "app_id": app.id, "prompt_id": "../queue"}, "prompt_id"),
            ("apps", {"action": "import", "app_id": app.id, "registry_url": comfy.url}, "allowlist"),
            ("run_template", by_name | {"params": "{oops"}, "not valid JSON"),
            ("list_models", {"folder": "../queue"}, "no model folder"),
            ("upload_image", {"source": "data:image/png;base64," + b64(b"<svg/>")}, "not a PNG"),
            ("upload_image", {"source": b64(picture()[:-40])}, "damaged"),
            ("upload_image", {"source": "file:///etc/hostname"}, "only http"),
            ("upload_image", {"source": f"{comfy.url}/queue"}, "private address"),
        ):
            assert cause in (await call(tool, fails=True, **arguments))["error"]


def test_over_http_it_checks_origin_host_and_token_and_logs_no_payload(comfy, http_server, tmp_path):
    comfy.add_painter()
    url = http_server("--token", "sesame")
    assert url.startswith("http://127.0.0.1:")
    arguments = {"name": "Painter", "params": {"prefix": "confidential"}}
    body = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "run_template", "arguments": arguments},
    }

    def post(**headers):
        usual = {"accept": "application/json, text/event-stream", "authorization": "Bearer sesame"}
        return httpx.post(url, json=body, headers=usual | headers, trust_env=False, timeout=60)

    refused = [
        post(authorization="Bearer wrong"),
        post(origin="null"),
        post(origin="http://127.0.0.1:1"),
        post(host="evil.example"),
    ]
    assert [reply.status_code for reply in refused] == [401, 403, 403, 403]
    # Only the header names the other address: the link is fetched from loopback.
    link = re.search(r'http://192\.0\.2\.7:8189(/view\?[^"\\]+)', post(host="192.0.2.7:8189").text)[1]
    here = url.removesuffix("/mcp") + link
    assert [httpx.get(u, trust_env=False).status_code for u in (here, here.replace("confid", "other"))] == [200, 403]
    log = (tmp_path / "log").read_text()
    assert "[MCP] run_template -> completed" in log and "confidential" not in log


async def test_a_result_has_a_small_preview(comfy, connect):
    comfy.add_painter()
    async with connect() as call:
        result = await call.client.call_tool("run_template", {"name": "Painter", "params": {"size": 2000}})
    preview = opened(base64.b64decode(result.content[1].data))
    assert (preview.format, preview.width) == ("JPEG", 384) and preview.getpixel((0, 0))[0] > 240


async def test_a_run_is_named_at_once_and_can_be_listed_and_cancelled(comfy, connect):
    app, reports = comfy.add_painter(), []

    async def note(*report):
        reports.append(report[-1])

    async with connect() as call:
        slow = await call("run_template", name="Painter", params={"steps": 900}, timeout=4, progress=note)
        assert slow["status"] == "timeout" and slow["prompt_id"] in reports[0]
        [listed] = (await call("list_runs"))["runs"]
        assert (listed["prompt_id"], listed["name"], listed["status"]) == (slow["prompt_id"], "Painter", "running")
        assert "no app's run" in (await call("cancel_run", prompt_id="someone-elses", fails=True))["error"]
        assert (await call("cancel_run", prompt_id=slow["prompt_id"]))["cancelled"]
        ended = await call("get_template_result", name="Painter", prompt_id=slow["prompt_id"], wait=True, fails=True)
        assert "interrupted" in ended["error"]
        assert not (await call("cancel_run", prompt_id=slow["prompt_id"]))["cancelled"]
        comfy.store.set_disabled(app.id, True)
        assert (await call("list_runs"))["runs"] == []


async def test_audio_is_uploaded_under_its_true_ending_and_a_playlist_is_refused(comfy, connect):
    with wave.open(sound := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(1600))
    async with connect() as call:
        name = (await call("upload_media", source=b64(sound.getvalue())))["value"]
        assert name.endswith(".wav") and (comfy.base / "input" / name).read_bytes() == sound.getvalue()
        playlist = "data:video/mp4;base64," + b64(b"#EXTM3U\nother.mp4\n")
        assert "is not MP4" in (await call("upload_media", source=playlist, fails=True))["error"]
        if comfy.real:
            prompt = {
                "1": node("LoadAudio", audio="x.wav"),
                "2": node("SaveAudio", audio=["1", 0], filename_prefix="a"),
            }
            comfy.add("Sound", prompt, [(1, "audio", "Sound")])
            assert (await call("get_template", name="Sound"))["inputs"][0]["medium"] == "audio"
            [output] = (await call("run_template", name="Sound", params={"Sound": name}))["outputs"].values()
            assert output["media"][0]["medium"] == "audio"
