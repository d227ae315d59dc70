"""The vocabulary is the catalogue's own words, from which typos are corrected.

Two words are near when deleting at most one letter from each makes them equal. That covers a letter
missed, added, changed or swapped, in any alphabet, with one index look-up.
"""

import asyncio
import re
import zlib
from typing import NamedTuple

from ..database.connections import Connection, column, execute, rows
from .text import UNSPACED

WORD = re.compile(rf"(?<![^\W\d_{UNSPACED}])[^\W\d_{UNSPACED}]{{3,24}}(?![^\W\d_{UNSPACED}])")
# Counting stops here, so that publishes do not queue on the rows of common words.
ENOUGH_USES = 50
_WORDS_PER_APP = 300
_TEXTS_AT_ONCE = 200
_WORDS_AT_ONCE = 10_000


class CountedWord(NamedTuple):
    word: str
    uses: int


class _AppText(NamedTuple):
    app: int
    text: str


def words_in(folded: list[str]) -> list[str]:
    return list(dict.fromkeys(WORD.findall(" ".join(folded))))[:_WORDS_PER_APP]


def variants(word: str) -> list[int]:
    """Return the hashes of a word and of each spelling of it with one letter deleted."""
    spellings = {word, *(word[:index] + word[index + 1 :] for index in range(len(word)))}
    return [zlib.crc32(spelling.encode()) >> 1 for spelling in spellings]


async def learn(transaction: Connection, words: list[str]) -> None:
    """Count one more use of each of these words."""
    sql = f"SELECT word FROM words WHERE word = ANY(:words) AND uses >= {ENOUGH_USES}"
    common = await column(transaction, sql, words=words)
    # Sorted, so that two publishes take their row locks in the same order.
    uncommon = sorted(set(words) - set(common))
    await execute(
        transaction,
        """INSERT INTO words (word, uses, variants) SELECT word, 1, CAST(variants AS int[])
           FROM unnest(CAST(:words AS text[]), CAST(:variants AS text[])) AS new (word, variants)
           ON CONFLICT (word) DO UPDATE SET uses = words.uses + 1""",
        words=uncommon,
        variants=["{" + ",".join(map(str, variants(word))) + "}" for word in uncommon],
    )


async def known(connection: Connection, words: list[str]) -> list[str]:
    """Return those words that are in the vocabulary, or are the start of one that is."""
    return await column(
        connection,
        """SELECT typed FROM unnest(CAST(:words AS text[])) AS typed
           WHERE starts_with((SELECT min(word) FROM words WHERE word >= typed COLLATE "C"), typed)""",
        words=words,
    )


async def near(connection: Connection, word: str) -> list[CountedWord]:
    sql = "SELECT word, uses FROM words WHERE variants && :variants AND word <> :word"
    return await rows(connection, CountedWord, sql, variants=variants(word), word=word)


async def forget_unused(connection: Connection) -> None:
    """Take out the words that no app has any more.

    It reads the whole catalogue, since nothing records which app a word came from, perhaps in a tag long gone.
    """
    unseen = await _uses_by_word(connection)
    sql = f"""SELECT app, concat_ws(' ', name, parts, prose) AS text FROM search
              WHERE app > :after ORDER BY app LIMIT {_TEXTS_AT_ONCE}"""
    last_app = 0
    while unseen:
        texts = await rows(connection, _AppText, sql, after=last_app)
        if not texts:
            break
        for word in await asyncio.to_thread(_all_words_in, texts):
            unseen.pop(word, None)
        last_app = texts[-1].app
    # A count that has moved means that a publish has used the word meanwhile. Sorted, as a publish locks them.
    sql = """DELETE FROM words WHERE word IN (
                 SELECT word FROM words JOIN unnest(CAST(:words AS text[]), CAST(:uses AS int[])) AS old (word, uses)
                 USING (word, uses) ORDER BY word FOR UPDATE OF words)"""
    await execute(connection, sql, words=list(unseen), uses=list(unseen.values()))


async def _uses_by_word(connection: Connection) -> dict[str, int]:
    sql = f"SELECT word, uses FROM words WHERE word > :after ORDER BY word LIMIT {_WORDS_AT_ONCE}"
    uses: dict[str, int] = {}
    last_word = ""
    while True:
        words = await rows(connection, CountedWord, sql, after=last_word)
        if not words:
            return uses
        uses.update(words)
        last_word = words[-1].word


def _all_words_in(texts: list[_AppText]) -> set[str]:
    words: set[str] = set()
    for _, text in texts:
        words.update(WORD.findall(text))
    return words
