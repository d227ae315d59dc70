"""With default settings, the terminal and the tab have one set of apps and one history."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from registry.local import AppStore
from registry.local.history import database
from registry.local.history.records import RunRecord
from tests.support import builders
from tests.support.processes import as_json, comfy_apps


@pytest.fixture
def start_comfyui(tmp_path):
    """Loads the pack as a ComfyUI in that folder would. Returns the tab's store, and the log."""
    (tmp_path / "custom_nodes").mkdir()
    comfy_apps("node-pack", tmp_path)

    def start(name="ComfyUI"):
        (tmp_path / name).mkdir(exist_ok=True)
        command = [sys.executable, Path(__file__).with_name("host.py"), tmp_path / "custom_nodes/comfy-apps", "mcp"]
        result = subprocess.run(command, cwd=tmp_path / name, capture_output=True, text=True, check=True)
        return AppStore(tmp_path / name / json.loads(result.stdout)["status"]["apps_dir"]), result.stderr

    return start


def in_the_terminal():
    return [app["name"] for app in as_json("list", "--offline")["apps"]]


def test_both_have_what_either_had_and_what_either_adds(start_comfyui, site, tmp_path):
    comfy_apps("install", site.publish("Installed")["slug"], "--registry", site.url, "--yes")
    terminal, tab = AppStore(), AppStore(tmp_path / "ComfyUI/comfyui-mcp-panel/apps")
    tab.add(builders.bundle("Of the tab"))
    same, edited = builders.bundle("Same"), builders.bundle("Edited")
    for store, name in ((terminal, "terminal"), (tab, "tab")):
        store.add(same)
        store.add(builders.bundle("Edited", id=edited.manifest["id"], description=name))
        database.add(store.root, [RunRecord(name, same.manifest["id"], state="lost")])

    tab, _ = start_comfyui()
    names = ["Edited", "Edited (from the terminal)", "Installed", "Of the tab", "Same"]
    assert [app.name for app in tab.apps()] == in_the_terminal() == names
    assert [app.manifest["description"] for app in tab.apps()[:2]] == ["tab", "terminal"]
    assert tab.get("Installed").registry == site.url
    assert {run["id"] for run in as_json("history")["runs"]} == {"terminal", "tab"}

    comfy_apps("install", site.publish("Later")["slug"], "--registry", site.url, "--yes")
    comfy_apps("remove", "Installed")
    comfy_apps("history", "terminal", "--delete")
    tab, _ = start_comfyui()
    assert [app.name for app in tab.apps()] == [name.replace("Installed", "Later") for name in names]
    assert [run["id"] for run in as_json("history")["runs"]] == ["tab"]


def test_another_comfyui_takes_over_only_when_the_first_is_gone(start_comfyui, tmp_path):
    AppStore().add(builders.bundle("Early"))
    start_comfyui()
    second, log = start_comfyui("Second")
    assert second.apps() == [] and "another ComfyUI" in log
    shutil.rmtree(tmp_path / "ComfyUI")
    assert in_the_terminal() == ["Early"]
    second, _ = start_comfyui("Second")
    second.add(builders.bundle("Late"))
    assert in_the_terminal() == ["Early", "Late"]
