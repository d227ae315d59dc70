"""Mends typos from the catalogue's own words."""

from ...storage.database.connections import Direct
from ...storage.search import vocabulary
from ...storage.search.conditions import MAX_WORDS
from ...storage.search.text import fold

_ATTEMPTS = 2
_SHORTEST = 4  # nearly every shorter word is one letter from another


async def mendings(connection: Direct, query: str, nothing_else: bool) -> list[str]:
    """Queries to try, best first, in place of one that found nothing. `nothing_else` means no filter applied."""
    folded = fold(" ".join(query.split()[:MAX_WORDS]))
    typed = list(dict.fromkeys(word for word in vocabulary.WORD.findall(folded) if len(word) >= _SHORTEST))
    # A lone word has just been shown to match nothing, even if a hidden or older app once had it.
    known = [] if nothing_else and typed == [folded] else await vocabulary.known(connection, typed)
    options = {}
    for word in [word for word in typed if word not in known][:MAX_WORDS]:
        near = await vocabulary.near(connection, word)
        ranked = sorted((_distance(word, other), -uses, other) for other, uses in near)
        if close := [other for distance, _, other in ranked if distance <= (2 if len(word) > 6 else 1)]:
            options[word] = close
    if not options:
        return []
    choices = [{word: close[min(rank, len(close) - 1)] for word, close in options.items()} for rank in range(_ATTEMPTS)]
    return list(dict.fromkeys(_replace(folded, choice) for choice in choices))


def _replace(query: str, choice: dict[str, str]) -> str:
    return vocabulary.WORD.sub(lambda word: choice.get(word[0], word[0]), query)


def _distance(typed: str, word: str) -> int:
    """Between two near words: 1 for one letter missed, added or changed, or two swapped; otherwise 2."""
    if len(typed) != len(word):
        return 1
    differ = [index for index in range(len(word)) if typed[index] != word[index]]
    first, last = differ[0], differ[-1]
    return 1 if first == last or (last == first + 1 and typed[first] + typed[last] == word[last] + word[first]) else 2
