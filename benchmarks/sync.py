"""Times `sync` with nothing to do, for apps whose registry is not running, on the ComfyUI of the tests."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import httpx

from registry.bundle.jsonio import Json
from registry.bundle.public import checked, make_bundle
from registry.local.store import app_folders
from registry.local.store.state import AppState

APPS = 50
ROUNDS = 5
PORT = 8197
_URL = f"http://127.0.0.1:{PORT}"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "custom_nodes").mkdir()
        (folder / "models/checkpoints").mkdir(parents=True)
        for number in range(APPS):
            _add_app(folder, number)
        start = [str(Path(__file__).parent.parent / "scripts/comfyui"), "start", name, str(PORT)]
        with subprocess.Popen(start, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as comfyui:
            try:
                while not _is_up():
                    assert comfyui.poll() is None, "ComfyUI did not start"
                    time.sleep(1)
                _time(folder, "lock")
                for arguments in ("sync", "--version"):
                    rounds = [_time(folder, arguments) for _ in range(ROUNDS)]
                    seconds = statistics.median(elapsed for elapsed, _ in rounds)
                    cpu_seconds = statistics.median(cpu for _, cpu in rounds)
                    print(f"{arguments}, with {APPS} apps: {seconds:.2f} s, and {cpu_seconds:.2f} s of its own CPU")
            finally:
                comfyui.terminate()


def _add_app(folder: Path, number: int) -> None:
    """Store an app as if it were installed, with a checkpoint of its own."""
    model = f"model-{number}.safetensors"
    (folder / "models/checkpoints" / model).write_bytes(os.urandom(2**20))
    deps = {"models": [{"name": model, "url": f"https://huggingface.co/bench/bench/resolve/main/{model}"}]}
    app = checked(
        make_bundle(
            {"id": str(uuid.uuid4()), "name": f"App {number}", "deps": deps, "hideWorkflow": True}, _prompt(model)
        )
    )
    state = AppState(registry="http://127.0.0.1:1", version=1, sha256="0" * 64)
    app_folders.put(folder / "apps", app, None, local={"source": {"type": "registry"}}, state=state)


def _prompt(model: str) -> Json:
    sampler = {"model": ["1", 0], "positive": ["2", 0], "negative": ["2", 0], "latent_image": ["3", 0], "seed": 1}
    return {
        "1": {"class_type": "CheckpointLoaderSimple", "inputs": {"ckpt_name": model}},
        "2": {"class_type": "CLIPTextEncode", "inputs": {"clip": ["1", 1], "text": "a lighthouse"}},
        "3": {"class_type": "EmptyLatentImage", "inputs": {"width": 512, "height": 512, "batch_size": 1}},
        "4": {"class_type": "KSampler", "inputs": sampler},
        "5": {"class_type": "VAEDecode", "inputs": {"samples": ["4", 0], "vae": ["1", 2]}},
        "6": {"class_type": "SaveImage", "inputs": {"images": ["5", 0], "filename_prefix": "bench"}},
    }


def _is_up() -> bool:
    try:
        return httpx.get(f"{_URL}/queue", trust_env=False).is_success
    except httpx.TransportError:
        return False


def _time(folder: Path, argument: str) -> tuple[float, float]:
    """Return the seconds that a command takes, and those of its CPU."""
    env = os.environ | {
        "COMFYUI_URL": _URL,
        "COMFYUI_MCP_APPS_DIR": str(folder / "apps"),
        "XDG_CONFIG_HOME": str(folder / "config"),
    }
    cpu_before = _cpu_of_children()
    began = time.monotonic()
    command = [sys.executable, "-m", "registry.cli", argument]
    subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began, _cpu_of_children() - cpu_before


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
