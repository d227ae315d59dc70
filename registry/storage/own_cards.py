"""This query reads a creator's own cards, in pages of bounded size."""

from .cards import OwnedRow
from .database.connections import Connection, rows

_MAX_ROWS = 5_000
_ROW_BYTES = 300  # what a reply adds to a stored card, without the licence and a moderator's reason
_CARD = """CASE WHEN a.thumbnail_chosen THEN left(c.card, -1) || ', "thumbnail_chosen": true}' ELSE c.card END"""


async def page(
    connection: Connection, creator_id: str, only: list[str] | None, before: int | None, room: int
) -> tuple[list[OwnedRow], bool]:
    """Return about `room` bytes of cards, newest first, and whether more follow. `only` narrows them to those ids."""
    sql = f"""WITH own AS (
                  SELECT a.number, {_CARD} AS card, a.license, a.status, a.nsfw_marked, a.creator_id,
                         coalesce(a.takedown_reason, o.ban_reason) AS reason
                  FROM apps a JOIN cards c ON c.app = a.number JOIN creators o ON o.id = a.creator_id
                  WHERE a.creator_id = :id AND a.number < :before
                    AND (CAST(:only AS text[]) IS NULL OR a.id = ANY(:only))
                  ORDER BY a.number DESC LIMIT {_MAX_ROWS + 1}
              ), counted AS (
                  SELECT *, sum(octet_length(card) + octet_length(concat(license, reason)) + {_ROW_BYTES}) OVER (
                      ORDER BY number DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING) AS used
                  FROM own
              )
              SELECT number, convert_to(card, 'UTF8') AS card, r.stars, r.runs, r.score, license, status, reason,
                     nsfw_marked AS marked_nsfw, creator_id
              FROM counted JOIN ranks r ON r.app = number WHERE coalesce(used, 0) < :room ORDER BY number DESC"""
    cards = await rows(connection, OwnedRow, sql, id=creator_id, only=only, before=before or 2**63 - 1, room=room)
    # The query reads one card past those that fill the room, to tell whether more follow.
    has_more = len(cards) > _MAX_ROWS or sum(map(_size, cards[:-1])) >= room
    if has_more:
        cards.pop()
    return cards, has_more


def _size(row: OwnedRow) -> int:
    return len(row.card) + len((row.license + (row.reason or "")).encode()) + _ROW_BYTES
