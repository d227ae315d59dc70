"""A collection's record of which file is which app. It lies beside the files, so that it goes with each clone."""

import unicodedata
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, StringConstraints, ValidationError

from ...bundle import fields, jsonio
from ...bundle.errors import InvalidApp
from ...disk import write_file
from ..store.folder import read_json

RECORD = "comfy-apps.collection.json"


class RecordEntry(BaseModel):
    id: Annotated[str, StringConstraints(pattern=f"^{fields.UUID.pattern}$", to_lower=True)]
    examples: list[str] = []  # the ids of all that its files have ever been, as against those added by hand


class _Record(BaseModel):
    format: Literal[1]
    apps: dict[str, RecordEntry]


def record_key(path: str) -> str:
    """Return a member's path as every system spells it."""
    return unicodedata.normalize("NFC", fields.printable(path))


def read_record(folder: Path) -> dict[str, RecordEntry]:
    """Return the entries, by path."""
    file = folder / RECORD
    if not file.exists():
        return {}
    try:
        record = _Record.model_validate(read_json(file))
    except ValidationError as error:
        first = error.errors()[0]
        where = fields.excerpt(".".join(map(str, first["loc"])))
        raise InvalidApp(f"{file} is not a collection's record: at {where}, {first['msg'].lower()}") from None
    return {record_key(path): entry for path, entry in record.apps.items()}


def write_record(folder: Path, entries: dict[str, RecordEntry]) -> None:
    record = _Record(format=1, apps=dict(sorted(entries.items())))
    write_file(folder / RECORD, jsonio.dumps(record.model_dump(exclude_defaults=True), indent=1) + b"\n")
