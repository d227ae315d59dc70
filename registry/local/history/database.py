"""The history of one folder of apps is a SQLite file that any number of processes share. These functions block."""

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
from ...comfyui.jobs import JobHistory, checked_id
from . import run_files
from .records import FileFingerprint, RunRecord, UsedValue

FILE = ".comfy-apps-history.sqlite"
_WAIT_SECONDS = 20
_CURSOR = re.compile(r"([0-9]{1,18})-([0-9]{1,18})")  # a run's `started_at` and its `place`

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
PRAGMA user_version = 1;
COMMIT;
"""
# These fields of a record are stored as JSON in the column `facts`. A stored run may lack the optional ones.
_FACTS = ("app_name", "version", "folder", "comfyui", "notes", "output_nodes", "item", "report")
_OPTIONAL_FACTS = ("wiring_digest", "content_digest")

_INSERT = """
INSERT OR IGNORE INTO runs (id, app_id, batch, started_at, ended_at, state, second_job, facts, history)
VALUES (:id, :app_id, :batch, :started_at, :ended_at, :state, :second_job, :facts, :history)
"""
# Several processes may watch one run. ComfyUI's own account is final, and a cancel explains why it has none.
_UPDATE = """
UPDATE runs SET state = :state, ended_at = :ended_at, history = :history
WHERE id = :id AND second_job IS :second_job AND history IS NULL AND (state != 'cancelled' OR :history IS NOT NULL)
"""
_CLAIM_SECOND_JOB = "UPDATE runs SET second_job = ? WHERE id = ? AND second_job IS NULL"


class HistoryError(AppError):
    """The history's file cannot be used."""


@dataclass(frozen=True)
class HistoryPage:
    runs: list[RunRecord]
    next: str | None  # the `before` of the following page


def add(root: Path, records: Iterable[RunRecord]) -> None:
    """Add runs to the history. One that it has already is left as it is."""
    with _transaction(root, create=True) as database:
        database.executemany(_INSERT, map(_to_row, records))


def update(root: Path, records: Iterable[RunRecord]) -> set[str]:
    """Store how these runs stand, and return the ids of those whose row took the change."""
    updated = set()
    with _transaction(root) as database:
        for record in records:
            if database.execute(_UPDATE, _status_columns(record)).rowcount:
                updated.add(record.prompt_id)
    return updated


def claim_second_job(root: Path, prompt_id: str, job_id: str) -> str:
    """Return the job that the run goes on with: `job_id`, unless another watcher claimed one first."""
    with _transaction(root) as database:
        database.execute(_CLAIM_SECOND_JOB, (job_id, prompt_id))
        row = database.execute("SELECT second_job FROM runs WHERE id = ?", (prompt_id,)).fetchone()
    if row is None:
        return job_id
    return str(row["second_job"])


def find(root: Path, prompt_id: str) -> RunRecord | None:
    """Return the run that has this id for either of its jobs."""
    records = _select(root, "id = ?1 OR second_job = ?1", [checked_id(prompt_id)])
    return records[0] if records else None


def starting_with(root: Path, prefix: str) -> list[RunRecord]:
    """Return up to two of the runs whose ids start with `prefix`."""
    return _select(root, "id >= ?1 AND id < ?1 || '~' LIMIT 2", [checked_id(prefix)])


def unfinished(root: Path) -> list[RunRecord]:
    """Return the pending and running runs, in the order that they were added."""
    return _select(root, "state IN ('pending', 'running') ORDER BY place", [])


def page(root: Path, apps: Collection[str] | None, batch: str | None, before: str | None, limit: int) -> HistoryPage:
    """Return one page of runs, with the latest first."""
    condition, parameters = _filter(apps, batch)
    if before:
        cursor = _CURSOR.fullmatch(before)
        if cursor is None:
            raise InvalidApp("before must be the `next` of an earlier page")
        condition += " AND (started_at, place) < (?, ?)"
        parameters += [int(cursor[1]), int(cursor[2])]
    query = f"SELECT * FROM runs WHERE {condition} ORDER BY started_at DESC, place DESC LIMIT ?"
    with _transaction(root) as database:
        rows = database.execute(query, [*parameters, limit + 1]).fetchall()
    next_cursor = None
    if len(rows) > limit:
        last = rows[limit - 1]
        next_cursor = f"{last['started_at']}-{last['place']}"
    return HistoryPage([_from_row(root, row) for row in rows[:limit]], next_cursor)


def ended_ids(root: Path, apps: Collection[str] | None, batch: str | None) -> list[str]:
    """Return the ids of the runs of these apps, or of this batch, that have ended."""
    condition, parameters = _filter(apps, batch)
    query = f"SELECT id FROM runs WHERE {condition} AND state NOT IN ('pending', 'running')"
    with _transaction(root) as database:
        return [row["id"] for row in database.execute(query, parameters)]


def delete(root: Path, prompt_ids: Collection[str]) -> None:
    with _transaction(root) as database:
        for prompt_id in prompt_ids:
            database.execute("DELETE FROM runs WHERE id = ?", (prompt_id,))
            # A file that the import could not remove would bring the run back, so the deletion fails with it.
            run_files.remove(root, prompt_id)


def move_all(source: Path, target: Path) -> None:
    """Move every run into another folder's history. The move can be repeated after a crash."""
    records = _select(source, "1 ORDER BY place", [])
    if records:
        add(target, records)
        delete(source, [record.prompt_id for record in records])


def _filter(apps: Collection[str] | None, batch: str | None) -> tuple[str, list[Any]]:
    """Return the SQL condition for the runs of these apps and this batch, and its parameters."""
    conditions = ["1"]
    parameters: list[Any] = []
    if apps is not None:
        # For several apps, the `+` has SQLite walk by time, and not sort all their runs.
        column = "+app_id" if len(apps) > 1 else "app_id"
        placeholders = ", ".join("?" for _ in apps)
        conditions.append(f"{column} IN ({placeholders})")
        parameters.extend(apps)
    if batch:
        conditions.append("batch = ?")
        parameters.append(checked_id(batch, "a batch's id"))
    return " AND ".join(conditions), parameters


def _select(root: Path, condition: str, parameters: list[Any]) -> list[RunRecord]:
    with _transaction(root) as database:
        rows = database.execute(f"SELECT * FROM runs WHERE {condition}", parameters)
        return [_from_row(root, row) for row in rows]


@contextmanager
def _transaction(root: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Open the history for one transaction. One that has no file is held in memory."""
    file = root / FILE
    try:
        has_run_files = run_files.exist(root)
        if create:
            _create(file)
        elif has_run_files:
            with suppress(OSError):  # a folder that cannot be written is read as it is
                _create(file)
        is_on_disk = file.exists()
        # It has SQLite's plain journal, since a write-ahead log fails on a network disk.
        with closing(sqlite3.connect(file if is_on_disk else ":memory:", _WAIT_SECONDS)) as database:
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA secure_delete = ON")
            has_schema = database.execute("PRAGMA user_version").fetchone()[0]
            if not has_schema:
                database.executescript(_SCHEMA)
            if has_run_files:
                imported = _import_run_files(database, root)
                if is_on_disk:
                    run_files.remove_imported(root, imported)
            with database:
                yield database
    except sqlite3.Error as error:
        raise HistoryError(f"cannot use the history of runs in {file}: {error}") from None
    except OSError as error:
        raise HistoryError(f"cannot use the history of runs in {file}: {error.strerror}") from None


def _create(file: Path) -> None:
    """Create the history's file for its owner alone, since it has what they typed."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):  # closing one that exists would drop the locks of this process's other threads
        os.close(os.open(file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def _import_run_files(database: sqlite3.Connection, root: Path) -> list[RunRecord]:
    """Commit the runs of the run files to the history, and return them.

    Only what the history lacks is written, so one that is read-only and has them all still opens.
    """
    with database:
        database.execute("BEGIN IMMEDIATE")  # so that no run is deleted while the files are read
        records = run_files.read_all(root)
        for record in records:
            row = database.execute("SELECT history FROM runs WHERE id = ?", (record.prompt_id,)).fetchone()
            if row is None:
                database.execute(_INSERT, _to_row(record))
            elif record.history and row["history"] is None:  # the file has seen the run end
                database.execute(_UPDATE, _status_columns(record))
    return records


def _status_columns(record: RunRecord) -> dict[str, Any]:
    """Return a run's id, and the columns that change while it goes on."""
    return {
        "id": record.prompt_id,
        "state": record.state,
        "ended_at": record.ended_at,
        "second_job": record.second_job,
        "history": _history_column(record),
    }


def _history_column(record: RunRecord) -> str | None:
    history = record.history
    if history is None:
        return None
    fingerprints = {key: astuple(fingerprint) for key, fingerprint in record.fingerprints.items()}
    return json.dumps([history.outputs, history.status, history.prompt, fingerprints])


def _to_row(record: RunRecord) -> dict[str, Any]:
    facts = {name: getattr(record, name) for name in _FACTS + _OPTIONAL_FACTS}
    facts["used"] = [astuple(used) for used in record.used]
    return {
        **_status_columns(record),
        "app_id": record.app_id,
        "batch": record.batch,
        "started_at": record.started_at,
        "facts": json.dumps(facts),
    }


def _from_row(root: Path, row: sqlite3.Row) -> RunRecord:
    facts = json.loads(row["facts"])
    record = RunRecord(
        prompt_id=row["id"],
        app_id=row["app_id"],
        root=root,
        batch=row["batch"],
        started_at=row["started_at"],
        ended_at=row["ended_at"],
        state=row["state"],
        second_job=row["second_job"],
        used=[UsedValue(*parts) for parts in facts["used"]],
        **{name: facts[name] for name in _FACTS},
        **{name: facts.get(name) for name in _OPTIONAL_FACTS},
    )
    if row["history"]:
        ending = json.loads(row["history"])
        record.history = JobHistory(outputs=ending[0], status=ending[1], prompt=ending[2])
        has_fingerprints = len(ending) > 3
        if has_fingerprints:
            record.fingerprints = {key: FileFingerprint(*parts) for key, parts in ending[3].items()}
    return record
