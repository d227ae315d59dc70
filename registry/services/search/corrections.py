"""This module offers other readings of a query that matched nothing: without punctuation, or with typos corrected."""

import re
from collections.abc import AsyncIterator

from ...storage.cards import CardRow
from ...storage.database.connections import Connection
from ...storage.search import vocabulary
from ...storage.search.queries import MAX_WORDS
from ...storage.search.text import fold
from .language import vocabulary as language

# These are marks around words. Inside one, as in "wan2.2" or "it's", they are part of it.
_MARKS = re.compile(r"""(?<!\w)['.]+|['.]+(?!\w)|[,;:!?"()«»“”„‘’，。、？！：；「」]+""")
_ATTEMPTS = 2
_MIN_WORD_LENGTH = 4  # nearly every shorter word is one letter from another


async def readings(connection: Connection, query: str, is_unfiltered: bool) -> AsyncIterator[str]:
    """Yield queries to try in place of this one, the best first."""
    bare = without_marks(query)
    if not bare:
        return
    if bare != query:
        yield bare
    for corrected in await _correct_typos(connection, bare, is_unfiltered):
        yield corrected


def without_marks(query: str) -> str:
    return " ".join(_MARKS.sub(" ", query).split())


def with_accents(corrected: str, matches: list[CardRow]) -> str:
    """Spell a corrected query as the apps that it found do. Corrections are folded words, which lack accents."""
    accented = {}
    for row in matches[:3]:
        for written in re.findall(r"\w+", row.card.decode()):
            word = written.casefold()
            if not word.isascii():
                accented[fold(word)] = word
    return re.sub(r"\w+", lambda match: accented.get(match[0], match[0]), corrected)


async def _correct_typos(connection: Connection, query: str, is_unfiltered: bool) -> list[str]:
    """Return the query with the catalogue's nearest words in place of those that it does not have."""
    folded = fold(" ".join(query.split()[:MAX_WORDS]))
    typed = list(dict.fromkeys(word for word in vocabulary.WORD.findall(folded) if len(word) >= _MIN_WORD_LENGTH))
    unknown = typed
    # A lone word has just been shown to match nothing, even if a hidden or older app once had it.
    is_lone_word = is_unfiltered and typed == [folded]
    if not is_lone_word:
        known = await vocabulary.known(connection, typed)
        unknown = [word for word in typed if word not in known]

    # A word that is understood is no typo, though no app has it: "sticker" does not mean "stocker".
    understood = {fold(unit) for unit in language.units(query) if language.knows(unit)}
    unknown = [word for word in unknown if word not in understood]

    options = {}
    for word in unknown[:MAX_WORDS]:
        nearest = await _nearest_words(connection, word)
        if nearest:
            options[word] = nearest
    if not options:
        return []

    queries = []
    for attempt in range(_ATTEMPTS):
        replacements = {word: nearest[min(attempt, len(nearest) - 1)] for word, nearest in options.items()}
        queries.append(_replace_words(folded, replacements))
    return list(dict.fromkeys(queries))


async def _nearest_words(connection: Connection, typed: str) -> list[str]:
    """Return the words that may have been meant, the nearest first, and of equals the commonest."""
    near = await vocabulary.near(connection, typed)
    ranked = sorted((_distance(typed, word), -uses, word) for word, uses in near)
    max_distance = 2 if len(typed) > 6 else 1
    return [word for distance, _, word in ranked if distance <= max_distance]


def _replace_words(query: str, replacements: dict[str, str]) -> str:
    return vocabulary.WORD.sub(lambda match: replacements.get(match[0], match[0]), query)


def _distance(typed: str, word: str) -> int:
    """Return 1 if two near words differ by one letter missed, added or changed, or by two swapped; otherwise 2."""
    if len(typed) != len(word):
        return 1
    differences = [index for index in range(len(word)) if typed[index] != word[index]]
    if len(differences) == 1:
        return 1
    first = differences[0]
    last = differences[-1]
    is_swap = last == first + 1 and typed[first] == word[last] and typed[last] == word[first]
    return 1 if is_swap else 2
