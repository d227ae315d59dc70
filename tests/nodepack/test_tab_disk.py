"""The disk of a real ComfyUI, in the tab and on the command line."""

import hashlib
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from registry.local.store import records
from tests.support.builders import node
from tests.support.tab import look, open_tab, press

pytestmark = pytest.mark.parametrize("comfy_server", [pytest.param("real", marks=pytest.mark.comfyui)], indirect=True)


def test_the_tab_shows_the_disk_and_prune_frees_it(comfy, page):
    loras = comfy.base / "models/loras"
    loras.mkdir(parents=True, exist_ok=True)
    files = [loras / f"{name}.safetensors" for name in ("disk-used", "disk-saved", "<b>disk-idle")]
    for file in files:
        file.write_bytes(file.name.encode() * 1000)
        records.note_brought(file, file, hashlib.sha256(file.read_bytes()).hexdigest())
    comfy.add("<i>Styler", {"1": node("LoraLoader", lora_name=files[0].name)})
    comfy.http.post("/userdata/workflows%2Fmine.json", json={"nodes": [{"widgets_values": [files[1].name]}]})

    tab = open_tab(page)
    press(tab, "Disk")
    expect(tab.locator("li", has_text="disk-used")).to_contain_text("Used by <i>Styler")
    expect(tab.locator("li", has_text="disk-saved")).to_contain_text("A saved workflow names it")
    expect(tab.locator("li", has_text="<b>disk-idle")).to_be_visible()
    look(page, "disk")

    command = [sys.executable, "-m", "registry.cli", "prune", "--yes", "--comfyui", comfy.url]
    subprocess.run([*command, "--apps-dir", comfy.store.root], check=True)
    assert [file.exists() for file in files] == [True, True, False]
    for file in files[:2]:
        file.unlink()
