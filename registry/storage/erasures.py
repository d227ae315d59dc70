"""Takes an app's text out of the database. Its row stays, to keep its id and slugs taken."""

from typing import NamedTuple

from . import blob_uses, slugs
from .database import tables
from .database.connections import Connection, column, execute, rows

# These hold none of its text. Any other table with an `app` column loses the app's rows, also one added later.
_KEPT = {"slugs", "changes", "former_blobs", "ranks", "stars", "run_marks", "points", "daily", "mirrored_advisories"}


class Erased(NamedTuple):
    id: str
    created_at: int
    reason: str
    public_reason: str
    harmful: bool


async def begin(transaction: Connection, app: int, reason: str) -> None:
    """Delete an app's rows and text. It is `unfinished` until its blobs, and its words in the vocabulary, go too."""
    await blob_uses.remove_all(transaction, app)
    for table in reversed(tables.metadata.sorted_tables):
        if "app" in table.c and table.name not in _KEPT:
            await execute(transaction, f"DELETE FROM {table.name} WHERE app = :app", app=app)
    await execute(transaction, "DELETE FROM mirrored_advisories WHERE app = :app AND kind = 'blocked'", app=app)
    await slugs.conceal(transaction, app)
    await execute(
        transaction,
        """UPDATE apps SET erased = true, erasing = true, takedown_reason = :reason, creator_name = handle,
                           tags = DEFAULT, tasks = DEFAULT, preview = NULL,
                           featured = false, verified_at_source = false, allowed_name = NULL,
                           based_on_id = NULL, based_on_version = NULL,
                           license = DEFAULT, thumbnail = NULL, thumbnail_size = 0
           WHERE number = :app""",
        app=app,
        reason=reason,
    )


async def reopen(transaction: Connection, app: int) -> None:
    """Make an erasure `unfinished` again, so that the blob store's record of it is written anew."""
    await execute(transaction, "UPDATE apps SET erasing = true WHERE number = :app", app=app)


async def every(connection: Connection) -> list[Erased]:
    """Return every erased app."""
    sql = """SELECT id, created_at, takedown_reason AS reason, public_reason, harmful
             FROM apps WHERE erased ORDER BY number"""
    return await rows(connection, Erased, sql)


async def is_due(connection: Connection, app_id: str, created_at: int) -> bool:
    """Say whether that app is here and not erased. One that was published afresh under its id is another app."""
    sql = "SELECT id FROM apps WHERE id = :id AND created_at = :created_at AND NOT erased"
    return bool(await column(connection, sql, id=app_id, created_at=created_at))


async def unfinished(connection: Connection) -> list[int]:
    return await column(connection, "SELECT number FROM apps WHERE erasing")


async def unfinished_ids(connection: Connection) -> set[str]:
    return set(await column(connection, "SELECT id FROM apps WHERE erasing"))


async def finish(transaction: Connection, apps: list[int]) -> None:
    await execute(transaction, "DELETE FROM former_blobs WHERE app = ANY(:apps)", apps=apps)
    await execute(transaction, "UPDATE apps SET erasing = false WHERE number = ANY(:apps)", apps=apps)
