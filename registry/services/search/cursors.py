"""A cursor says where a list left off. It is opaque to clients."""

import base64
import re
from dataclasses import dataclass

from ...bundle.fields import one_line
from ...storage.cards import START, Position
from ...storage.search.queries import NOT_EVERY_TERM

_FORMAT = re.compile(r"([a-z]+) ([0-3]) ([0-9]{1,18}) ([0-9]{1,18}) (.*)")
WISHES = NOT_EVERY_TERM  # the last tier. Its position is a count of apps.


@dataclass(frozen=True)
class Cursor:
    tier: int = 0  # of relevance
    after: Position = START
    corrected_query: str = ""


def encode(sort: str, cursor: Cursor) -> str:
    text = f"{sort} {cursor.tier} {cursor.after[0]} {cursor.after[1]} {cursor.corrected_query}"
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


def decode(sort: str, encoded: str) -> Cursor:
    """Read a cursor. One that is unreadable, or from another sort, starts from the top."""
    try:
        text = base64.urlsafe_b64decode(encoded + "==").decode()
    except ValueError:
        return Cursor()
    match = _FORMAT.fullmatch(text)
    if match is None:
        return Cursor()
    its_sort, tier, key, app, corrected_query = match.groups()
    if its_sort != sort:
        return Cursor()
    return Cursor(int(tier), (int(key), int(app)), one_line(corrected_query))
