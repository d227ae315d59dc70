import argparse
import asyncio
import os
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import urlsplit

from registry.services.context import with_database
from registry.services.settings import Settings

from . import load, report
from .measure import Figures, measure
from .seed import seed

_CEILING = [sys.executable, "-m", "uvicorn", "benchmarks.ceiling:app", "--no-access-log", "--no-proxy-headers"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=...")
    parser.add_argument("--apps", type=int, nargs="+", default=[10_000, 100_000], help="catalogue sizes to seed")
    parser.add_argument("--url", help="measure this registry on loopback instead; it gets apps and stars added")
    parser.add_argument("--seconds", type=int, choices=range(1, 61), default=5, metavar="N", help="for each load")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the seeded data here, and reuse it")
    options = parser.parse_args()
    if options.url and urlsplit(options.url).hostname not in ("127.0.0.1", "::1", "localhost"):
        parser.error("--url must be on loopback")
    # The seeded registries must not be the operator's own.
    for name in [name for name in os.environ if name.startswith("COMFY_APPS_") and "POSTGRES_BIN" not in name]:
        del os.environ[name]
    with load.server(_CEILING) as (ceiling, _):
        if options.url:
            runs = {options.url: measure(options.url.rstrip("/").removesuffix("/v1"), ceiling, options.seconds, None)}
        else:
            runs = {f"{count:,} apps": _seeded(count, ceiling, options.seconds, options.keep) for count in options.apps}
    print(report.table(runs))


def _seeded(count: int, ceiling: str, seconds: int, keep: Path | None) -> Figures:
    with nullcontext(keep / str(count)) if keep else tempfile.TemporaryDirectory() as folder:
        seeded = Path(folder) / "seeded"
        with with_database(Settings(data_dir=Path(folder))) as settings:
            if not seeded.exists():
                print(f"Seeding {count:,} apps", file=sys.stderr)
                asyncio.run(seed(settings, count))
                seeded.touch()
            print(f"Measuring with {count:,} apps", file=sys.stderr)
            command = [sys.executable, "-m", "registry.cli", "serve", "--data-dir", str(folder)]
            with load.server(command, {**os.environ, "COMFY_APPS_RATE_LIMITS": "off"}) as (url, pid):
                return measure(url, ceiling, seconds, pid)


if __name__ == "__main__":
    main()
