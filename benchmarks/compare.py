"""`make bench-release`: today's server against the last release, in alternating runs on copies of one catalogue."""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx

from . import load, queries, uploads
from .measure import SORTS, Published, _crawl, _publish

_RELEASE = Path(__file__).resolve().parent.parent / ".tools/release"
_PYTHONS = {"release": str(_RELEASE / ".venv/bin/python"), "today": sys.executable}
_LOWEST_RATIO = 0.9
# For the release's own Python, so that the rows and the schema are its own.
_SEED = """
import asyncio, sys
from benchmarks.seed import seed
from registry.services.context import with_database
from registry.services.settings import Settings
with with_database(Settings(data_dir=sys.argv[1])) as settings:
    asyncio.run(seed(settings, int(sys.argv[2])))
"""

Trial = Callable[[], float]  # one run of one path, in requests a second


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-release ARGS=...")
    parser.add_argument("--apps", type=int, default=10_000, help="the catalogue's size")
    parser.add_argument("--runs", type=int, choices=range(1, 26), default=5, metavar="N", help="of each path")
    parser.add_argument("--seconds", type=int, choices=range(1, 61), default=2, metavar="N", help="for each run")
    parser.add_argument("--only", default="", metavar="TEXT", help="measure the paths whose name has this")
    options = parser.parse_args()
    # The seeded registries must not be the operator's own.
    env = {name: value for name, value in os.environ.items() if "COMFY_APPS_" not in name or "POSTGRES_BIN" in name}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        _seed(folder, options.apps, env)
        trials = {version: _trials(_serve(stack, folder, version, env), options.seconds) for version in _PYTHONS}
        names = [name for name in trials["release"] if options.only.lower() in name.lower()]
        print("| Path | Release | Today | Today / release |\n| --- | --- | --- | --- |", flush=True)
        for name in names:
            rates = _alternate({version: trials[version][name] for version in trials}, options.runs)
            print(_row(name, rates["release"], rates["today"]), flush=True)


def _seed(folder: Path, count: int, env: dict[str, str]) -> None:
    print(f"Seeding {count:,} apps", file=sys.stderr)
    folder.chmod(0o711)  # as root, Postgres runs as another user
    subprocess.run([_PYTHONS["release"], "-c", _SEED, folder / "seeded", str(count)], cwd=_RELEASE, env=env, check=True)
    for version in _PYTHONS:
        subprocess.run(["cp", "-a", folder / "seeded", folder / version], check=True)  # keeps the owner
    os.sync()


def _serve(stack: ExitStack, folder: Path, version: str, env: dict[str, str]) -> httpx.Client:
    # -P keeps the current folder, and so today's code, off the release's path.
    command = [_PYTHONS[version], "-P", "-m", "registry.cli", "serve", "--data-dir", str(folder / version)]
    url, _ = stack.enter_context(load.server(command, {**env, "COMFY_APPS_RATE_LIMITS": "off"}))
    return stack.enter_context(httpx.Client(base_url=url, timeout=300, trust_env=False))


def _trials(http: httpx.Client, seconds: int) -> dict[str, Trial]:
    """The paths that write come last, so that the others read equal catalogues."""
    url, numbers = str(http.base_url).rstrip("/"), itertools.count(1)

    def rate(paths: list[str], mode: str = "plain", connections: int = 16) -> Trial:
        return lambda: load.wrk(url, paths, seconds, mode, connections).per_second

    def publish(count: int) -> list[Published]:
        return [_publish(http, uploads.request(next(numbers), 50_000)) for _ in range(count)]

    def publish_rate(count: int) -> float:
        return 1000 / statistics.median(app.took for app in publish(count))

    pages, ids = _crawl(http)
    whole = publish(25 * seconds)  # seeded apps have no blobs
    return {
        **{f"First page, {sort}": rate([f"/v1/apps?sort={sort}"]) for sort in SORTS},
        "List pages that miss the cache": rate(pages, "miss"),
        "Detail": rate([f"/v1/apps/{app_id}" for app_id in ids]),
        "50 KB bundle": rate([f"/v1/apps/{app.id}/bundle" for app in whole]),
        "Search, one at a time": rate(queries.mixed(200, as_released=True), "miss", connections=1),
        "Home page": rate(["/"]),
        "App page": rate([f"/apps/{app.slug}" for app in whole]),
        "Publish, one at a time": partial(publish_rate, 20 * seconds),
        "Star": rate([f"/v1/apps/{app_id}/star" for app_id in ids], "star"),
    }


def _alternate(trials: dict[str, Trial], runs: int) -> dict[str, list[float]]:
    """They take turns to go first, so that a machine that drifts favours neither."""
    for trial in trials.values():
        trial()  # warms the pool and the plans
    rates: dict[str, list[float]] = {version: [] for version in trials}
    for run in range(runs):
        for version in sorted(trials, reverse=run % 2 == 0):
            rates[version].append(trials[version]())
    return rates


def _row(name: str, release: list[float], today: list[float]) -> str:
    cells = [
        f"{statistics.median(rates):,.0f}/s ({min(rates):,.0f} to {max(rates):,.0f})" for rates in (release, today)
    ]
    ratio = statistics.median(today) / statistics.median(release)
    return f"| {name} | {' | '.join(cells)} | {ratio:.3f}{': LOST OVER 10%' if ratio < _LOWEST_RATIO else ''} |"


if __name__ == "__main__":
    main()
