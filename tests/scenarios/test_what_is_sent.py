"""All that leaves the machine in a publish. Nothing of the creator's disk is in it that they did not choose."""

import base64
import json
import os
import re
from pathlib import Path

import pytest

from registry import local
from registry.client import RegistryClient
from tests.support import builders, forms
from tests.support.builders import ADA, node, picture
from tests.support.canvas import graph, on_canvas
from tests.support.fake_comfyui import definitions
from tests.support.front_ends import PUBLISHERS
from tests.support.line import line_to

pytestmark = pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)

PRIVATE = "wedding"  # is in the name of everything that was not chosen
SHEETS = ["default.csv", f"{PRIVATE}.csv", f"{PRIVATE}/spring.csv"]
REQUESTS = {"GET /v1/me/apps", "GET /v1/apps/ID", "POST /v1/apps", "POST /v1/sources"}
SENT = {
    "body": {"creator_key", "creator_name", "app", "prompt", "workflow"},
    "app": {"id", "name", "description", "hide_workflow", "app_mode", "deps", "edited", "version", "after_version"},
    "deps": {"models", "customNodes"},
    "model": {"name", "nodeType", "widget", "directory", "sha256", "size"},
}


def workflow_with_traces(title):
    """As older frontends and VideoHelperSuite leave one."""
    sheet = on_canvas(5, "PickStyleSheet", ["default.csv"])
    primitive = on_canvas(6, "PrimitiveNode", ["default.csv"])
    primitive["outputs"] = [{"type": ",".join(SHEETS), "widget": {"name": "sheet", "config": [SHEETS]}}]
    params = {"filename": f"{PRIVATE}_00001.mp4", "type": "output", "fullpath": f"/srv/{PRIVATE}/output/a.mp4"}
    video = on_canvas(7, "VHS_VideoCombine", {"videopreview": {"params": params}}) | {"mode": 2}
    nodes = [on_canvas(1, "LoadImage", ["chosen.png"]), on_canvas(2, "SaveImage", ["card"], images=1)]
    nodes += [
        on_canvas(3, "ModelName", ["xl/a.safetensors"]),
        on_canvas(9, "MarkdownNote", [title]) | {"title": "title"},
    ]
    on_form = {"inputs": [[1, "image"], [3, "ckpt_name"], [5, "sheet"]], "outputs": [2]}
    return graph(*nodes, sheet, primitive, video, extra={"linearData": on_form})


@pytest.fixture
def sent(comfy, monkeypatch):
    """The requests that reach the registry, on a machine that has private files."""
    others = [comfy.base / f"input/{PRIVATE}.png", comfy.base / f"models/checkpoints/{PRIVATE}.safetensors"]
    for file in (*others, comfy.base / "input/chosen.png"):
        file.write_bytes(picture(text={"note": PRIVATE}))
    with line_to(comfy.site.url) as line:
        monkeypatch.setenv("COMFY_APPS_REGISTRY", line.url)
        yield line.requests
    for file in others:
        file.unlink()


@pytest.mark.parametrize("kind", PUBLISHERS, ids=lambda kind: kind.__name__)
def test_a_publish_sends_this_and_no_more(comfy, sent, tmp_path, kind):
    (folder := tmp_path / PRIVATE).mkdir()
    title = f"Sent by {kind.__name__}"
    app_id = kind(comfy, folder).publish(title, workflow_with_traces(title))["id"]
    assert {re.sub(app_id, "ID", request) for request, _, _ in sent} <= REQUESTS
    [body] = [json.loads(body) for request, _, body in sent if request == "POST /v1/apps"]
    deps = body["app"]["deps"]
    for part, content in {"body": body, "app": body["app"], "deps": deps, "model": deps["models"][0]}.items():
        assert {key for key, value in content.items() if value} <= SENT[part]
    everything = repr(sent)
    for private in (PRIVATE, str(tmp_path), str(comfy.base), os.uname().nodename + '"', "PNG"):
        assert private not in everything
    assert body["app"]["app_mode"]["inputs"][2]["choices"] == ["default.csv"]


def test_a_sample_and_a_picture_go_without_their_metadata(comfy, sent, tmp_path):
    (chosen := tmp_path / f"{PRIVATE}.png").write_bytes(picture(text={"note": PRIVATE}))
    told = {"with_samples": True, "thumbnail": chosen, "examples": [chosen]}
    PUBLISHERS[1](comfy, tmp_path).publish("Pictures", workflow_with_traces("Pictures"), **told)
    [body] = [json.loads(body) for request, _, body in sent if request == "POST /v1/apps"]
    assert sum(body.startswith(b"\x89PNG") for _, _, body in sent) == 2
    assert PRIVATE not in repr([sent, base64.b64decode(body["thumbnail_b64"])])


@pytest.mark.anyio
async def test_a_list_of_files_keeps_only_the_chosen_one_wherever_it_comes_from(comfy, tmp_path):
    async def choices(*sources, **told):
        async with RegistryClient() as client:
            app_id = (await local.publish(client, *sources, object_info=definitions(), **told)).id
        return comfy.site.bundle(app_id)["manifest"]["appMode"]["inputs"][0]["choices"]

    assert await choices(Path(__file__).parents[1] / "local/inputs/own-file-list.json") == ["default.csv"]
    nodes = {"1": node("PickStyleSheet", sheet="default.csv")}
    form = {"inputs": [{"nodeId": 1, "widget": "sheet", "kind": "combo", "choices": SHEETS}]}
    folder = builders.bundle_folder(tmp_path / "made earlier", builders.bundle(nodes=nodes, appMode=form))
    assert await choices(folder) == ["default.csv"]

    earlier = comfy.site.publish("Published earlier", prompt=nodes, app_mode=form, hidden=True)["id"]
    with forms.signed_in(comfy.site, ADA) as http:
        forms.publish(http, forms.output(nodes, workflow=None), app=earlier, changelog="New").raise_for_status()
    assert PRIVATE not in json.dumps(comfy.site.bundle(earlier))
