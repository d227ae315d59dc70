"""Reads a Worker's D1 export, which is SQLite's SQL, by running it in a scratch database."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from .errors import SetupError

_COLUMNS = {
    "apps": """id, slug, creator_id, creator_name, name, description, version, hide_workflow, nsfw, hosted_only,
               pricing_json, star_count, run_count, hidden, created_at, updated_at""",
    "stars": "user_key, created_at",
    "run_marks": "marker, day",
    "reports": "reason, created_at",
}

Export = sqlite3.Connection
Row = sqlite3.Row


@contextmanager
def open_export(path: Path) -> Iterator[Export]:
    """Load an export, and check that it has the Worker's tables."""
    with closing(sqlite3.connect("")) as export:
        export.row_factory = Row
        export.text_factory = lambda raw: raw.decode(errors="replace")
        export.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # the script may touch no file
        try:
            export.executescript(path.read_bytes().decode("utf-8-sig"))
            for table, columns in _COLUMNS.items():
                export.execute(f"SELECT {columns} FROM {table} LIMIT 0")
                if table != "apps":
                    export.execute(f"CREATE INDEX comfy_apps_{table} ON {table} (app_id)")
        except (sqlite3.Error, ValueError) as error:
            raise SetupError(f"{path} is not a Worker's D1 export in UTF-8: {error}") from None
        yield export


def apps(export: Export) -> list[Row]:
    """Return the apps, earliest first, which is the order in which handles are given out."""
    sql = f"SELECT {_COLUMNS['apps']} FROM apps ORDER BY coalesce(created_at, updated_at, 1e18), rowid"
    return export.execute(sql).fetchall()


def rows_of(export: Export, table: str, app_id: str) -> list[Row]:
    """Return an app's rows in one of the tables `stars`, `run_marks` and `reports`."""
    return export.execute(f"SELECT {_COLUMNS[table]} FROM {table} WHERE app_id = ?", (app_id,)).fetchall()
