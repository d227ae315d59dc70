"""The real ComfyUI-Manager in the real ComfyUI, offline, with a mock of Comfy's registry."""

import io
import os
import subprocess
import zipfile
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

from .comfyui import started
from .processes import free_port
from .shared import ROOT
from .site import wait_until

_NODE = """
class Node:
    RETURN_TYPES = ()
    FUNCTION = "run"
    OUTPUT_NODE = True

    @classmethod
    def INPUT_TYPES(cls):
        return {{"required": {{}}}}

NODE_CLASS_MAPPINGS = dict.fromkeys({classes!r}, Node)
"""
_USE_MOCK = """
from comfyui_manager.common import cnr_utils

cnr_utils.base_url = {url!r}
NODE_CLASS_MAPPINGS = {{}}
"""


def pack_files(name, version, *classes, first_line=""):
    return {
        "__init__.py": first_line + _NODE.format(classes=classes),
        "pyproject.toml": f'[project]\nname = "{name}"\nversion = "{version}"\n',
    }


def put_pack(folder, files):
    """Leaves a pack as Manager does when it installs one from Comfy's registry."""
    folder.mkdir(parents=True)
    for name, text in (files | {".tracking": "\n".join(files)}).items():
        (folder / name).write_text(text)


def offer_pack(registry, name, version, *classes):
    """The mock of Comfy's registry gets this release, and no other, of a pack."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        for file, text in pack_files(name, version, *classes).items():
            zipped.writestr(file, text)

    def release(handler):
        if parse_qs(urlsplit(handler.path).query).get("version") != [version]:
            return handler.reply({}, 404)
        return handler.reply({"id": name, "version": version, "downloadUrl": f"{registry.url}/{name}.zip"})

    registry.routes |= {f"/nodes/{name}/install": release, f"/{name}.zip": archive.getvalue()}


@contextmanager
def comfyui_with_manager(base, registry, option, security_level="normal"):
    """Gives the address of a ComfyUI whose Manager has the version that TEST_MANAGER names."""
    folder = ROOT / f".tools/manager-{os.environ.get('TEST_MANAGER', '4.2.2')}"
    assert folder.is_dir(), "ComfyUI-Manager is not installed: use make test-manager"
    (base / "custom_nodes").mkdir(exist_ok=True)
    (base / "custom_nodes/mock_registry.py").write_text(_USE_MOCK.format(url=registry.url))
    (base / "user/__manager").mkdir(parents=True, exist_ok=True)
    config = f"[default]\nnetwork_mode = offline\nsecurity_level = {security_level}\nuse_uv = False\n"
    (base / "user/__manager/config.ini").write_text(config)
    (base / "log").write_text("")

    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    env |= {"PYTHONPATH": str(folder), "GIT_PYTHON_REFRESH": "quiet"}
    # Manager mends Python packages as it starts. It must change none, and reach nothing but the mock.
    env |= {"PIP_NO_INDEX": "1", "PIP_DRY_RUN": "1", "UV_OFFLINE": "1"}
    env |= {"http_proxy": registry.url, "https_proxy": registry.url, "no_proxy": "127.0.0.1"}
    port = free_port()
    if (base / "user/__manager/startup-scripts/install-scripts.txt").exists():
        # Manager does what it put off, and then wants a restart. Told that comfy-cli is there, it leaves that to us.
        as_comfy_cli = env | {"__COMFY_CLI_SESSION__": str(base / "session")}
        command = [ROOT / "scripts/comfyui", "start", base, str(port), option]
        subprocess.run(command, env=as_comfy_cli, check=True, timeout=300)
    with started(base, port, env, option):
        wait_until(lambda: "All startup tasks have been completed" in (base / "log").read_text())
        yield f"http://127.0.0.1:{port}"
