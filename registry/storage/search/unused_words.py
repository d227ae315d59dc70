"""Takes out of the vocabulary the words that no app has any more."""

import asyncio
from typing import NamedTuple

from ..database.connections import Connection, execute, rows
from .vocabulary import WORD, Word

_BATCH = 200


class _Text(NamedTuple):
    app: int
    text: str


async def forget_unused(connection: Connection) -> None:
    """It reads the whole catalogue, since nothing records which app a word came from, perhaps in a tag long gone."""
    unseen: dict[str, int] = {}
    last_word, last_app = "", 0
    sql = f"SELECT word, uses FROM words WHERE word > :after ORDER BY word LIMIT {50 * _BATCH}"
    while words := await rows(connection, Word, sql, after=last_word):
        unseen.update(words)
        last_word = words[-1].word
    sql = f"""SELECT app, concat_ws(' ', name, parts, prose) AS text FROM search
              WHERE app > :after ORDER BY app LIMIT {_BATCH}"""
    while unseen and (texts := await rows(connection, _Text, sql, after=last_app)):
        for word in await asyncio.to_thread(_words_in, texts):
            unseen.pop(word, None)
        last_app = texts[-1].app
    # A count that has moved means that a publish has used the word meanwhile. Sorted, as a publish locks them.
    sql = """DELETE FROM words WHERE word IN (
                 SELECT word FROM words JOIN unnest(CAST(:words AS text[]), CAST(:uses AS int[])) AS old (word, uses)
                 USING (word, uses) ORDER BY word FOR UPDATE OF words)"""
    await execute(connection, sql, words=list(unseen), uses=list(unseen.values()))


def _words_in(texts: list[_Text]) -> set[str]:
    return {word for _, text in texts for word in WORD.findall(text)}
