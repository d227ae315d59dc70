"""An app's examples: those that it shows, in order, and uploads that wait to be among them."""

from typing import Literal, NamedTuple

import msgspec

from . import blob_uses
from .database.connections import Connection, execute, scalar

Rendition = Literal["whole", "poster", "still", "clip"]


class File(NamedTuple):
    digest: str
    size: int


class Stored(msgspec.Struct, frozen=True):
    id: str  # the SHA-256 of what was uploaded
    media_type: str
    width: int | None
    height: int | None
    files: dict[Rendition, File]
    pair: Literal["before", "after"] | None = None


def _as_json(app: str, chosen: str) -> str:
    fields = "SELECT e.id, e.media_type, e.width, e.height, CAST(e.files AS json) AS files, e.pair"
    return f"""(SELECT CAST(json_agg(fields ORDER BY e.position) AS text)
                FROM examples e, LATERAL ({fields}) fields WHERE e.app = {app} AND {chosen})"""


# For a query in which `a` is an app. `from_json` reads it.
SHOWN = _as_json("a.number", "e.position >= 0")


def from_json(text: str | None) -> list[Stored]:
    return msgspec.json.decode(text, type=list[Stored]) if text else []


async def of_app(connection: Connection, app: int) -> list[Stored]:
    return from_json(await scalar(connection, f"SELECT {_as_json(':app', 'e.position >= 0')}", app=app))


async def waiting(connection: Connection, app: int) -> list[Stored]:
    """Oldest first."""
    return from_json(await scalar(connection, f"SELECT {_as_json(':app', 'e.position < 0')}", app=app))


async def replace(transaction: Connection, app: int, shown: list[Stored], uploaded: list[Stored]) -> None:
    await execute(transaction, "DELETE FROM examples WHERE app = :app", app=app)
    await blob_uses.remove(transaction, app, "example")
    for position, example in enumerate([*uploaded, *shown], -len(uploaded)):
        sql = """INSERT INTO examples (app, position, id, media_type, width, height, files, pair)
                 VALUES (:app, :position, :id, :media_type, :width, :height, :files, :pair)"""
        columns = msgspec.structs.asdict(example) | {"files": msgspec.json.encode(example.files).decode()}
        await execute(transaction, sql, app=app, position=position, **columns)
        for file in example.files.values():
            await blob_uses.add(transaction, app, "example", blob_uses.WHOLE_APP, *file)
