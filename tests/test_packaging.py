import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import builders
from tests.support.forms import text
from tests.support.mock_server import mock_server
from tests.support.processes import as_json, comfy_apps, failure, serve
from tests.support.shared import ROOT

pytestmark = pytest.mark.packaging


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_serves_publishes_and_installs(source, tmp_path, open_folder):
    """The git URL installs the last commit, not the working tree."""
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run(["uv", "build", "-q", "--out-dir", tmp_path / "dist", ROOT], check=True)
        [requirement] = (tmp_path / "dist").glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "--python", tmp_path / "env/bin/python", requirement], check=True)
    installed = {"program": [tmp_path / "env/bin/comfy-apps"], "cwd": tmp_path}

    with serve(tmp_path / "log", "--data-dir", open_folder / "data", "--demo", **installed) as site:
        installed["env"] = {"COMFY_APPS_REGISTRY": site.url}
        folder = builders.bundle_folder(tmp_path / "app", thumbnail=builders.picture())
        comfy_apps("publish", folder, "--creator", "Ada", **installed)
        [found] = as_json("search", "portrait", "--sort", "new", **installed)["apps"]
        comfy_apps("install", found["slug"], "--yes", "--apps-dir", tmp_path / "apps", **installed)
        assert (tmp_path / "apps" / found["id"] / "thumbnail.png").is_file()


def test_the_line_on_the_start_page_installs_a_client_that_is_aimed_at_the_registry(start, tmp_path):
    """The machine has no uv. A mock stands for its makers' site, and lends the uv of the tests."""
    site = start()
    site.publish()
    [line] = re.findall(r"curl -fsSL \S+ \| sh", text(site.get("/start")))
    lend_uv = f'cp {shutil.which("uv")} "$UV_UNMANAGED_INSTALL"'.encode()
    (tools := tmp_path / "tools").mkdir()
    for program in (shutil.which(name) for name in ("sh", "curl", "mktemp", "rm", "cp", "sed")):
        (tools / Path(program).name).symlink_to(program)
    (tools / "python3").symlink_to(Path(sys.executable).resolve())
    env = {name: value for name, value in os.environ.items() if not name.startswith("COMFY")}
    env |= {"PATH": str(tools), "UV_TOOL_BIN_DIR": str(tmp_path / "bin"), "no_proxy": "127.0.0.1"}
    with mock_server({"/uv/install.sh": lend_uv}) as makers:
        line = line.replace("| sh", f"| sed s,https://astral.sh,{makers.url}, | sh")
        printed = subprocess.run([tools / "sh", "-c", line], env=env, check=True, capture_output=True, text=True).stdout
    assert f'export PATH="{tmp_path}/bin:$PATH"' in printed

    client = {"program": [tmp_path / "bin/comfy-apps"], "cwd": tmp_path, "env": {"COMFY_APPS_REGISTRY": ""}}
    [found] = as_json("search", "portrait", **client)["apps"]
    comfy_apps("install", found["slug"], "--yes", **client)
    comfy_apps("publish", builders.bundle_folder(tmp_path / "app", thumbnail=builders.picture()), **client)
    assert len(site.names()) == 2
    assert "only the client" in failure("serve", **client)
    (tmp_path / "ComfyUI/custom_nodes").mkdir(parents=True)
    comfy_apps("node-pack", "ComfyUI", **client)
    assert (tmp_path / "ComfyUI/custom_nodes/comfy-apps/registry.txt").read_text().strip() == site.url
    every_module = (
        "import importlib, pkgutil, registry\n"
        "for module in pkgutil.walk_packages(registry.__path__, 'registry.'):\n"
        "    if not module.name.startswith(('registry.cli.admin.', 'registry.nodepack.', 'registry.cli.__main__')):\n"
        "        importlib.import_module(module.name)"
    )
    python = (tmp_path / "bin/comfy-apps").resolve().with_name("python")
    subprocess.run([python, "-c", every_module], check=True, cwd=tmp_path)
