"""Gives a benchmark a seeded registry of its own."""

import asyncio
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from registry.services.context import with_database
from registry.services.settings import Settings

from .seed import seed


def forget_settings() -> None:
    """Take the operator's settings out of the environment, so that no benchmark reaches their registry."""
    for name in list(os.environ):
        if name.startswith("COMFY_APPS_") and "POSTGRES_BIN" not in name:
            del os.environ[name]


@contextmanager
def seeded(count: int, keep: Path | None) -> Iterator[Settings]:
    """Run the database of a registry with this many apps. One in `keep` is seeded once, for every benchmark."""
    with ExitStack() as stack:
        if keep:
            folder = keep / str(count)
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = stack.enter_context(with_database(Settings(data_dir=folder)))
        mark = folder / "seeded"
        if not mark.exists():
            print(f"Seeding {count:,} apps", file=sys.stderr)
            asyncio.run(seed(settings, count))
            mark.touch()
        yield settings
