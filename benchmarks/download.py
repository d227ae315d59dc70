"""Times `setup`'s download of one large file on loopback, beside curl writing it through sha256sum."""

import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_SIZE = 2 * 10**9
_ROUNDS = 3


class Cost(NamedTuple):
    seconds: float
    peak_megabytes: float


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, _serve(folder) as origin:
        source = Path(folder, "model.bin")
        with source.open("wb") as file:
            file.writelines([os.urandom(10**6)] * (_SIZE // 10**6))
        digest = subprocess.check_output(["sha256sum", source], text=True)[:64]
        target = Path(folder, "models/model.bin")
        target.parent.mkdir()

        url = f"{origin}/model.bin"
        curl = ["sh", "-c", f"curl -fs --noproxy '*' {url} | tee {shlex.quote(str(target))} | sha256sum"]
        setup = [sys.executable, "-m", "benchmarks.download_once", url, str(target), digest]
        environment = {**os.environ, "COMFY_APPS_MODEL_HOSTS": origin, "XDG_CONFIG_HOME": folder}
        curl_costs = []
        setup_costs = []
        for _ in range(_ROUNDS):
            curl_costs.append(_measure(curl, environment))
            target.unlink()
            setup_costs.append(_measure(setup, environment))
            target.unlink()

    theirs = statistics.median(cost.seconds for cost in curl_costs)
    ours = statistics.median(cost.seconds for cost in setup_costs)
    print(f"curl {theirs:.1f} s, setup {ours:.1f} s: {ours / theirs:.2f} times (target 1.25)")
    print(f"setup's memory: {max(cost.peak_megabytes for cost in setup_costs):.0f} MB (target 200)")


@contextmanager
def _serve(folder: str) -> Iterator[str]:
    """Serve a folder on loopback, and yield its origin."""
    command = [sys.executable, "-u", "-m", "http.server", "0", "--bind", "127.0.0.1", "--directory", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            yield re.findall(r"http://[\d.:]+", server.stdout.readline())[0]
        finally:
            server.terminate()


def _measure(command: list[str], environment: dict[str, str]) -> Cost:
    os.sync()
    started = time.monotonic()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return Cost(time.monotonic() - started, usage.ru_maxrss * 1024 / 1e6)


if __name__ == "__main__":
    main()
