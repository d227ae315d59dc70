import json
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

import httpx
import pytest

from tests.support.comfyui import real_comfyui
from tests.support.processes import comfy_apps, failure, free_port
from tests.support.shared import ROOT

HOST = Path(__file__).with_name("host.py")


def loaded(pack, *absent, python=sys.executable):
    """The pack's replies to the tab and to an MCP client, and what it logged."""
    command = [python, "-I", HOST, pack, *absent]
    with tempfile.TemporaryDirectory() as user_folder:
        result = subprocess.run(command, cwd=user_folder, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout) | {"log": result.stderr}


def environment(folder, python, *packages):
    """Returns its Python."""
    subprocess.run(["uv", "venv", "-q", "--python", python, folder], check=True)
    add_packages(folder / "bin/python", *packages)
    return folder / "bin/python"


def add_packages(python, *packages):
    subprocess.run(["uv", "pip", "install", "-q", "--python", python, *packages], check=True, cwd=python.parent)


@pytest.fixture
def pack(tmp_path):
    (tmp_path / "custom_nodes").mkdir()
    comfy_apps("node-pack", tmp_path)
    return tmp_path / "custom_nodes/comfy-apps"


def test_an_upgrade_replaces_the_pack_and_the_zip_is_the_same(pack, tmp_path):
    (pack / "comfy_apps/stale.py").touch()
    comfy_apps("node-pack", tmp_path)
    comfy_apps("node-pack", "--zip", tmp_path / "pack.zip")
    installed = {
        str(path.relative_to(pack.parent)): path.read_bytes() for path in pack.parent.rglob("*") if path.is_file()
    }
    with zipfile.ZipFile(tmp_path / "pack.zip") as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == installed
    (pack / "COMFY_APPS_VERSION").unlink()
    assert "move it away" in failure("node-pack", tmp_path)
    assert "no custom_nodes" in failure("node-pack", pack)


def test_the_pack_stands_alone_and_loads_what_it_can(pack):
    server_side = ["registry", "litestar", "sqlalchemy", "boto3", "anyascii", "structlog"]
    for absent, tab, mcp in (([], True, True), (["mcp"], True, False), (["httpx"], False, False)):
        replies = loaded(pack, *server_side, *absent)
        assert ("apps_dir" in replies["status"], "result" in replies["mcp"]) == (tab, mcp), replies
        assert ("requirements.txt" in replies["log"]) == ("requirements.txt" in str(replies["mcp"])) == bool(absent)


def test_a_downloaded_pack_uses_its_registry_unless_another_is_set(pack, monkeypatch):
    (pack / "registry.txt").write_text("http://127.0.0.1:1/apps\n")
    monkeypatch.delenv("COMFY_APPS_REGISTRY", raising=False)
    assert loaded(pack, "mcp")["status"]["registry"] == "http://127.0.0.1:1/apps"
    monkeypatch.setenv("COMFY_APPS_REGISTRY", "http://127.0.0.1:2")
    assert loaded(pack, "mcp")["status"]["registry"] == "http://127.0.0.1:2"


def test_the_pack_describes_itself_to_comfyui_manager_and_is_then_left_to_it(pack, tmp_path):
    described = tomllib.loads((pack / "pyproject.toml").read_text())
    project, requirements = described["project"], (pack / "requirements.txt").read_text().splitlines()
    assert (project["name"], project["requires-python"], project["dependencies"]) == (pack.name, ">=3.11", requirements)
    assert re.fullmatch(r"\d+\.\d+\.\d+", project["version"])
    assert described["tool"]["comfy"].keys() == {"PublisherId", "DisplayName"}
    (pack / ".tracking").touch()
    assert "update it there" in failure("node-pack", tmp_path)


@pytest.mark.packaging
def test_the_pack_leaves_mcp_1_to_a_pack_that_needs_it(pack, tmp_path):
    python = environment(tmp_path / "venv", sys.executable, "aiohttp", "av", "pillow", "pydantic", "mcp<2")
    add_packages(python, "-r", pack / "requirements.txt")
    subprocess.run([python, "-c", "from mcp.server.fastmcp import FastMCP; FastMCP('other')"], check=True)
    replies = loaded(pack, python=python)
    assert "needs mcp 2.4 or later, and ComfyUI's Python has 1." in replies["status"]["mcp_problem"]
    assert replies["status"]["mcp_problem"] in replies["mcp"]["error"]


@pytest.mark.packaging
def test_on_python_3_10_the_pack_says_what_it_needs(pack, tmp_path):
    old = shutil.which("python3.10", path=ROOT / ".tools/bin") or shutil.which("python3.10")
    replies = loaded(pack, python=environment(tmp_path / "venv", old, "aiohttp"))
    for told in (replies["log"], replies["status"]["error"], replies["mcp"]["error"]):
        assert "needs Python 3.11 or later, and ComfyUI runs on 3.10" in told and "requirements" not in told


@pytest.mark.comfyui
def test_a_broken_pack_does_not_stop_comfyui(tmp_path):
    def break_it(pack):
        (pack / "comfy_apps/nodepack/server.py").write_text("raise RuntimeError('broken')")

    with real_comfyui(tmp_path, port := free_port(), "", break_it):
        assert httpx.get(f"http://127.0.0.1:{port}/object_info/Slow", trust_env=False).json()
    assert "[comfy-apps] Apps are off" in (tmp_path / "log").read_text()
    assert "pyproject.toml" not in (tmp_path / "log").read_text()  # as it is if ComfyUI cannot parse ours
