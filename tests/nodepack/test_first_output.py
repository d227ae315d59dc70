"""An app with a real model and a sample goes from one real ComfyUI to a second, bare one."""

import json
import threading
import uuid

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.builders import node, picture
from tests.support.comfyui import Server, real_comfyui
from tests.support.mock_server import mock_server
from tests.support.model_site import digest, serve_file, tiny_upscaler
from tests.support.processes import as_json, comfy_apps, failure, free_port
from tests.support.tab import answer, comfyui_page, look, open_tab, press, reloaded, run, shown_picture

pytestmark = pytest.mark.parametrize("comfy_server", [pytest.param("real", marks=pytest.mark.comfyui)], indirect=True)


def test_by_the_command_line_and_in_the_tab(comfy, tmp_path):
    weights, name = tiny_upscaler(), f"Doubler {uuid.uuid4().hex[:6]}"
    (folder := comfy.base / "models/upscale_models").mkdir(exist_ok=True)
    (folder / "tiny.safetensors").write_bytes(weights)
    (comfy.base / "input/mine.png").write_bytes(picture((16, 12), "red"))
    prompt = {"1": node("LoadImage", image="mine.png"), "2": node("UpscaleModelLoader", model_name="tiny.safetensors")}
    prompt["3"] = node("ImageUpscaleWithModel", upscale_model=["2", 0], image=["1", 0])
    prompt["4"] = node("Slow", image=["3", 0], steps=0, seed=0, crash=False)
    prompt["5"] = node("SaveImage", images=["4", 0], filename_prefix="doubled")
    (source := tmp_path / "api.json").write_text(json.dumps(prompt))
    (base := tmp_path / "bare").mkdir()
    bare = Server(True, base, comfy.site, port := free_port())
    with mock_server({"/tiny": serve_file(weights)}) as host, bare.http:
        settings = {"COMFY_APPS_MODEL_HOSTS": host.url}
        link = f"--model=tiny.safetensors={host.url}/tiny"
        app_id = as_json("publish", source, "--name", name, "--with-samples", link, env=settings)["id"]
        deps = comfy.site.bundle(app_id)["manifest"]["deps"]
        assert (deps["models"][0]["sha256"], deps["comfyui"]) == (digest(weights), "0.30.0")
        assert deps["customNodes"] == [{"pack": "probe_nodes", "guess": True, "classes": ["Slow"]}]

        with real_comfyui(base, port, comfy.site.url, settings=settings), comfyui_page(bare) as page:
            env = settings | {"COMFYUI_URL": bare.url, "COMFYUI_MCP_APPS_DIR": str(tmp_path / "apps")}
            comfy_apps("install", app_id, "--yes", env=env)
            assert "lacks models tiny.safetensors" in failure("run", app_id, "--out", tmp_path, env=env)
            assert as_json("setup", app_id, "--yes", env=env)["ready"]
            [made] = as_json("run", app_id, "--out", tmp_path, env=env)["outputs"]
            assert (Image.open(made["path"]).size, Image.open(made["path"]).getpixel((0, 0))) == ((32, 24), (255, 0, 0))

            for brought in (base / "models/upscale_models/tiny.safetensors", *base.glob("input/mine-*.png")):
                brought.unlink()
            press(tab := open_tab(page), "Explore")
            tab.locator(".card", has_text=name).click()
            press(tab, "Install")
            press(tab, "Set up")
            expect(tab.locator(".list li > span")).to_have_text(["missing", "here", "missing"])
            look(page, "setup")
            assert host.seen == ["/tiny"]
            press(tab, "Bring what is missing")
            expect(tab).to_contain_text("Ready.")
            press(tab, "‹ Back")
            assert shown_picture(run(tab), bare)[0] == (32, 24)

            # The plan is fresh, and a setup that is left shows everywhere until its app is deleted.
            (base / "models/upscale_models/tiny.safetensors").unlink()
            released = threading.Event()
            host.routes["/tiny"] = lambda handler: released.wait(120)
            try:
                press(tab, "Check setup", "Bring what is missing")
                expect(tab.locator(".notices")).to_contain_text(f"Setting up “{name}”")
                press(tab, "‹ Back")
                tab = reloaded(page)
                expect(tab.locator(".notices")).to_contain_text(f"Setting up “{name}”")
                press(tab, "Delete")
                answer(page)
                expect(tab.locator(".notices")).to_contain_text("stopped before its end")
            finally:
                released.set()
