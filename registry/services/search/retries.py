"""Other readings of a query that matched nothing as it was typed."""

import re
from collections.abc import AsyncIterator

from ...storage.cards import CardRow
from ...storage.database.connections import Direct
from ...storage.search.text import fold
from . import typos

# Around words. Inside one, as in "wan2.2" or "it's", they are part of it.
_MARKS = re.compile(r"""(?<!\w)['.]+|['.]+(?!\w)|[,;:!?"()«»“”„‘’，。、？！：；「」]+""")


def without_marks(query: str) -> str:
    return " ".join(_MARKS.sub(" ", query).split())


async def readings(connection: Direct, query: str, nothing_else: bool) -> AsyncIterator[str]:
    if not (bare := without_marks(query)):
        return
    if bare != query:
        yield bare
    for mended in await typos.mendings(connection, bare, nothing_else):
        yield mended


def as_spelt(mended: str, found: list[CardRow]) -> str:
    """Mending works on folded words, which lack accents. The apps that it found have them."""
    written = (word.casefold() for row in found[:3] for word in re.findall(r"\w+", row.card.decode()))
    accented = {fold(word): word for word in written if not word.isascii()}
    return re.sub(r"\w+", lambda word: accented.get(word[0], word[0]), mended)
