"""`disk` and `prune`, on real folders and with a ComfyUI that answers from memory."""

import asyncio
import hashlib
import json
import os
import random
import shutil
from types import SimpleNamespace

import filelock
import httpx
import pytest

from registry.agent import disk_tools
from registry.bundle.errors import AppError
from registry.comfyui.folders import Folders
from registry.local import AppStore, ComfyUI
from registry.local.disk_use import prune, report
from registry.local.setup import download
from registry.local.store import records


class Machine:
    def __init__(self, root):
        self.root = root
        self.loras = root / "comfy/models/loras"
        self.extra = root / "extra"
        for folder in (self.loras, self.extra, root / "comfy/custom_nodes"):
            folder.mkdir(parents=True)
        self.store = AppStore(root / "apps")
        self.saved = {"ann": {}, "bob": {}}
        self.queue = []
        self.comfyui = ComfyUI("http://127.0.0.1:1")
        self.comfyui._http = httpx.AsyncClient(transport=httpx.MockTransport(self.answer))

    def answer(self, request):
        path = request.url.path
        if path == "/internal/folder_paths":
            nodes = self.root / "comfy/custom_nodes"
            return httpx.Response(200, json={"loras": [str(self.loras), str(self.extra)], "custom_nodes": [str(nodes)]})
        if path == "/users":
            return httpx.Response(200, json={"users": {user: user for user in self.saved}})
        if path == "/queue":
            return httpx.Response(200, json={"queue_running": [], "queue_pending": self.queue})
        saved = self.saved[request.headers["comfy-user"]]
        if path == "/userdata":
            prefix = request.url.params["dir"] + "/"
            return httpx.Response(200, json=[name.removeprefix(prefix) for name in saved if name.startswith(prefix)])
        return httpx.Response(200, text=saved[path.removeprefix("/userdata/")])

    def bring(self, name, folder=None):
        """End a download as setup does."""
        target = (folder or self.loras) / name
        target.parent.mkdir(parents=True, exist_ok=True)
        content = name.encode() * 3
        model = download.ModelDownload(None, target, hashlib.sha256(content).hexdigest(), len(content))
        partial = download._PartialFile(download.partial_path(model), len(content), hashlib.sha256(content))
        partial.path.write_bytes(content)
        download._check_and_name(model, partial)
        return target

    def add_app(self, name, document, root=None, file="prompt.json"):
        folder = (root or self.store.root) / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "manifest.json").write_text(json.dumps({"name": name}))
        (folder / file).write_text(json.dumps(document))
        return folder

    def report(self):
        return asyncio.run(report.read(self.store, self.comfyui))

    def delete(self, listed):
        return asyncio.run(prune.delete(self.store, self.comfyui, listed))


def spelling(chance, machine, file):
    name = file.relative_to(machine.loras).as_posix()
    stem = name.removesuffix(".safetensors")
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    plain = [name, name.upper(), name.replace("/", "\\"), f"elsewhere/{file.name}", stem, digest]
    return chance.choice([*plain, f"a (embedding:{stem}:1.2)", f"a <lora:{stem}:1>", json.dumps([{"lora": name}])])


def protect(chance, machine, file):
    """Make a file needed, or not ours, in one of the ways that there are."""
    text = spelling(chance, machine, file)
    graph = {"definitions": {"subgraphs": [{"nodes": [{"mode": 4, "widgets_values": [text]}]}]}}
    label = f"n{chance.getrandbits(40)}"
    content = file.read_bytes()
    status = file.stat()
    match chance.randrange(10):
        case 0:
            machine.add_app(label, {"1": {"inputs": {"lora_name": text}}})
        case 1:
            machine.add_app(label, {"appMode": {"inputs": [{"choices": [text]}]}}, file="manifest.json")
        case 2:
            records.note_apps_folder(machine.root / "other-apps")
            machine.add_app(label, graph, machine.root / "other-apps", "workflow.json")
        case 3:
            folder = chance.choice(["workflows", "workflows/deep", "subgraphs"])
            machine.saved[chance.choice(["ann", "bob"])][f"{folder}/{label}.json"] = json.dumps(graph)
        case 4:
            machine.queue.append([1, label, {"1": {"inputs": {"lora_name": text}}}])
        case 5:
            file.write_bytes(content[::-1])
            os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        case 6:
            shutil.copy2(file, machine.root / label)
            (machine.root / label).replace(file)
        case 7:
            (machine.root / label).hardlink_to(file)
        case 8:
            (machine.loras / f"{label}.safetensors").symlink_to(file)
        case 9:
            file.write_bytes(content + b"trained on")


@pytest.mark.parametrize("seed", range(15))
def test_prune_deletes_exactly_what_is_ours_and_unneeded(tmp_path, seed):
    chance = random.Random(seed)
    machine = Machine(tmp_path)
    patterns = ["w{}x", "sub/W{}x", "é {}x (v1.5)", "模型{}x"]
    brought = [machine.bring(chance.choice(patterns).format(number) + ".safetensors") for number in range(10)]
    own = machine.loras / "own.safetensors"
    own.write_bytes(b"mine")
    outside = machine.bring("outside.safetensors", machine.extra)
    chance.shuffle(brought)
    for file in brought[:4]:
        protect(chance, machine, file)
    listed = machine.report().prunable
    for file in brought[4:7]:  # between the list and the yes
        protect(chance, machine, file)
    unlisted = machine.bring("late.safetensors")

    outcome = machine.delete(listed)

    assert all(file.exists() for file in (*brought[:7], own, outside, unlisted))
    assert not any(file.exists() for file in brought[7:])
    assert {use.file.path for use in outcome.deleted} == set(brought[7:])


@pytest.mark.parametrize("trouble", ["workflow", "app", "second ComfyUI"])
def test_when_it_cannot_tell_it_keeps_the_file(tmp_path, trouble):
    machine = Machine(tmp_path)
    file = machine.bring("a.safetensors")
    listed = machine.report().prunable
    assert listed
    if trouble == "workflow":
        machine.saved["bob"]["workflows/cut.json"] = '{"nodes": ['
    elif trouble == "app":
        (machine.add_app("cut", {}) / "manifest.json").write_text("{")
    else:
        records.note_comfyui(Folders({"loras": [str(machine.loras)], "custom_nodes": [f"{machine.extra}/nodes"]}, True))
    assert not machine.report().prunable
    assert not machine.delete(listed).deleted
    assert file.exists()


def test_a_comfyui_on_another_machine_is_refused(tmp_path):
    machine = Machine(tmp_path)
    (tmp_path / "comfy/custom_nodes").rmdir()
    with pytest.raises(AppError, match="not on this machine"):
        machine.report()


def test_only_an_abandoned_partial_download_goes(tmp_path):
    machine = Machine(tmp_path)
    abandoned, stalled, fresh = (machine.loras / f".comfy-apps-{digit * 20}.part" for digit in "123")
    for file in (abandoned, stalled, fresh):
        file.write_bytes(b"half")
    for file in (abandoned, stalled):
        os.utime(file, (0, 0))
    with filelock.FileLock(stalled.with_suffix(".lock")):
        machine.delete(machine.report().prunable)
    assert set(machine.loras.glob(".*.part")) == {stalled, fresh}


def test_removing_an_app_frees_what_the_report_says(tmp_path):
    machine = Machine(tmp_path)
    alone = machine.bring("alone.0123abcd.safetensors")  # as it lies beside a namesake
    machine.bring("both.safetensors")
    first = machine.add_app("first", ["alone.safetensors", "both.safetensors"])
    machine.add_app("second", ["both.safetensors"])
    frees = {app["name"]: app["frees"] for app in machine.report().as_json()["apps"]}
    assert frees == {"first": alone.stat().st_size, "second": 0}
    shutil.rmtree(first)
    assert [use.file.path for use in machine.report().prunable] == [alone]


def test_the_apps_in_comfyuis_own_folder_count_without_a_record(tmp_path):
    machine = Machine(tmp_path)
    machine.bring("a.safetensors")
    machine.add_app("panel", ["a.safetensors"], tmp_path / "comfy/user/comfyui-mcp-panel/apps")
    assert [use.kept for use in machine.report().files] == ["app"]


def test_an_agent_sees_only_its_own_apps(tmp_path):
    machine = Machine(tmp_path)
    machine.bring("a.safetensors")
    for name in ("shown", "disabled"):
        machine.add_app(name, ["a.safetensors"])

    async def apps():
        return [SimpleNamespace(id="shown")]

    call = SimpleNamespace(store=machine.store, comfyui=machine.comfyui, apps=apps)
    facts = asyncio.run(disk_tools.get_disk_use(call, disk_tools.DiskArguments()))
    assert facts["files"][0]["apps"] == [{"id": "shown", "name": "shown"}]
    assert "disabled" not in json.dumps(facts)
