"""From a creator's ComfyUI to a stranger's first output."""

import json
import os
import subprocess
import uuid

import pytest
from PIL import Image

from registry.comfyui.folders import Folders
from registry.local.publishing import installed_packs
from tests.support.builders import BOB, bundle, node, opened, picture
from tests.support.comfyui import painter
from tests.support.fake_comfyui import definitions
from tests.support.front_ends import Mcp
from tests.support.mock_server import mock_server
from tests.support.model_site import digest, serve_file, serve_hub_file, weights
from tests.support.processes import as_json, comfy_apps, failure


@pytest.fixture
def host(monkeypatch):
    with mock_server() as server:
        monkeypatch.setenv("COMFY_APPS_MODEL_HOSTS", server.url)
        yield server


class Model:
    """A checkpoint of a name and content of its own, on the creator's ComfyUI and on a site."""

    def __init__(self, comfy, host, folder, suffix=".safetensors"):
        self.name, self.raw = uuid.uuid4().hex + suffix, os.urandom(2000)
        self.file, self.url = comfy.base / "models/checkpoints" / self.name, f"{host.url}/{self.name}"
        self.file.write_bytes(self.raw)
        host.routes[f"/{self.name}"] = serve_file(self.raw)
        self.prompt = {"1": node("ModelName", ckpt_name=self.name), "2": node("PreviewAny", source=["1", 0])}
        self.source = folder / f"{self.name}.json"
        self.source.write_text(json.dumps(self.prompt))

    def install(self, *options):
        """Publishes it, and leaves the ComfyUI as a stranger's."""
        published = as_json("publish", self.source, *options)
        self.file.unlink()
        comfy_apps("install", published["id"], "--yes")
        return published["id"]


@pytest.fixture
def new_model(comfy, host, tmp_path):
    made = []
    yield lambda **options: made.append(Model(comfy, host, tmp_path, **options)) or made[-1]
    for model in made:
        model.file.unlink(missing_ok=True)


def test_a_model_is_pinned_planned_brought_and_run(comfy, host, new_model, tmp_path):
    model = new_model()
    first = comfy_apps("publish", model.source)
    assert f"Others cannot download {model.name}" in first.stderr
    app_id = model.install("--model", f"{model.name}={model.url}")
    pinned = {
        "name": model.name,
        "directory": "checkpoints",
        "url": model.url,
        "sha256": digest(model.raw),
        "size": 2000,
        "license": None,
    }
    assert comfy.site.app(app_id)["requirements"]["models"] == [pinned]
    again = as_json("publish", model.source, env={"COMFYUI_URL": host.url})  # with no ComfyUI to ask
    assert not again["changed"] and model.name not in str(again["gaps"])

    plan = as_json("setup", app_id, "--dry")
    assert (plan["ready"], plan["download_size"], plan["items"][0]["path"]) == (False, 2000, str(model.file))
    assert Mcp(comfy, tmp_path).call("apps", action="setup_plan", app_id=app_id)["items"][0]["name"] == model.name
    assert "--yes would bring more" in failure("setup", app_id)
    assert not model.file.exists() and f"/{model.name}" not in host.seen
    assert "Ready." in comfy_apps("setup", app_id, "--yes").stdout
    assert as_json("run", app_id, "--out", tmp_path)["outputs"][0]["text"] == model.name
    assert as_json("setup", app_id)["ready"] and host.seen.count(f"/{model.name}") == 1


def test_a_format_that_can_hold_code_needs_its_own_yes(new_model):
    model = new_model(suffix=".pth")
    app_id = model.install("--model", f"{model.name}={model.url}")
    assert "--allow-other-formats would bring more" in failure("setup", app_id, "--yes")
    assert not model.file.exists()
    assert as_json("setup", app_id, "--yes", "--allow-other-formats")["ready"]


def test_another_apps_link_is_certain_by_digest_and_a_guess_by_name(comfy, new_model):
    model = new_model()
    entry = {"name": model.name, "url": model.url, "sha256": digest(model.raw)}
    other = comfy.site.publish(key=BOB, creator="Bob", prompt=model.prompt, deps={"models": [entry]})
    item = as_json("setup", model.install(), "--dry")["items"][0]
    assert (item["asks"], item["origin"]) == (["models"], f"the app {other['slug']}")
    unpinned = comfy.add("Unpinned", model.prompt)
    assert "--allow-guesses would bring more" in failure("setup", unpinned.id, "--yes")
    assert as_json("setup", unpinned.id, "--yes", "--allow-guesses")["ready"]


@pytest.mark.parametrize(
    ("name", "why"), [("renamed.safetensors", "the same file"), ("mine/{}", "the only file of that name")]
)
def test_a_model_under_another_name_is_used_and_that_is_said(comfy, new_model, tmp_path, name, why):
    model = new_model()
    app_id = model.install() if "same" in why else (model.file.unlink() or comfy.add("Unpinned", model.prompt).id)
    model.file = model.file.parent / (name := name.format(model.name))
    model.file.parent.mkdir(exist_ok=True)
    model.file.write_bytes(model.raw)
    assert why in as_json("setup", app_id)["items"][0]["note"]
    result = comfy_apps("run", app_id, "--out", tmp_path)
    assert f"{name} is used for {model.name}, as {why}" in result.stderr and f": {name}" in result.stdout


def test_another_file_of_that_name_is_not_ready_until_the_creators_lies_beside_it(comfy, new_model, tmp_path):
    model = new_model()
    app_id = model.install("--model", f"{model.name}={model.url}")
    model.file.write_bytes(mine := model.raw[::-1])
    assert "--use-own-files would accept yours" in failure("setup", app_id)
    assert "is not the creator's file" in comfy_apps("run", app_id, "--out", tmp_path).stderr
    assert as_json("setup", app_id, "--yes")["ready"]
    beside = model.file.with_suffix(f".{digest(model.raw)[:8]}.safetensors")
    assert (model.file.read_bytes(), beside.read_bytes()) == (mine, model.raw)
    assert as_json("run", app_id, "--out", tmp_path)["outputs"][0]["text"] == beside.name
    beside.unlink()

    assert as_json("setup", app_id, "--yes", "--use-own-files")["ready"] and not beside.exists()
    assert "You have accepted" in as_json("setup", app_id)["items"][0]["note"]
    result = comfy_apps("run", app_id, "--out", tmp_path)
    assert f": {model.name}" in result.stdout and "creator's file" not in result.stderr

    model.file.write_bytes(b"yet another")  # which nobody has accepted
    path = f"/comfy_apps/apps/{app_id}/setup"
    [item] = [item for item in comfy.http.get(path).json()["items"] if item["kind"] == "model"]
    state = "unavailable" if comfy.real else "missing"  # that one is a process of its own, with no such host listed
    assert (item["state"], item["own_file"]) == (state, str(model.file))
    assert comfy.http.post(f"{path}/own-files", json={"items": [item["id"]]}, auth=None).status_code == 403
    assert comfy.http.post(f"{path}/own-files", json={"items": [item["id"]]}).json()["ready"]
    same_user = {"XDG_CONFIG_HOME": str(comfy.base / "config")} if comfy.real else {}
    assert as_json("setup", app_id, env=same_user)["ready"]


def test_the_plan_has_what_the_site_says_or_else_the_stated_size(comfy, host):
    name = f"{uuid.uuid4().hex}.safetensors"
    host.routes[f"/org/repo/resolve/main/{name}"] = serve_hub_file(raw := weights(name))
    host.routes["/api/models/org/repo"] = {"gated": "auto", "cardData": {"license": "mit"}}
    entry = {"name": name, "url": f"https://huggingface.co/org/repo/blob/main/{name}"}
    prompt = {"1": node("ModelName", ckpt_name=name)}
    app = comfy.store.add(bundle(nodes=prompt, deps={"models": [entry], "download_size": 38 * 10**9}))
    assert "To download: up to 38" in comfy_apps("setup", app.id, "--dry").stdout and host.seen == []

    asking = {"HF_ENDPOINT": host.url, "COMFY_APPS_MODEL_LOOKUP": "on"}
    assert "Licence: mit. Gated" in comfy_apps("setup", app.id, "--dry", env=asking).stdout
    [item] = as_json("setup", app.id, "--dry", env=asking)["items"]
    assert (item["sha256"], item["size"]) == (digest(raw), len(raw))
    other = comfy.store.add(bundle("Other", nodes=prompt, deps={"models": [entry | {"sha256": "0" * 64}]}))
    assert "has another file now" in failure("setup", other.id, "--yes", env=asking)


def test_wrong_bytes_and_too_little_room_are_failures(comfy, host, new_model):
    model = new_model()
    app_id = model.install("--model", f"{model.name}={model.url}")
    host.routes[f"/{model.name}"] = serve_file(model.raw[::-1])
    assert "does not match its SHA-256" in failure("setup", app_id, "--yes")
    huge = {"models": [{"name": model.name, "url": model.url, "size": 10**13}]}
    app = comfy.store.add(bundle("Huge", nodes=model.prompt, deps=huge))
    assert "nothing was downloaded" in failure("setup", app.id, "--yes")


def test_models_named_in_text_or_by_hand_are_listed_and_brought(comfy, host, tmp_path):
    word = uuid.uuid4().hex
    host.routes["/e"] = serve_file(weights("e.safetensors"))
    text = f"a cat, (embedding:{word}:1.2) <lora:ink:0.8>"
    prompt = {"1": node("Words", text=text), "2": node("PreviewAny", source=["1", 0])}
    prompt["3"] = node("LoaderGGUF", gguf_name="q4.gguf")
    listed = {(m["name"], m["directory"]) for m in bundle(nodes=prompt).requirements["models"]}
    assert listed == {(word, "embeddings"), ("ink", "loras"), ("q4.gguf", "diffusion_models")}
    prompt = {"1": node("Words", text=f"embedding:{word}"), "2": prompt["2"]}
    (source := tmp_path / f"{word}.json").write_text(json.dumps(prompt))
    links = [f"--model={name}={host.url}/e" for name in (word, f"embeddings/by-preset-{word}.safetensors")]
    comfy_apps("install", app_id := as_json("publish", source, *links)["id"], "--yes")
    assert [item["state"] for item in as_json("setup", app_id, "--yes")["items"][:2]] == ["here", "here"]
    assert (comfy.base / f"models/embeddings/{word}.safetensors").read_bytes() == weights("e.safetensors")


def test_a_page_about_a_file_becomes_the_files_link():
    deps = {"models": [{"name": "a.pt", "url": "https://huggingface.co/org/repo/blob/main/blob/a.pt"}]}
    assert (
        bundle(deps=deps).requirements["models"][0]["url"] == "https://huggingface.co/org/repo/resolve/main/blob/a.pt"
    )


def test_a_sample_goes_along_only_when_asked_and_is_what_a_stranger_starts_with(comfy, tmp_path):
    own = comfy.base / "input" / f"{uuid.uuid4().hex}.png"
    own.write_bytes(picture(colour="red", mode="RGBA", text={"prompt": "a private prompt"}))
    prompt = {"1": node("LoadImage", image=own.name), "2": node("SaveImage", images=["1", 0], filename_prefix="s")}
    (source := tmp_path / f"{own.stem}.json").write_text(json.dumps(prompt))
    first = as_json("publish", source)
    assert "samples" not in comfy.site.bundle(first["id"])["manifest"]["deps"] and "with samples" in first["gaps"][0]
    comfy_apps("install", first["id"], "--yes")
    assert as_json("publish", source, "--with-samples")["version"] == 2
    assert as_json("publish", source, "--changelog", "Later")["gaps"] == []  # they stay
    [sample] = comfy.site.bundle(first["id"])["manifest"]["deps"]["samples"]
    served = comfy.site.get(f"/v1/apps/{first['id']}/samples/{sample['sha256']}").content
    assert b"private" not in served and opened(served).tobytes() == Image.open(own).tobytes()

    own.unlink()
    assert 'give a file for the field "Image"' in failure("run", first["id"], "--out", tmp_path)
    comfy_apps("update")
    own.write_bytes(picture(colour="blue"))  # the stranger's own, of that name
    [made] = as_json("run", first["id"], "--out", tmp_path)["outputs"]
    assert Image.open(made["path"]).getpixel((0, 0))[:3] == (255, 0, 0)
    assert "with samples" in as_json("publish", source, "--no-samples")["gaps"][0]


@pytest.fixture
def elsewhere(tmp_path):
    """A ComfyUI whose disk is not ours, as far as its custom_nodes tell."""
    paths = {"checkpoints": [str(tmp_path / "it's a pod")], "custom_nodes": [str(tmp_path / "absent")]}
    with mock_server({"/object_info": definitions(), "/internal/folder_paths": paths}) as server:
        yield server


def test_for_a_comfyui_elsewhere_it_prints_a_script_that_works(comfy, host, elsewhere, tmp_path):
    name = "a $(touch x) `touch y` '.safetensors"
    host.routes["/a"] = serve_file(b"weights")
    deps = {"models": [{"name": name, "url": f"{host.url}/a?$(touch${{IFS}}z)", "sha256": digest(b"weights")}]}
    app = comfy.store.add(bundle(nodes={"1": node("ModelName", ckpt_name=name)}, deps=deps))
    printed = comfy_apps("setup", app.id, "--comfyui", elsewhere.url, ok=False).stdout
    (folder := tmp_path / "work").mkdir()
    assert host.seen == []
    subprocess.run(["sh"], input=printed[printed.index("#!/bin/sh") :], text=True, cwd=folder, check=True)
    assert (tmp_path / "it's a pod" / name).read_bytes() == b"weights" and not any(folder.iterdir())


def test_a_pack_is_known_by_its_project_its_repository_or_its_folder(tmp_path):
    files = {
        "a/pyproject.toml": '[project]\nname = "KJ"\nversion = "1.2.3"\n[tool.comfy]\nPublisherId = "kj"',
        "b/.git/config": '[remote "origin"]\n\turl = https://ada:token@github.com/ada/nodes.git\n',
        "b/.git/HEAD": "ref: refs/heads/main\n",
        "b/.git/packed-refs": f"# pack-refs\n{'1' * 40} refs/heads/old\n{'2' * 40} refs/heads/main\n",
        "c/pyproject.toml": "not TOML",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert [
        installed_packs.describe(name, Folders({"custom_nodes": [str(tmp_path)]}, True)).stored for name in "abc"
    ] == [
        {"pack": "kj", "version": "1.2.3"},
        {"pack": "ada/nodes", "version": "2" * 40},
        {"pack": "c", "guess": True},
    ]


@pytest.mark.parametrize("comfy_server", [pytest.param("real", marks=pytest.mark.comfyui)], indirect=True)
def test_what_setup_brought_is_pruned_once_its_app_is_gone(comfy, new_model):
    model, own = new_model(), new_model()
    app_id = model.install("--model", f"{model.name}={model.url}")
    comfy_apps("setup", app_id, "--yes")
    assert [app["frees"] for app in as_json("disk")["apps"]] == [2000]
    assert "Nothing to delete" in comfy_apps("prune", "--yes").stdout

    comfy_apps("remove", app_id, "--yes")
    assert "would free 2" in comfy_apps("disk").stdout
    assert "would free 2" in comfy_apps("prune", "--dry").stdout
    assert "nothing was deleted" in failure("prune")
    assert model.file.exists()
    comfy_apps("prune", "--yes")
    assert (model.file.exists(), own.file.exists()) == (False, True)


@pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)
def test_a_sync_fails_a_withdrawn_version_by_name_and_goes_on(comfy, tmp_path):
    kept, hidden = (comfy.site.publish(name, prompt=painter(), app_mode={}) for name in ("Kept", "Hidden later"))
    comfy_apps("install", kept["id"], hidden["id"], "--yes")
    comfy_apps("lock", "--file", lock := tmp_path / "lock.json")
    comfy.reset()
    comfy.site.publish("Hidden later", id=hidden["id"], prompt=painter(), app_mode={}, hidden=True)
    assert hidden["slug"] in failure("sync", "--file", lock, "--yes")
    assert [app.id for app in comfy.store.apps()] == [kept["id"]]
