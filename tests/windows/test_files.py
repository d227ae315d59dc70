"""Names that Windows forbids, long paths, and files that are open."""

import json
import zipfile

import pytest

from registry.local import AppStore
from tests.support import builders
from tests.support.builders import node
from tests.support.mock_server import mock_server
from tests.support.processes import comfy_apps
from tests.support.shared import ROOT
from tests.windows.wine import deep, on_linux

pytestmark = pytest.mark.windows

HOST = ROOT / "tests/nodepack/host.py"
FORBIDDEN = ["CON", "nul.png", "aux .txt", "COM¹.png", "CONOUT$", "a:b.png", "c:", 'q?"<>|*.png', "dot.", "space "]


def tree(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_limit_on_paths_is_in_force(windows):
    script = "import os, sys; os.makedirs(sys.argv[1])"
    assert "too long" in windows.python("-c", script, deep(windows.home, 270), ok=False).stderr


def test_every_output_gets_a_file_of_its_own_in_a_deep_folder(windows):
    names = [*FORBIDDEN, "Same.png", "same.PNG", "folder", "x" * 300 + ".png"]
    history = {"job": {"outputs": {"4:2": {"images": [{"filename": name} for name in names], "text": ["data"]}}}}
    history["job"]["status"] = {}
    routes = {"/object_info/A": {"A": {}}, "/prompt": {"prompt_id": "job"}, "/history/job": history, "/view": b"data"}
    AppStore(windows.apps).add(builders.bundle("Any", nodes={"1": node("A")}))
    ((out := deep(windows.home, 230)) / "folder").mkdir(parents=True)
    with mock_server(routes) as server:
        outputs = windows.json("run", "Any", "--comfyui", server.url, "--out", out)["outputs"]
    assert len(outputs) == len(names) + 1
    assert tree(out) == {on_linux(output["path"]).relative_to(out): b"data" for output in outputs}
    assert len(tree(out)) == len(outputs)


def test_the_store_and_a_packed_folder_in_deep_folders(windows, registry):
    app_id, apps = registry.publish("Deep")["id"], deep(windows.home / "apps", 235)
    windows.run("install", app_id, "--yes", "--apps-dir", apps)
    registry.publish("Deep", id=app_id, description="new")
    windows.run("update", "--apps-dir", apps)
    assert AppStore(apps).get(app_id).version == 2
    source, packed = builders.bundle_folder(windows.home / "source"), deep(windows.home / "packed", 235)
    for description in ("first", "second"):
        windows.run("pack", source, "--out", packed, "--description", description)
    assert b"second" in (packed / "manifest.json").read_bytes()
    windows.run("remove", "Deep", "--apps-dir", apps)
    assert list(apps.glob("*/")) == []


def test_an_app_with_an_open_file_stays_whole_and_the_others_are_updated(windows, registry):
    ids = [registry.publish(name)["id"] for name in ("Busy", "Free")]
    for app_id, name in zip(ids, ("Busy", "Free"), strict=True):
        comfy_apps("install", app_id, "--yes", "--apps-dir", windows.apps)
        registry.publish(name, id=app_id, description="new")
    before = tree(busy := windows.apps / ids[0])
    with windows.holding(busy / "prompt.json"):
        for command in (["update"], ["remove", "Busy"]):
            assert "prompt.json is open in another program" in windows.failure(*command)
    assert tree(busy) == before and sorted(path.name for path in windows.apps.glob("*/")) == sorted(ids)
    assert [app.version for app in AppStore(windows.apps).apps()] == [1, 2]


def test_a_packed_folder_with_an_open_file_is_not_half_changed(windows):
    source = builders.bundle_folder(windows.home / "source", app := builders.bundle())
    comfy_apps("pack", source, "--out", packed := windows.home / "packed")
    before = tree(packed)
    app.prompt["3"]["inputs"]["steps"] += 1
    builders.bundle_folder(source, app)
    with windows.holding(packed / "manifest.json"):
        assert "manifest.json is open in another program" in windows.failure("pack", source, "--out", packed)
    assert tree(packed) == before


def test_a_file_that_is_open_for_a_moment_is_waited_for(windows):
    script = """if True:
        import pathlib, time
        from registry.disk import write_file
        write_file(path := pathlib.Path("file"), b"old")
        scanner = path.open("rb")
        time.sleep = lambda _: scanner.close()
        write_file(path, b"new")
        assert scanner.closed
        write_file(path, b"third", replace=False)"""
    assert "FileExistsError" in windows.python("-c", script, ok=False).stderr
    assert [path.read_bytes() for path in windows.home.iterdir()] == [b"new"]


def test_the_node_pack_installs_upgrades_and_loads(windows):
    ((comfyui := deep(windows.home, 170)) / "custom_nodes").mkdir(parents=True)
    pack = on_linux(windows.json("node-pack", comfyui)["path"])
    (pack / "stale.py").touch()
    with windows.holding(pack / "requirements.txt"):
        assert "requirements.txt is open in another program" in windows.failure("node-pack", comfyui)
    assert (pack / "stale.py").exists()
    windows.run("node-pack", comfyui)
    windows.run("node-pack", "--zip", "pack.zip")
    with zipfile.ZipFile(windows.home / "pack.zip") as archive:
        archive.extractall(windows.home / "unzipped")
    assert tree(windows.home / "unzipped") == tree(comfyui / "custom_nodes")
    replies = json.loads(windows.python(HOST, windows.home / "unzipped/comfy-apps").stdout)
    assert (replies["status"]["mcp_problem"], replies["mcp"]["result"]) == (None, {})
