"""This module makes replies from stored cards. It joins JSON text, since parsing would be most of a reply's cost."""

import json
from collections.abc import Sequence

import msgspec

from ...bundle.jsonio import Json
from ...protocol.app_info import OwnedApp
from ...protocol.replies import Understood
from ...storage.cards import CardRow, DetailRow, OwnedRow, RankedRow
from ...storage.examples import from_json
from . import examples


def page(
    rows: Sequence[CardRow | RankedRow],
    next_cursor: str | None,
    corrected_query: str = "",
    understood: Understood | None = None,
) -> bytes:
    """Return a `Page` as JSON."""
    cards = [msgspec.Raw(_unclosed_card(row) + b"}") for row in rows]
    reply: Json = {"apps": cards, "next_cursor": next_cursor}
    if corrected_query:
        reply["corrected_query"] = corrected_query
    if understood:
        reply["understood"] = understood.model_dump()
    return msgspec.json.encode(reply)


def detail(row: DetailRow) -> bytes:
    """Return a `Detail` as JSON: one object with the members of the card, the app's row and the version's detail."""
    shown = [example.model_dump() for example in examples.shown(row.id, from_json(row.examples))]
    based_on = json.loads(row.based_on) if row.based_on else None
    app_facts = msgspec.json.encode({"license": row.license or None, "examples": shown, "based_on": based_on})
    # The card ends with the kinds of reach, and the detail has the findings under the same name.
    card = row.card.rpartition(b',"reach":')[0] + b"}"
    return b"%b,%b,%b" % (_unclosed_card(row._replace(card=card)), app_facts[1:-1], row.detail[1:].encode())


def own_apps(rows: Sequence[OwnedRow]) -> bytes:
    """Return an `OwnApps` as JSON."""
    return b'{"apps":[%b]}' % b",".join(map(_owned_app_json, rows))


def owned_app(row: OwnedRow) -> OwnedApp:
    return OwnedApp.model_validate(json.loads(_owned_app_json(row)))


def _owned_app_json(row: OwnedRow) -> bytes:
    app_facts = {
        "license": row.license or None,
        "status": row.status,
        "reason": row.reason,
        "marked_nsfw": row.marked_nsfw,
        "creator_id": row.creator_id,
    }
    return b"%b,%b" % (_unclosed_card(row), msgspec.json.encode(app_facts)[1:])


def _unclosed_card(row: CardRow | RankedRow | DetailRow | OwnedRow) -> bytes:
    """Return a card with its counters, but without its closing brace, so that more members can follow."""
    return b'%b,"stars":%d,"runs":%d,"score":%d' % (row.card[:-1], row.stars, row.runs, row.score)
