"""Runs the Cloudflare Worker that this registry replaces, from the user's own copy, on the same catalogue as ours."""

import asyncio
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import asyncpg
import httpx

from . import load

NEEDED_FILES = ("registry/src/worker.js", "registry/migrations", "node_modules/miniflare")

# For each of the Worker's tables, its columns from ours.
_ROWS = {
    "apps": """SELECT a.id, a.slug, a.creator_id, a.creator_name, v.name, v.description, a.version, v.hide_workflow,
                      r.nsfw, v.hosted_only, NULL AS pricing_json, r.stars, r.runs, NOT r.listed AS hidden,
                      a.created_at, a.updated_at
               FROM apps a JOIN versions v ON (v.app, v.version) = (a.number, a.version)
               JOIN ranks r ON r.app = a.number""",
    "stars": "SELECT a.id, encode(key_hash, 'hex'), s.created_at FROM stars s JOIN apps a ON a.number = s.app",
    # We keep no marks of earlier days, so these are the runs that still score.
    "run_marks": """SELECT a.id, encode(event, 'hex'), (to_timestamp(expires_at)::date - 7)::text
                    FROM points p JOIN apps a ON a.number = p.app WHERE points = 1""",
}


@contextmanager
def serve(folder: Path, database_url: str) -> Iterator[str]:
    """Yield the URL of a Worker that has the apps, stars and runs of our database. Its folder is only read."""
    with tempfile.TemporaryDirectory() as state:
        command = ["node", str(Path(__file__).with_name("worker.mjs")), state]
        with load.server(command, folder=folder) as (url, _):
            httpx.get(f"{url}/v1/apps", trust_env=False, timeout=60)  # fails, but makes D1's file
        [file] = [path for path in Path(state, "d1").rglob("*.sqlite") if path.stem != "metadata"]
        with closing(sqlite3.connect(file)) as d1:
            for migration in sorted(folder.glob("registry/migrations/*.sql")):
                d1.executescript(migration.read_text(encoding="utf-8"))
            asyncio.run(_copy_catalogue(database_url, d1))
            d1.commit()
        with load.server(command, folder=folder) as (url, _):
            yield url


async def _copy_catalogue(database_url: str, d1: sqlite3.Connection) -> None:
    ours = await asyncpg.connect(database_url)
    for table, query in _ROWS.items():
        rows = await ours.fetch(query)
        places = ", ".join("?" * len(rows[0]))
        d1.executemany(f"INSERT INTO {table} VALUES ({places})", map(tuple, rows))
    await ours.close()
