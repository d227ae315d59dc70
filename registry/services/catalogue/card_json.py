"""Replies made from stored cards. Lists and details are joined as JSON text, since parsing them is most of the cost."""

import json
from collections.abc import Sequence

import msgspec

from ...protocol.replies import OwnedApp
from ...storage.cards import CardRow, DetailRow, OwnedRow, RankedRow


def page(rows: Sequence[CardRow | RankedRow], next_cursor: str | None, corrected_query: str = "") -> bytes:
    """A `Page`."""
    mended = {"corrected_query": corrected_query} if corrected_query else {}
    cards = [msgspec.Raw(_unclosed(row) + b"}") for row in rows]
    return msgspec.json.encode({"apps": cards, "next_cursor": next_cursor, **mended})


def detail(row: DetailRow) -> bytes:
    """A `Detail`."""
    return b'%b,"license":%b,%b' % (_unclosed(row), msgspec.json.encode(row.license or None), row.detail[1:].encode())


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
