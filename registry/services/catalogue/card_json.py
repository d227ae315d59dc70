"""Replies made from stored cards. Lists and details are joined as JSON text, since parsing them is most of the cost."""

import json
from collections.abc import Sequence

import msgspec

from ...bundle.jsonio import Json
from ...protocol.replies import OwnedApp, Understood
from ...storage.cards import CardRow, DetailRow, OwnedRow, RankedRow
from ...storage.examples import from_json
from . import examples


def page(
    rows: Sequence[CardRow | RankedRow],
    next_cursor: str | None,
    corrected_query: str = "",
    understood: Understood | None = None,
) -> bytes:
    """A `Page`."""
    mended: Json = {"corrected_query": corrected_query} if corrected_query else {}
    mended |= {"understood": understood.model_dump()} if understood else {}
    cards = [msgspec.Raw(_unclosed(row) + b"}") for row in rows]
    return msgspec.json.encode({"apps": cards, "next_cursor": next_cursor, **mended})


def detail(row: DetailRow) -> bytes:
    """A `Detail`."""
    shown = [example.model_dump() for example in examples.shown(row.id, from_json(row.examples))]
    more = msgspec.json.encode({"license": row.license or None, "examples": shown})
    return b"%b,%b,%b" % (_unclosed(row), more[1:-1], row.detail[1:].encode())


def own_apps(rows: Sequence[OwnedRow]) -> bytes:
    """An `OwnApps`."""
    return b'{"apps":[%b]}' % b",".join(map(_owned, rows))


def owned_app(row: OwnedRow) -> OwnedApp:
    return OwnedApp.model_validate(json.loads(_owned(row)))


def _owned(row: OwnedRow) -> bytes:
    more = {
        "license": row.license or None,
        "status": row.status,
        "reason": row.reason,
        "marked_nsfw": row.marked_nsfw,
        "creator_id": row.creator_id,
    }
    return b"%b,%b" % (_unclosed(row), msgspec.json.encode(more)[1:])


def _unclosed(row: CardRow | RankedRow | DetailRow | OwnedRow) -> bytes:
    return b'%b,"stars":%d,"runs":%d,"score":%d' % (row.card[:-1], row.stars, row.runs, row.score)
