"""Starts servers, and drives them with wrk."""

import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx


@dataclass(frozen=True)
class Result:
    requests: int
    per_second: float
    p50: float  # milliseconds
    p99: float


Request = tuple[str, str]  # a mode of requests.lua, and a path


def wrk(url: str, paths: Sequence[str], seconds: int, mode: str = "plain", connections: int = 16) -> Result:
    return send(url, [(mode, path) for path in paths], seconds, connections)


def send(url: str, requests: Sequence[Request], seconds: int, connections: int = 16, visitors: int = 0) -> Result:
    """Send the requests in turn, over and over. With `visitors`, as a proxy would that has so many behind it."""
    with tempfile.NamedTemporaryFile("w") as listing:
        listing.write("\n".join(map(" ".join, requests)))
        listing.flush()
        script = Path(__file__).with_name("requests.lua")
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", "-s", str(script), url]
        command += ["--", listing.name, str(visitors)]
        output = subprocess.run(command, capture_output=True, text=True, check=True)
    figures = json.loads(output.stdout.splitlines()[-1])
    errors = figures.pop("errors")
    if errors:
        raise SystemExit(f"{errors} requests such as {requests[0][1]} failed, so there is nothing to report")
    return Result(**figures)


@contextmanager
def server(
    command: Sequence[str], environment: dict[str, str] | None = None, folder: Path | None = None
) -> Iterator[tuple[str, int]]:
    """Run a command that takes --port, and yield its URL and process id. Its log goes to a file."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen([*command, "--port", str(port)], env=environment, cwd=folder, stdout=log, stderr=log)
        try:
            for _ in range(600):
                with suppress(httpx.TransportError):
                    httpx.get(f"{url}/healthz", trust_env=False)
                    break
                time.sleep(0.1)
            yield url, process.pid
        finally:
            process.terminate()
            process.wait()


def peak_megabytes(pid: int) -> tuple[float, float]:
    """Return the most memory that a process has held, and the same added up for those below it. Linux only."""

    def peak(process: int | str) -> float:
        lines = Path(f"/proc/{process}/status").read_text().splitlines()
        return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6

    return peak(pid), sum(map(peak, _below(pid)))


def cpu_seconds(pid: int) -> float:
    """Return the CPU time of a process and of all below it, also those that have ended. Linux only."""
    ticks = 0
    for process in (pid, *_below(pid)):
        with suppress(FileNotFoundError, ProcessLookupError):
            fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15]))  # user and system time: its own, and its ended children's
    return ticks / os.sysconf("SC_CLK_TCK")


def _below(process: int | str) -> list[str]:
    descendants = []
    with suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            for child in children.read_text().split():
                descendants += [child, *_below(child)]
    return descendants
