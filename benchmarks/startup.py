"""Times the start of commands, beside a Python that only imports click and httpx."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from registry.client import App, Download, make_bundle
from registry.local import AppStore

APPS = 20
ROUNDS = 21
_COMMAND = str(Path(sys.executable).with_name("comfy-apps"))
_BASELINE = "import click, httpx"
_PROGRAMS = {
    _BASELINE: [sys.executable, "-c", _BASELINE],
    "--help": [_COMMAND, "--help"],
    "list --offline": [_COMMAND, "list", "--offline"],
    "run --inputs": [_COMMAND, "run", "bench/app-0", "--inputs"],
}


def main() -> None:
    seconds: dict[str, list[float]] = {name: [] for name in _PROGRAMS}
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(XDG_CONFIG_HOME=f"{folder}/config", COMFYUI_MCP_APPS_DIR=f"{folder}/apps")
        # With compiled modules, as an installed command has them.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=f"{folder}/compiled")
        _install_apps()
        for program in _PROGRAMS.values():
            _time(program)  # compiles
        for _ in range(ROUNDS):
            for name, program in _PROGRAMS.items():
                seconds[name].append(_time(program))
    print(f"Medians of {ROUNDS} rounds, with {APPS} apps installed:")
    for name, times in seconds.items():
        ratios = [own / baseline for own, baseline in zip(times, seconds[_BASELINE], strict=True)]
        print(f"{name:20} {statistics.median(times) * 1000:4.0f} ms, ratio {statistics.median(ratios):.2f}")


def _install_apps() -> None:
    prompt = {
        "1": {"class_type": "EmptyImage", "inputs": {"width": 64, "height": 64, "batch_size": 1, "color": 0}},
        "2": {"class_type": "SaveImage", "inputs": {"images": ["1", 0], "filename_prefix": "bench"}},
    }
    form = {"inputs": [{"nodeId": 1, "widget": "color", "label": "Colour", "kind": "number"}]}
    for number in range(APPS):
        names = {"id": str(uuid.uuid4()), "name": f"App {number}"}
        bundle = make_bundle({**names, "hideWorkflow": True, "appMode": form}, prompt)
        card = App.model_validate({**names, "slug": f"bench/app-{number}", "creator": "Bench", "version": 1})
        AppStore().install(Download("http://127.0.0.1:8100", card, 1, "0" * 64, bundle, None))


def _time(program: list[str]) -> float:
    began = time.monotonic()
    subprocess.run(program, check=True, capture_output=True)
    return time.monotonic() - began


if __name__ == "__main__":
    main()
