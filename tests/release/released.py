"""The release, commit 526ca7f: what it wrote, and where `scripts/release` installs it."""

import asyncio
import json
import shutil
import subprocess
from pathlib import Path

import asyncpg

from tests.support.shared import ROOT

FIXTURES = Path(__file__).with_name("fixtures")
BIN = ROOT / ".tools/release/.venv/bin"


def recorded(name):
    return json.loads((FIXTURES / f"answers/{name}.json").read_bytes())


def copy_of(name, target):
    return shutil.copytree(FIXTURES / name, target, dirs_exist_ok=True)


def load_rows(database_url):
    async def load():
        connection = await asyncpg.connect(database_url)
        try:
            await connection.execute((FIXTURES / "data/rows.sql").read_text(encoding="utf-8"))
        finally:
            await connection.close()

    asyncio.run(load())


def losses(then, now, place=""):
    """Where `now` says less than `then`, or something else. It may have more keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        gone = [f"{place}.{key} is gone" for key in then if key not in now]
        return gone + [loss for key in then if key in now for loss in losses(then[key], now[key], f"{place}.{key}")]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [loss for n, item in enumerate(then) for loss in losses(item, now[n], f"{place}[{n}]")]
    return [] if then == now and type(then) is type(now) else [f"{place} was {then!r}, and is {now!r}"]


def run_program(python, folder):
    program = Path(__file__).with_name("program.py")
    result = subprocess.run([python, program], cwd=folder, capture_output=True, text=True, timeout=180)
    assert (result.returncode, result.stdout) == (0, "All as released.\n"), result.stderr
