"""`setup`'s download of one large file on loopback, beside curl writing it through sha256sum."""

import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_SIZE, _ROUNDS = 2 * 10**9, 3
_OURS = """
import asyncio, pathlib, sys
import registry.cli
from registry.local.setup import download, sites
url, target, digest = sys.argv[1:]
asyncio.run(download.download(download.Wanted(sites.allowed(url), pathlib.Path(target), digest, None), lambda *_: None))
"""


def _measured(command: list[str], env: dict[str, str]) -> tuple[float, float]:
    """Seconds, and the most MB in memory."""
    os.sync()
    started, process = time.monotonic(), subprocess.Popen(command, env=os.environ | env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.monotonic() - started, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "model.bin"), Path(folder, "models/model.bin")
        target.parent.mkdir()
        with source.open("wb") as file:
            file.writelines([os.urandom(10**6)] * (_SIZE // 10**6))
        digest = subprocess.check_output(["sha256sum", source], text=True)[:64]
        serve = [sys.executable, "-u", "-m", "http.server", "0", "--bind", "127.0.0.1", "--directory", folder]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                assert server.stdout
                origin = re.findall(r"http://[\d.:]+", server.stdout.readline())[0]
                url, runs = f"{origin}/model.bin", dict[str, list[tuple[float, float]]]()
                commands = {
                    "curl": ["sh", "-c", f"curl -fs --noproxy '*' {url} | tee {shlex.quote(str(target))} | sha256sum"],
                    "setup": [sys.executable, "-c", _OURS, url, str(target), digest],
                }
                for name, command in [*commands.items()] * _ROUNDS:
                    env = {"COMFY_APPS_MODEL_HOSTS": origin, "XDG_CONFIG_HOME": folder}
                    runs.setdefault(name, []).append(_measured(command, env))
                    target.unlink()
            finally:
                server.terminate()
    theirs, ours = (statistics.median(run[0] for run in runs[name]) for name in commands)
    print(f"curl {theirs:.1f} s, setup {ours:.1f} s: {ours / theirs:.2f} times (target 1.25)")
    print(f"setup's memory: {max(run[1] for run in runs['setup']):.0f} MB (target 200)")


if __name__ == "__main__":
    main()
