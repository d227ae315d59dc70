"""Reads the schema's revision, and runs Alembic's migrations."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import sqlalchemy
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy.ext.asyncio import create_async_engine

from ..errors import SetupError
from . import hosts, locks
from .connections import Connection, execute, scalar

_Result = TypeVar("_Result")

_PACKAGE = Path(__file__).resolve().parents[2]
# A wheel carries the migrations inside the package; a checkout has them beside it.
_SCRIPTS = _PACKAGE / "migrations" if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parent / "alembic"


def revisions() -> list[str]:
    """Return every schema revision that this program knows, oldest first."""
    newest_first = [script.revision for script in ScriptDirectory(str(_SCRIPTS)).walk_revisions()]
    return list(reversed(newest_first))


def latest_revision() -> str:
    return revisions()[-1]


async def current_revision(connection: Connection) -> str | None:
    """Return the database's revision, or None if it has no tables. One that this program does not know is refused."""
    if not await scalar(connection, "SELECT to_regclass('alembic_version') IS NOT NULL"):
        return None
    revision: str | None = await scalar(connection, "SELECT version_num FROM alembic_version")
    if revision is not None and revision not in revisions():
        raise SetupError(f"the database's schema ({revision}) is newer than this program: upgrade comfy-apps")
    return revision


async def hold_revision(connection: Connection) -> str:
    """Read the schema's revision, which no migration can change until this transaction ends."""
    return str(await scalar(connection, "SELECT version_num FROM alembic_version"))


async def upgrade(transaction: Connection, target: str = "head") -> bool:
    """Migrate inside the caller's transaction, one process at a time. Return whether there was work."""
    await locks.take(transaction, locks.MIGRATION)
    encoding = await scalar(transaction, "SHOW server_encoding")
    if encoding != "UTF8":
        raise SetupError(f"the database's encoding is {encoding}: create one with ENCODING 'UTF8'")
    current = await current_revision(transaction)
    if target == "head":
        target = latest_revision()
    has_work = current != target
    if has_work:
        await _run_migrations(transaction, current, target)
    await hosts.close_to_data_api(transaction)
    return has_work


async def _run_migrations(transaction: Connection, current: str | None, target: str) -> None:
    if current is not None:
        await execute(transaction, "LOCK TABLE alembic_version")  # waits for those who hold the revision

    def run(sync: sqlalchemy.Connection) -> None:
        config = Config(attributes={"connection": sync})
        config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
        command.upgrade(config, target)

    try:
        await through_sqlalchemy(transaction, run)
    except sqlalchemy.exc.ProgrammingError as error:
        cause = str(error.orig).partition("\n")[0]
        raise SetupError(f"the database's schema could not be migrated: {cause}") from error
    except sqlalchemy.exc.DBAPIError as error:
        # The driver's own error tells `Database` whether this is an outage.
        raise getattr(error.orig, "__cause__", None) or error from None


async def through_sqlalchemy(connection: Connection, work: Callable[[sqlalchemy.Connection], _Result]) -> _Result:
    """Give Alembic the kind of connection that it needs. Its statements join the caller's transaction."""

    async def borrow() -> Connection:
        return connection

    # With these, SQLAlchemy neither begins nor commits, and leaves the connection open.
    engine = create_async_engine(
        "postgresql+asyncpg://",
        async_creator=borrow,
        isolation_level="AUTOCOMMIT",
        poolclass=sqlalchemy.StaticPool,
        hide_parameters=True,
    )
    async with engine.connect() as wrapped:
        result = await wrapped.run_sync(work)
    # SQLAlchemy set its own codecs. Resetting one also drops the statements prepared for the old schema.
    for name in ("json", "jsonb"):
        await connection.reset_type_codec(name, schema="pg_catalog")
    return result
