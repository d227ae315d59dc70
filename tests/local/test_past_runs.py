"""A past run keeps its own values and files, whatever happens to its app and to ComfyUI's folder afterwards."""

import hashlib
import io
import json
import os
import re

import av
import httpx
import pytest
from mcp import Client
from PIL import PngImagePlugin

from registry import local
from registry.bundle.public import checked
from registry.comfyui.account import ComfyAccount
from registry.local.history import file_masks
from registry.local.runs import runner
from registry.local.store import app_folders
from tests.local.test_history import KEY, bundle, joiner, latest
from tests.support import front_ends
from tests.support.builders import b64, node, opened, picture
from tests.support.comfyui import painter
from tests.support.front_ends import Mcp, Refused
from tests.support.media import SECRET, recording
from tests.support.processes import COMFY_APPS, as_json, comfy_apps, failure, running
from tests.support.site import in_own_loop, wait_until


def change(comfy, app, prompt, *inputs):
    app_folders.change(comfy.store.root, app.id, checked(bundle(prompt, *inputs, app_id=app.id)))


def queued_values(comfy, run_id, node_id):
    ended = wait_until(lambda: comfy.http.get(f"/history/{run_id}").json())
    return ended[run_id]["prompt"][2][node_id]["inputs"]


def again_from_everywhere(comfy, tmp_path, run_id):
    return [
        as_json("rerun", run_id, "--out", tmp_path)["prompt_id"],
        comfy.http.post(f"/comfy_apps/runs/{run_id}/again").raise_for_status().json()["prompt_id"],
        Mcp(comfy, tmp_path).call("run_again", prompt_id=run_id)["prompt_id"],
    ]


SEED = (2, "seed", "Seed", {"kind": "seed"})
RANDOM_SEED = (2, "seed", "Seed", {"kind": "seed", "seedBehavior": "randomize"})
WIDTH, HEIGHT = (1, "width", "Width", {"kind": "number"}), (1, "height", "Height", {"kind": "number"})
REQUIRED_HEIGHT = (1, "height", "Height", {"kind": "number", "required": True})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([WIDTH, SEED], [WIDTH, RANDOM_SEED]),
        ([WIDTH], [WIDTH, RANDOM_SEED, REQUIRED_HEIGHT]),
        ([WIDTH, HEIGHT], [WIDTH, REQUIRED_HEIGHT]),
        ([WIDTH, HEIGHT], [(1, "width", "Height", {}), (1, "height", "Width", {})]),
        ([WIDTH], [(1, "width", "Width", {"kind": "number", "max": 10})]),
    ],
    ids=["random seed", "new on the form", "required", "relabelled", "narrowed"],
)
def test_again_has_that_runs_values_whatever_the_form_is_now(comfy, tmp_path, before, after):
    prompt = painter()
    app = comfy.store.add(bundle(prompt, *before))
    first = as_json("run", app.id, "--set", "Width=20", "--out", tmp_path)["prompt_id"]
    change(comfy, app, prompt, *after)
    for again in again_from_everywhere(comfy, tmp_path, first):
        for node_id in ("1", "2"):
            assert queued_values(comfy, again, node_id) == queued_values(comfy, first, node_id)
        assert as_json("history", again)["notes"] == []


def test_again_says_that_the_workflow_has_changed(comfy, tmp_path):
    field = (1, "string_b", "Second", {})
    app = comfy.store.add(bundle(joiner(), field))
    first = as_json("run", app.id, "--out", tmp_path)["prompt_id"]
    change(comfy, app, joiner(second="another default"), field)
    assert "changed" not in comfy_apps("rerun", first, "--out", tmp_path).stderr

    prompt = joiner()
    prompt["1"]["inputs"]["delimiter"] = "+"
    change(comfy, app, prompt, field)
    assert "workflow has changed" in comfy_apps("rerun", first, "--out", tmp_path).stderr
    for again in again_from_everywhere(comfy, tmp_path, first):
        assert "workflow has changed" in as_json("history", again)["notes"][0]


@pytest.mark.parametrize("kind", front_ends.ALL)
def test_a_required_seed_goes_up(comfy, tmp_path, kind):
    prompt = painter()
    seed = (2, "seed", "Seed", {"kind": "seed", "seedBehavior": "increment", "required": True})
    app = comfy.store.add(bundle(prompt, seed))
    names = [kind(comfy, tmp_path).run(app, {})[0] for _ in range(2)]
    embedded = [json.loads(opened((comfy.base / "output" / name).read_bytes()).info["prompt"]) for name in names]
    first = prompt["2"]["inputs"]["seed"]
    assert [one["2"]["inputs"]["seed"] for one in embedded] == [first, first + 1]


def add_own_painter(comfy, tmp_path):
    """Its files are the only ones with their prefix, so a deleted one's name is the next to be used."""
    prompt = painter()
    prompt["3"]["inputs"]["filename_prefix"] = tmp_path.name
    return comfy.add("Painter", prompt, [(1, "color", "colour")])


@pytest.mark.parametrize("seen_in_time", [True, False])
def test_the_next_file_of_that_name_is_not_the_runs_output(comfy, tmp_path, seen_in_time):
    app, inverter, call = add_own_painter(comfy, tmp_path), comfy.add_inverter(), Mcp(comfy, tmp_path).call

    async def start_and_leave():
        async with local.ComfyUI() as comfyui:
            return (await runner.start(comfy.store, app, {}, comfyui, ComfyAccount())).prompt_id

    run = in_own_loop(start_and_leave())
    queued_values(comfy, run, "1")
    if seen_in_time:
        assert latest()["state"] == "done"
    [file] = (comfy.base / "output").glob(f"{tmp_path.name}_*")
    file.unlink()
    other = app.bundle().prompt
    other["1"]["inputs"]["color"] = 255
    queued_values(comfy, comfy.http.post("/prompt", json={"prompt": other}).json()["prompt_id"], "1")
    assert opened(file.read_bytes()).getpixel((0, 0)) == (0, 0, 255)

    path = f"/comfy_apps/runs/{run}/outputs/0"
    assert [comfy.http.get(path).status_code, comfy.http.post(f"{path}/as_input").status_code] == [409, 409]
    assert "newer file" in failure("run", inverter.id, "--from", f"picture={run}", "--out", tmp_path)
    assert "/view" not in comfy_apps("history", run).stdout
    assert "/view" not in json.dumps(call("get_run", prompt_id=run))
    assert "/view" not in json.dumps(call("get_template_result", name="Painter", prompt_id=run))
    assert front_ends.files_of(call("apps", action="run_status", app_id=app.id, prompt_id=run)) == []
    assert front_ends.files_of(comfy.http.get(f"/comfyui_mcp_panel/apps/{app.id}/runs/{run}").json()) == []


def test_a_cached_run_does_not_get_the_file_that_took_its_name(comfy, tmp_path):
    command = ["run", add_own_painter(comfy, tmp_path).id, "--out", tmp_path]
    [first] = as_json(*command)["outputs"]
    (comfy.base / "output" / first["filename"]).unlink()
    assert as_json(*command, "--set", "colour=255")["outputs"][0]["filename"] == first["filename"]
    [again] = as_json(*command)["outputs"]
    assert opened((tmp_path / again["path"]).read_bytes()).getpixel((0, 0)) == (255, 0, 0)


SECRETS = [KEY, 'pa"ss\\wörd 1', "abc"]


def add_painter_with_a_key(comfy):
    prompt = painter() | {"4": node("Words", text="")}
    return comfy.store.add(bundle(prompt, (4, "text", "API key", {})))


def embedded_key(raw):
    image = opened(raw)
    assert image.getpixel((0, 0)) == (255, 0, 0)
    return json.loads(image.info["prompt"])["4"]["inputs"]["text"]


@pytest.mark.parametrize("secret", SECRETS, ids=["token", "escaped", "short"])
def test_a_credential_is_masked_in_the_files_that_are_saved(comfy, tmp_path, secret):
    app, out = add_painter_with_a_key(comfy), tmp_path / "out"
    command = ["run", app.id, "--set", f"API key={secret}", "--out", out]
    assert "ComfyUI's own cop" in comfy_apps(*command).stderr
    comfy_apps(*command, "--each", "1.width=3..4")
    python = front_ends.Python(comfy, tmp_path)
    python.call(lambda _, comfyui: local.run(app, {"API key": secret, "1.width": 5}, comfyui=comfyui, out=out))
    assert [set(embedded_key(file.read_bytes())) for file in out.iterdir()] == [{"*"}] * 4


def test_the_tab_serves_a_file_without_its_credential(comfy, tmp_path):
    front_ends.Tab(comfy, tmp_path).run(add_painter_with_a_key(comfy), {"API key": KEY})
    served = comfy.http.get(f"/comfy_apps/runs/{latest()['id']}/outputs/0", follow_redirects=True)
    assert served.headers["content-type"] == "image/png" and set(embedded_key(served.content)) == {"*"}


def test_an_agents_link_serves_that_runs_file_without_its_credential(comfy, tmp_path):
    add_painter_with_a_key(comfy)
    log = tmp_path / "log"
    with running([*COMFY_APPS, "mcp", "--http", "--port", 0], log, env=os.environ):
        url = wait_until(lambda: re.search(r"http://\S+/mcp", log.read_text()))[0]

        async def run():
            async with Client(url) as client:
                return await client.call_tool("run_template", {"name": "Mine", "params": {"API key": KEY}})

        [output] = in_own_loop(run()).structured_content["outputs"].values()
        [media] = output["media"]
        assert set(embedded_key(httpx.get(media["url"], trust_env=False).content)) == {"*"}
        assert httpx.get(re.sub("&run=[^&]*", "", media["url"]), trust_env=False).status_code == 403
        (comfy.base / "output" / media["filename"]).write_bytes(b"another")
        assert httpx.get(media["url"], trust_env=False).status_code == 409


def test_an_agent_sets_only_what_is_on_a_templates_form(comfy, tmp_path):
    app, call = comfy.add_joiner(), Mcp(comfy, tmp_path).call
    first = call("run_template", name="Joiner", params={"1.string_b": "owl"})
    [hint] = first["binding_hint"].values()
    for tool, arguments in (
        ("run_template", {"name": "Joiner", "params": {"1.delimiter": "+"}}),
        ("run_template", {"name": "Joiner", "bindings": {"1.delimiter": hint}}),
        ("run_templates", {"pipeline": {"steps": [{"id": "a", "template": "Joiner", "params": {"1.delimiter": ""}}]}}),
        ("run_again", {"prompt_id": first["prompt_id"], "params": {"1.delimiter": "+"}}),
    ):
        with pytest.raises(Refused, match=r'no input "1\.delimiter": its form has subject'):
            call(tool, **arguments)
    assert len(as_json("history")["runs"]) == 1
    assert call("apps", action="run", app_id=app.id, values={"1.delimiter": "+"})["values"] == {"1.delimiter": "+"}


def test_an_agents_upload_replaces_none_of_the_users_files(comfy, tmp_path):
    own = comfy.base / "input" / f"upload-{hashlib.sha256(picture()).hexdigest()[:12]}.png"
    own.write_bytes(b"the user's")
    name = Mcp(comfy, tmp_path).call("upload_image", source=b64(picture()))["name"]
    assert (own.read_bytes(), own.with_name(name).read_bytes()) == (b"the user's", picture())
    own.unlink()


@pytest.mark.parametrize("made", [("mp4", "libx264"), ("webm", "libvpx-vp9"), ("flac", "flac"), ("mp3", "libmp3lame")])
def test_a_masked_recording_still_plays(made):
    raw = recording(*made)
    with av.open(io.BytesIO(file_masks.patched(raw, file_masks.patches_for(raw, [SECRET])))) as media:
        assert "*" * len(SECRET) in media.metadata.values() and list(media.decode(media.streams[0]))


def test_metadata_that_cannot_be_overwritten_is_not_taken_for_clean():
    packed = PngImagePlugin.PngInfo()
    packed.add_text("prompt", json.dumps({"key": KEY}), zip=True)
    assert file_masks.patches_for(picture(pnginfo=packed), [KEY]) is None
    assert file_masks.patches_for(recording("ogg", "libopus"), [SECRET]) is None
