import subprocess
import sys

import pytest

from tests.support import builders
from tests.support.processes import as_json, comfy_apps, serve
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
