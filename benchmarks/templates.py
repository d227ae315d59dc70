"""Takes each official template that needs no credits through publish, install, `setup` and ComfyUI's validation.

The ComfyUI is real and bare. The models come from a mock of Hugging Face, and they and the inputs are small stand-ins.
"""

import argparse
import asyncio
import hashlib
import io
import json
import logging
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from PIL import Image

from registry.bundle.errors import AppError
from registry.bundle.jsonio import Json
from registry.client import RegistryClient
from registry.comfyui.account import ComfyAccount
from registry.local import AppStore, ComfyUI, install, plan_setup, run_setup
from registry.local.runs import runner
from tests.support import media, model_site, processes
from tests.support.mock_server import mock_server
from tests.support.site import wait_until

_MODEL_LINK = re.compile(r'https://huggingface\.co(/[^"\s?)]+)')
_STATED_DIGEST = re.compile(r'"hash": *"[0-9a-fA-F]{64}"')
_INPUT_NAME = re.compile(r'"([^"\\\n]{1,200}?\.(png|jpe?g|webp|mp4|mp3|wav|flac))(?: \[input\])?"', re.IGNORECASE)
_RECORDINGS = {"mp4": ("mp4", "libx264"), "mp3": ("mp3", "mp3"), "wav": ("wav", "pcm_s16le"), "flac": ("flac", "flac")}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-templates ARGS=...")
    parser.add_argument("templates", type=Path, help="the folder with the templates and their index.json")
    parser.add_argument("--only", default="", metavar="TEXT", help="take the templates that have this in their name")
    options = parser.parse_args()
    logging.getLogger("av").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as name, processes.reachable_folder() as data, mock_server() as hub:
        folder = Path(name)
        _copy_free_templates(options.templates, folder / "templates", options.only)
        _make_stand_ins(folder, hub.routes)
        _isolate(folder, hub.url)
        causes = _measure(folder, data)
    _report(causes)
    sys.exit(any(causes.values()))


def _copy_free_templates(source: Path, target: Path, only: str) -> None:
    """A template's own digests become the stand-in's, which could not have them."""
    target.mkdir()
    index = json.loads((source / "index.json").read_bytes())
    digest = hashlib.sha256(model_site.tiny_upscaler()).hexdigest()
    for category in index:
        free = [entry for entry in category["templates"] if entry.get("openSource") is not False]
        category["templates"] = [entry for entry in free if only in entry["name"]]
        for entry in category["templates"]:
            file_name = f"{entry['name']}.json"
            text = (source / file_name).read_text(encoding="utf-8")
            (target / file_name).write_text(_STATED_DIGEST.sub(f'"hash": "{digest}"', text), encoding="utf-8")
    (target / "index.json").write_text(json.dumps(index))


def _make_stand_ins(folder: Path, routes: dict[str, Any]) -> None:
    """Serve a model at each link that the templates hold, and write a file for each input that they name."""
    (folder / "inputs").mkdir()
    for path in (folder / "templates").glob("*.json"):
        text = json.dumps(json.loads(path.read_bytes()), ensure_ascii=False)
        for link_path in _MODEL_LINK.findall(text):
            routes[link_path.replace("/blob/", "/resolve/")] = model_site.serve_hub_file(model_site.tiny_upscaler())
        for name, ending in _INPUT_NAME.findall(text):
            (folder / "inputs" / Path(name).name).write_bytes(_stand_in_input(ending.lower()))


def _stand_in_input(ending: str) -> bytes:
    if ending in _RECORDINGS:
        return bytes(media.recording(*_RECORDINGS[ending]))
    picture = Image.new("RGB", (64, 64), "teal")
    if ending == "png":  # with a transparent part, as a picture for inpainting has
        picture.putalpha(255)
        picture.paste((0, 0, 0, 0), (16, 16, 48, 48))
    saved = io.BytesIO()
    picture.save(saved, Image.registered_extensions()[f".{ending}"])
    return saved.getvalue()


def _isolate(folder: Path, hub_url: str) -> None:
    """Keep this process and its children from the user's settings and apps, and from every outside site."""
    for name in list(os.environ):
        is_setting = name.startswith(("COMFY", "HF_", "CIVITAI")) and "POSTGRES_BIN" not in name
        if is_setting or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(
        ALL_PROXY=f"http://127.0.0.1:{processes.free_port()}",
        NO_PROXY="127.0.0.1",
        HF_ENDPOINT=hub_url,
        XDG_CONFIG_HOME=str(folder / "config"),
        XDG_DATA_HOME=str(folder / "share"),
        COMFYUI_URL=f"http://127.0.0.1:{processes.free_port()}",
    )


def _measure(folder: Path, data: Path) -> dict[str, str | None]:
    """Return, by template, the cause of its failure, or None if it has passed."""
    comfyui_url = os.environ["COMFYUI_URL"]
    start = [Path(__file__).parent.parent / "scripts/comfyui", "start", folder / "comfyui", comfyui_url.split(":")[-1]]
    no_limits = {"COMFY_APPS_RATE_LIMITS": "off"}
    with (
        processes.running(start, folder / "comfyui.log"),
        processes.serve(folder / "registry.log", "--data-dir", data / "registry", env=no_limits) as registry,
    ):
        os.environ["COMFY_APPS_REGISTRY"] = registry.url
        wait_until(lambda: processes.answers(f"{comfyui_url}/queue"), seconds=300, pause=0.5)
        command = [*processes.COMFY_APPS, "publish-all", folder / "templates", "--inputs", folder / "inputs", "--json"]
        published = subprocess.run(command, capture_output=True, check=False)
        if not published.stdout:
            sys.exit(published.stderr.decode())
        return asyncio.run(_try_each(json.loads(published.stdout)["apps"], folder))


async def _try_each(outcomes: list[Json], folder: Path) -> dict[str, str | None]:
    store = AppStore(folder / "apps")
    causes: dict[str, str | None] = {}
    async with RegistryClient() as client, ComfyUI() as comfyui:
        for outcome in outcomes:
            if outcome["state"] != "published":
                causes[outcome["path"]] = f"publish: {outcome['reason']}"
                continue
            causes[outcome["path"]] = await _try(client, store, comfyui, outcome["id"])
            _make_bare(folder / "comfyui")
    return causes


async def _try(client: RegistryClient, store: AppStore, comfyui: ComfyUI, app_id: str) -> str | None:
    step = "install"
    try:
        app = await install(client, store, app_id)
        step = "setup"
        plan = await plan_setup(app, comfyui=comfyui)
        plan = await run_setup(plan, comfyui=comfyui, allow=["models"])
        if not plan.ready:
            lacking = [item for item in plan.items if item.state not in ("here", "asked")]
            return "setup: " + " ".join(f"{item.name} is {item.state}. {item.note}" for item in lacking)
        step = "run"
        record = await runner.start(store, app, {}, comfyui, ComfyAccount())
    except AppError as error:
        return f"{step}: {error}"
    await runner.cancel(store, comfyui, record.job.prompt_id)  # it is valid, and the stand-ins could not run it
    return None


def _make_bare(base: Path) -> None:
    """No template may pass by what another has brought."""
    for path in [*(base / "models").rglob("*"), *(base / "input").rglob("*")]:
        if path.is_file():
            path.unlink()


def _report(causes: dict[str, str | None]) -> None:
    by_step = defaultdict(list)
    for name, cause in sorted(causes.items()):
        if cause:
            step, _, reason = cause.partition(": ")
            by_step[step].append(f"  {name}: {reason}")
    for step, lines in by_step.items():
        print(f"Stopped at {step}: {len(lines)}", *lines, sep="\n")
    passed = sum(cause is None for cause in causes.values())
    print(f"{passed} of {len(causes)} templates pass.")


if __name__ == "__main__":
    main()
