"""What the released programs wrote, which today's code must open whole. Never edit these files or make them again.

Release 526ca7f wrote `fixtures/`, and release 5bafb7c wrote `fixtures_5bafb7c/`. In each, `answers/` holds what that
release answered about its own files. Every key and token in them was made for these tests.
"""

import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path

import asyncpg

FIXTURES = Path(__file__).with_name("fixtures")
FIXTURES_5BAFB7C = Path(__file__).with_name("fixtures_5bafb7c")


def recorded(name, fixtures=FIXTURES):
    return json.loads((fixtures / f"answers/{name}.json").read_bytes())


def copy_of(name, target, fixtures=FIXTURES):
    return shutil.copytree(fixtures / name, target, dirs_exist_ok=True)


def load_rows(database_url, fixtures=FIXTURES):
    async def load():
        connection = await asyncpg.connect(database_url)
        try:
            await connection.execute((fixtures / "data/rows.sql").read_text(encoding="utf-8"))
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


def run_program(folder):
    program = Path(__file__).with_name("program.py")
    result = subprocess.run([sys.executable, program], cwd=folder, capture_output=True, text=True, timeout=180)
    assert (result.returncode, result.stdout) == (0, "All as released.\n"), result.stderr
