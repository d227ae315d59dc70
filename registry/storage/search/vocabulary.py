"""The catalogue's own words, from which typos are mended.

Two words are near when deleting at most one letter from each makes them equal. That covers a letter
missed, added, changed or swapped, in any alphabet, with one index look-up.
"""

import re
import zlib
from typing import NamedTuple

from ..database.connections import Connection, Direct, column, execute, rows
from .text import UNSPACED

WORD = re.compile(rf"(?<![^\W\d_{UNSPACED}])[^\W\d_{UNSPACED}]{{3,24}}(?![^\W\d_{UNSPACED}])")
# Counting stops here, so that publishes do not queue on the rows of common words.
ENOUGH_USES = 50
_WORDS_PER_APP = 300


class Word(NamedTuple):
    word: str
    uses: int


def words_in(folded: list[str]) -> list[str]:
    return list(dict.fromkeys(WORD.findall(" ".join(folded))))[:_WORDS_PER_APP]


def variants(word: str) -> list[int]:
    spellings = {word, *(word[:index] + word[index + 1 :] for index in range(len(word)))}
    return [zlib.crc32(spelling.encode()) >> 1 for spelling in spellings]


async def learn(transaction: Connection, words: list[str]) -> None:
    sql = f"SELECT word FROM words WHERE word = ANY(:words) AND uses >= {ENOUGH_USES}"
    # Sorted, so that two publishes take their row locks in the same order.
    uncommon = sorted(set(words) - set(await column(transaction, sql, words=words)))
    await execute(
        transaction,
        """INSERT INTO words (word, uses, variants) SELECT word, 1, CAST(variants AS int[])
           FROM unnest(CAST(:words AS text[]), CAST(:variants AS text[])) AS new (word, variants)
           ON CONFLICT (word) DO UPDATE SET uses = words.uses + 1""",
        words=uncommon,
        variants=["{" + ",".join(map(str, variants(word))) + "}" for word in uncommon],
    )


async def known(connection: Direct, words: list[str]) -> list[str]:
    """Those that are a catalogue word or the start of one."""
    return await column(
        connection,
        """SELECT typed FROM unnest(CAST(:words AS text[])) AS typed
           WHERE starts_with((SELECT min(word) FROM words WHERE word >= typed COLLATE "C"), typed)""",
        words=words,
    )


async def near(connection: Direct, word: str) -> list[Word]:
    sql = "SELECT word, uses FROM words WHERE variants && :variants AND word <> :word"
    return await rows(connection, Word, sql, variants=variants(word), word=word)
