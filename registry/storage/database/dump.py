"""Copies whole tables in and out, in COPY's text format, which every version of Postgres reads."""

from pathlib import Path

from sqlalchemy import Table

from .connections import Connection, column, execute, scalar
from .tables import metadata

# Each table comes after those that it refers to.
# Rate limits and sessions are not worth keeping, and origins must not be.
TABLES = [table for table in metadata.sorted_tables if table.name not in ("rate_limits", "sessions", "origins")]
# A backup has the address key, with which each IPv4 address could be tried. So it has no hash of an address.
_ADDRESS_COLUMNS = {("points", "address")}
_ROWS_WITHOUT_ADDRESSES = {"run_marks": "length(marker) = 32"}  # a star key's digest; an address's hash is shorter


async def export_table(snapshot: Connection, table: Table, file: Path) -> list[str]:
    """Write a table into a file, and return the names of the columns that it has there."""
    stored = [col.name for col in table.columns if not col.computed and col.name != "stamp"]  # both are made again
    columns = [name for name in stored if (table.name, name) not in _ADDRESS_COLUMNS]
    quoted = ", ".join(f'"{name}"' for name in columns)
    condition = _ROWS_WITHOUT_ADDRESSES.get(table.name, "true")
    await snapshot.copy_from_query(f"SELECT {quoted} FROM {table.name} WHERE {condition}", output=file)
    return columns


async def import_table(transaction: Connection, table: str, columns: list[str], file: Path) -> None:
    await transaction.copy_to_table(table, columns=columns, source=file)


async def holds_data(connection: Connection) -> bool:
    return bool(await scalar(connection, "SELECT EXISTS (SELECT FROM apps) OR EXISTS (SELECT FROM audit_log)"))


async def drop_schema(transaction: Connection) -> None:
    """Undo every migration, so that they can be run again up to an earlier one."""
    await execute(transaction, f"DROP TABLE IF EXISTS alembic_version, {', '.join(metadata.tables)}")
    await execute(transaction, "DROP FUNCTION IF EXISTS refuse_audit_change, stamp_row")


async def clear_shared_values(transaction: Connection) -> None:
    await execute(transaction, "DELETE FROM facts")


async def finish_import(transaction: Connection) -> None:
    """Move each sequence past the rows that came, and tell the planner about them."""
    for table in TABLES:
        serials = [col.name for col in table.columns if col.identity]
        for serial in serials:
            sequence = f"pg_get_serial_sequence('{table.name}', '{serial}')"
            await column(transaction, f"SELECT setval({sequence}, max({serial})) FROM {table.name}")
        await execute(transaction, f"ANALYZE {table.name}")
