import subprocess
import sys
import zipfile

import httpx
import pytest

from tests.support.comfyui import real_comfyui
from tests.support.processes import comfy_apps, failure, free_port

# As ComfyUI loads a pack: by path, under a name of its own choosing.
LOAD = """if True:
    import importlib.util, sys
    from types import SimpleNamespace as Stub
    from aiohttp import web
    for name in sys.argv[2:]:
        sys.modules[name] = None
    app = web.Application()
    sys.modules["server"] = Stub(PromptServer=Stub(instance=Stub(app=app)))
    sys.modules["folder_paths"] = Stub(get_user_directory=lambda: ".")
    spec = importlib.util.spec_from_file_location("any name", sys.argv[1])
    sys.modules["any name"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["any name"])
    print(*(resource.canonical for resource in app.router.resources()))"""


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
        command = [sys.executable, "-I", "-c", LOAD, pack / "__init__.py", *server_side, *absent]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        assert ("/comfy_apps/apps" in result.stdout, "/app-mcp" in result.stdout) == (tab, mcp), result.stderr
        assert ("requirements.txt" in result.stderr) == bool(absent)


@pytest.mark.comfyui
def test_a_broken_pack_does_not_stop_comfyui(tmp_path):
    def break_it(pack):
        (pack / "comfy_apps/nodepack/mounting.py").write_text("raise RuntimeError('broken')")

    with real_comfyui(tmp_path, port := free_port(), "", break_it):
        assert httpx.get(f"http://127.0.0.1:{port}/object_info/Slow", trust_env=False).json()
    assert "[comfy-apps] Apps are off" in (tmp_path / "log").read_text()
