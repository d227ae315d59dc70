"""The history of one folder of apps: a SQLite file that any number of processes share. Its functions block."""

import json
import os
import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from ...bundle.errors import AppError, InvalidApp
from ...comfyui.jobs import History, checked_id
from . import run_files
from .records import Fingerprint, Record, Used

FILE = ".comfy-apps-history.sqlite"
_WAIT_SECONDS = 20
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (
    place INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, app_id TEXT NOT NULL, batch TEXT, started_at INTEGER NOT NULL,
    ended_at INTEGER, state TEXT NOT NULL, second_job TEXT, facts TEXT NOT NULL, history TEXT
);
CREATE INDEX IF NOT EXISTS by_time ON runs (started_at);
CREATE INDEX IF NOT EXISTS by_app ON runs (app_id, started_at);
CREATE INDEX IF NOT EXISTS by_batch ON runs (batch, started_at) WHERE batch IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_second_job ON runs (second_job) WHERE second_job IS NOT NULL;
CREATE INDEX IF NOT EXISTS unfinished ON runs (place) WHERE state IN ('pending', 'running');
CREATE TABLE IF NOT EXISTS run_files_read (changed_at INTEGER PRIMARY KEY);
PRAGMA user_version = 1;
COMMIT;
"""
_COLUMNS = ("app_id", "batch", "started_at", "ended_at", "state", "second_job")
_FACTS = ("app_name", "version", "folder", "comfyui", "notes", "output_nodes", "item", "report")
_OPTIONAL_FACTS = ("wiring_digest", "content_digest")
_INSERT = f"INSERT OR IGNORE INTO runs (id, {', '.join(_COLUMNS)}, facts, history) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
# Several processes may watch one run. ComfyUI's own account is final, and a cancel explains why it has none.
_UPDATE = """
UPDATE runs SET state = :state, ended_at = :ended_at, history = :history
WHERE id = :id AND second_job IS :second_job AND history IS NULL AND (state != 'cancelled' OR :history IS NOT NULL)
"""


class HistoryError(AppError):
    """The file cannot be used."""


@dataclass(frozen=True)
class Page:
    runs: list[Record]
    next: str | None  # the `before` of the following page


def add(root: Path, records: Iterable[Record]) -> None:
    with _opened(root, create=True) as database:
        database.executemany(_INSERT, map(_row, records))


def update(root: Path, records: Iterable[Record]) -> set[str]:
    """Stores how they stand. Returns the ids of those for which that was news."""
    with _opened(root) as database:
        return {record.prompt_id for record in records if _update(database, record)}


def claim_second_job(root: Path, prompt_id: str, job_id: str) -> str:
    """Returns the job that the run goes on with, which is another if some other watcher was first."""
    with _opened(root) as database:
        database.execute("UPDATE runs SET second_job = ? WHERE id = ? AND second_job IS NULL", (job_id, prompt_id))
        row = database.execute("SELECT second_job FROM runs WHERE id = ?", (prompt_id,)).fetchone()
    return str(row[0]) if row else job_id


def find(root: Path, prompt_id: str) -> Record | None:
    """By the id of either of its jobs."""
    return next(iter(_select(root, "id = ?1 OR second_job = ?1", [checked_id(prompt_id)])), None)


def starting_with(root: Path, start: str) -> list[Record]:
    """Two at most."""
    return _select(root, "id >= ?1 AND id < ?1 || '~' LIMIT 2", [checked_id(start)])


def unfinished(root: Path) -> list[Record]:
    return _select(root, "state IN ('pending', 'running') ORDER BY place", [])


def page(root: Path, apps: Collection[str] | None, batch: str | None, before: str | None, limit: int) -> Page:
    """The latest first."""
    condition, given = _matching(apps, batch)
    if before:
        if not (cursor := re.fullmatch(r"([0-9]{1,18})-([0-9]{1,18})", before)):
            raise InvalidApp("before must be the `next` of an earlier page")
        condition, given = f"{condition} AND (started_at, place) < (?, ?)", [*given, *map(int, cursor.groups())]
    with _opened(root) as database:
        query = f"SELECT * FROM runs WHERE {condition} ORDER BY started_at DESC, place DESC LIMIT ?"
        rows = database.execute(query, [*given, limit + 1]).fetchall()
    following = "{started_at}-{place}".format_map(rows[limit - 1]) if len(rows) > limit else None
    return Page([_record(root, row) for row in rows[:limit]], following)


def ended_ids(root: Path, apps: Collection[str] | None, batch: str | None) -> list[str]:
    condition, given = _matching(apps, batch)
    with _opened(root) as database:
        query = f"SELECT id FROM runs WHERE {condition} AND state NOT IN ('pending', 'running')"
        return [row[0] for row in database.execute(query, given)]


def delete(root: Path, prompt_ids: Collection[str]) -> None:
    with _opened(root) as database:
        database.executemany("DELETE FROM runs WHERE id = ?", zip(prompt_ids))
        for prompt_id in prompt_ids:
            run_files.delete(root, prompt_id)


def move_all(source: Path, target: Path) -> None:
    """Moves every run into another folder's history. It can be repeated after a crash."""
    records = _select(source, "1 ORDER BY place", [])
    if records:
        add(target, records)
        delete(source, [record.prompt_id for record in records])


def _matching(apps: Collection[str] | None, batch: str | None) -> tuple[str, list[Any]]:
    conditions, given = ["1"], list[Any](apps or ())
    if apps is not None:
        # For several, the `+` has SQLite walk by time, and not sort all their runs.
        conditions.append(f"{'+' * (len(apps) > 1)}app_id IN ({', '.join('?' * len(apps))})")
    if batch:
        conditions.append("batch = ?")
        given.append(checked_id(batch, "a batch's id"))
    return " AND ".join(conditions), given


def _select(root: Path, condition: str, given: list[Any]) -> list[Record]:
    with _opened(root) as database:
        return [_record(root, row) for row in database.execute(f"SELECT * FROM runs WHERE {condition}", given)]


@contextmanager
def _opened(root: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction. It has SQLite's plain journal, since a write-ahead log fails on a network disk."""
    file, files_changed = root / FILE, run_files.changed_at(root)
    try:
        if create:
            _create(file)
        elif files_changed:
            with suppress(OSError):  # a folder that cannot be written is read as it is
                _create(file)
        with closing(sqlite3.connect(file if file.exists() else ":memory:", _WAIT_SECONDS)) as database, database:
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA secure_delete = ON")
            if not database.execute("PRAGMA user_version").fetchone()[0]:
                database.executescript(_SCHEMA)
            if files_changed:
                _take_in_run_files(database, root, files_changed)
            yield database
    except (sqlite3.Error, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise HistoryError(f"cannot use the history of runs in {file}: {cause}") from None


def _create(file: Path) -> None:
    """It is its owner's alone, since it has what they typed."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):  # closing one that exists would drop the locks of this process's other threads
        os.close(os.open(file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def _take_in_run_files(database: sqlite3.Connection, root: Path, changed_at: int) -> None:
    if database.execute("SELECT 1 FROM run_files_read WHERE changed_at = ?", [changed_at]).fetchone():
        return
    database.execute("DELETE FROM run_files_read")  # first, for its lock: no run is deleted while the files are read
    database.execute("INSERT INTO run_files_read VALUES (?)", [changed_at])
    for record in run_files.read(root):
        if not database.execute(_INSERT, _row(record)).rowcount and record.history:
            _update(database, record)


def _update(database: sqlite3.Connection, record: Record) -> bool:
    given = {"id": record.prompt_id, "history": _history(record)} | {name: getattr(record, name) for name in _COLUMNS}
    return database.execute(_UPDATE, given).rowcount > 0


def _row(record: Record) -> tuple[Any, ...]:
    facts = {name: getattr(record, name) for name in _FACTS + _OPTIONAL_FACTS}
    facts["used"] = list(map(astuple, record.used))
    return (record.prompt_id, *(getattr(record, name) for name in _COLUMNS), json.dumps(facts), _history(record))


def _history(record: Record) -> str | None:
    ended = record.history
    if ended is None:
        return None
    fingerprints = {key: astuple(fingerprint) for key, fingerprint in record.fingerprints.items()}
    return json.dumps([ended.outputs, ended.status, ended.prompt, fingerprints])


def _record(root: Path, row: sqlite3.Row) -> Record:
    facts = json.loads(row["facts"])
    record = Record(
        row["id"],
        root=root,
        used=[Used(*item) for item in facts["used"]],
        **{name: row[name] for name in _COLUMNS},
        **{name: facts[name] for name in _FACTS},
        **{name: facts.get(name) for name in _OPTIONAL_FACTS},
    )
    if row["history"]:
        ended = json.loads(row["history"])
        record.history = History(*ended[:3])
        fingerprints = ended[3] if len(ended) > 3 else {}
        record.fingerprints = {key: Fingerprint(*parts) for key, parts in fingerprints.items()}
    return record
