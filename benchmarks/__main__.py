"""Seeds catalogues of several sizes, measures a server on each, and prints the table."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from . import load, registries, report
from .measure import MEASUREMENTS, Bench, Figures, measure

_CEILING = [sys.executable, "-m", "uvicorn", "benchmarks.ceiling:app", "--no-access-log", "--no-proxy-headers"]
_PRODUCTION = "production"
_NAMES = [*MEASUREMENTS, _PRODUCTION]
_AT_LARGEST_ONLY = {"home", "app-pages", "lists-with-stars", "mixed", "costly", _PRODUCTION}
# Those that rate limits or the blob store can change.
_IN_PRODUCTION = ["publish", "star", "lists-with-stars", "mixed"]
_VISITORS = 50_000


def main() -> None:
    options = _parse_arguments()
    registries.forget_settings()
    with load.server(_CEILING) as (ceiling, _):
        if options.url:
            url = options.url.rstrip("/").removesuffix("/v1")
            runs = {options.url: measure(Bench(url, ceiling, options.seconds), options.only)}
        else:
            runs = _measure_each_size(options, ceiling)
    print(report.table(runs))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=...")
    parser.add_argument("--apps", type=int, nargs="+", default=[10_000, 100_000], help="catalogue sizes to seed")
    parser.add_argument("--url", help="measure this registry on loopback instead; it gets apps and stars added")
    parser.add_argument("--seconds", type=int, choices=range(1, 61), default=5, metavar="N", help="for each load")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the seeded data here, and reuse it")
    parser.add_argument("--only", nargs="+", choices=_NAMES, default=_NAMES, help="take only these measurements")
    options = parser.parse_args()
    if options.url and urlsplit(options.url).hostname not in ("127.0.0.1", "::1", "localhost"):
        parser.error("--url must be on loopback")
    return options


def _measure_each_size(options: argparse.Namespace, ceiling: str) -> dict[str, Figures]:
    runs = {}
    for count in options.apps:
        names = options.only
        if count != max(options.apps):
            names = [name for name in names if name not in _AT_LARGEST_ONLY]
        if names:
            with registries.seeded(count, options.keep) as settings:
                runs.update(_measure_seeded(settings.data_dir, count, names, ceiling, options.seconds))
    return runs


def _measure_seeded(folder: Path, count: int, names: list[str], ceiling: str, seconds: int) -> dict[str, Figures]:
    runs = {}
    label = f"{count:,} apps"
    command = [sys.executable, "-m", "registry.cli", "serve", "--data-dir", str(folder)]
    if names != [_PRODUCTION]:
        print(f"Measuring with {label}", file=sys.stderr)
        with load.server(command, {**os.environ, "COMFY_APPS_RATE_LIMITS": "off"}) as (url, pid):
            figures = measure(Bench(url, ceiling, seconds), names)
            server_memory, helpers_memory = load.peak_megabytes(pid)
        figures.amounts["Server process's peak memory"] = server_memory
        figures.amounts["Helper processes' peak memory"] = helpers_memory
        runs[label] = figures

    if _PRODUCTION in names:
        print("Measuring with rate limits and S3", file=sys.stderr)
        with _as_in_production() as environment, load.server(command, environment) as (url, _):
            runs["With rate limits and S3"] = measure(Bench(url, ceiling, seconds, _VISITORS), _IN_PRODUCTION)
    return runs


@contextmanager
def _as_in_production() -> Iterator[dict[str, str]]:
    """Yield the environment of a server that is behind a proxy, and has its blobs in SeaweedFS."""
    from tests.support import s3  # slow to import

    with tempfile.TemporaryDirectory() as folder, s3.Seaweed(Path(folder)) as store:
        settings = {**s3.new_bucket(store.url), "trusted_proxies": "127.0.0.1"}
        yield {**os.environ, **{f"COMFY_APPS_{name.upper()}": value for name, value in settings.items()}}


if __name__ == "__main__":
    main()
