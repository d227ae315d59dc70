"""An app's examples: those that it shows, in order, and uploads that wait to be among them."""

from typing import Literal, NamedTuple

import msgspec

from . import blob_uses
from .database.connections import Connection, execute, scalar

Rendition = Literal["whole", "poster", "still", "clip"]

_IS_SHOWN = "e.position >= 0"
_IS_WAITING = "e.position < 0"


class BlobRef(NamedTuple):
    digest: str
    size: int


class StoredExample(msgspec.Struct, frozen=True):
    id: str  # the SHA-256 of what was uploaded
    media_type: str
    width: int | None
    height: int | None
    files: dict[Rendition, BlobRef]
    pair: Literal["before", "after"] | None = None


def _json_subquery(app: str, condition: str) -> str:
    fields = "SELECT e.id, e.media_type, e.width, e.height, CAST(e.files AS json) AS files, e.pair"
    return f"""(SELECT CAST(json_agg(fields ORDER BY e.position) AS text)
                FROM examples e, LATERAL ({fields}) fields WHERE e.app = {app} AND {condition})"""


# This is a column for a query in which `a` is an app. `from_json` reads its value.
SHOWN = _json_subquery("a.number", _IS_SHOWN)


def from_json(text: str | None) -> list[StoredExample]:
    if not text:
        return []
    return msgspec.json.decode(text, type=list[StoredExample])


async def of_app(connection: Connection, app: int) -> list[StoredExample]:
    """Return the examples that an app shows, in their order."""
    sql = f"SELECT {_json_subquery(':app', _IS_SHOWN)}"
    return from_json(await scalar(connection, sql, app=app))


async def waiting(connection: Connection, app: int) -> list[StoredExample]:
    """Return the examples that were uploaded and are not arranged yet, oldest first."""
    sql = f"SELECT {_json_subquery(':app', _IS_WAITING)}"
    return from_json(await scalar(connection, sql, app=app))


async def replace(transaction: Connection, app: int, shown: list[StoredExample], waiting: list[StoredExample]) -> None:
    """Replace all of an app's examples, and their rows in `blob_uses`."""
    await execute(transaction, "DELETE FROM examples WHERE app = :app", app=app)
    await blob_uses.remove(transaction, app, "example")
    sql = """INSERT INTO examples (app, position, id, media_type, width, height, files, pair)
             VALUES (:app, :position, :id, :media_type, :width, :height, :files, :pair)"""
    for position, example in enumerate(waiting + shown, start=-len(waiting)):
        columns = msgspec.structs.asdict(example)
        columns["files"] = msgspec.json.encode(example.files).decode()
        await execute(transaction, sql, app=app, position=position, **columns)
        for file in example.files.values():
            await blob_uses.add(transaction, app, "example", blob_uses.WHOLE_APP, file.digest, file.size)
