"""Times `run --each` on a trivial app, beside posting the same prompts straight to the ComfyUI of the tests."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from registry.bundle.jsonio import Json

RUNS = 200
ROUNDS = 5
PORT = 8199
_URL = f"http://127.0.0.1:{PORT}"


def main() -> None:
    with tempfile.TemporaryDirectory() as name, httpx.Client(base_url=_URL, trust_env=False) as http:
        folder = Path(name)
        (folder / "custom_nodes").mkdir()
        (folder / "api.json").write_text(json.dumps(_prompt(0)))
        start = [str(Path(__file__).parent.parent / "scripts/comfyui"), "start", name, str(PORT)]
        with subprocess.Popen(start, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as comfyui:
            try:
                while not _is_idle(http):
                    assert comfyui.poll() is None, "ComfyUI did not start"
                    time.sleep(1)
                _command(folder, "pack", "api.json", "--out", "app")
                _batch(folder, 2 * ROUNDS * RUNS, 1)  # compiles what `pack` did not need
                single = statistics.median(_batch(folder, 2 * ROUNDS * RUNS + turn, 1) for turn in range(1, ROUNDS + 1))
                rounds = []
                for turn in range(ROUNDS):
                    _forget_runs(http, folder)
                    straight = _straight(http, folder, 2 * turn * RUNS)
                    _forget_runs(http, folder)
                    rounds.append((straight, _batch(folder, (2 * turn + 1) * RUNS)))
            finally:
                comfyui.terminate()
    for straight, batch in rounds:
        print(f"{RUNS} runs: straight {straight:.2f} s, run --each {batch:.2f} s")
    print(f"A batch of one, which is mostly the command's start: {single:.2f} s")
    print(f"Median ratio: {statistics.median(batch / straight for straight, batch in rounds):.2f}")
    after_start = statistics.median((batch - single) / straight for straight, batch in rounds)
    print(f"The same without the time of a batch of one: {after_start:.2f}")


def _prompt(colour: int) -> Json:
    return {
        "1": {"class_type": "EmptyImage", "inputs": {"width": 64, "height": 64, "batch_size": 1, "color": colour}},
        "2": {"class_type": "SaveImage", "inputs": {"images": ["1", 0], "filename_prefix": "bench"}},
    }


def _forget_runs(http: httpx.Client, folder: Path) -> None:
    """ComfyUI lists its output folder at each save, so whichever side came second would be the slower for that."""
    for picture in [*folder.glob("output/*.png"), *folder.glob("outputs/*.png")]:  # ComfyUI's, and the copies
        picture.unlink()
    http.post("/history", json={"clear": True}).raise_for_status()


def _straight(http: httpx.Client, folder: Path, first: int) -> float:
    """Return the seconds until the queue is empty and every output has been saved. No program has to start."""
    began = time.monotonic()
    for colour in range(first, first + RUNS):
        http.post("/prompt", json={"prompt": _prompt(colour)}).raise_for_status()
    while not _is_idle(http):
        time.sleep(0.05)
    for job in http.get("/history", params={"max_items": RUNS}).json().values():
        for image in job["outputs"]["2"]["images"]:
            reply = http.get("/view", params=image).raise_for_status()
            (folder / "outputs" / image["filename"]).write_bytes(reply.content)
    return time.monotonic() - began


def _batch(folder: Path, first: int, runs: int = RUNS) -> float:
    """Return the seconds that the whole command takes, with its start and the saving of every output."""
    began = time.monotonic()
    _command(folder, "run", "app", "--each", f"1.color={first}..{first + runs - 1}")
    return time.monotonic() - began


def _command(folder: Path, *arguments: str) -> None:
    env = os.environ | {"COMFYUI_URL": _URL, "XDG_CONFIG_HOME": str(folder / "config")}
    env |= {"COMFYUI_MCP_APPS_DIR": str(folder / "apps")}
    # With compiled modules, as an installed command has them.
    env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "compiled")}
    subprocess.run(
        [sys.executable, "-m", "registry.cli", *arguments], cwd=folder, env=env, check=True, capture_output=True
    )


def _is_idle(http: httpx.Client) -> bool:
    try:
        return not http.get("/prompt").json()["exec_info"]["queue_remaining"]
    except httpx.TransportError:
        return False


if __name__ == "__main__":
    main()
