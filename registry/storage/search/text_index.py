"""These indexes find the slots whose text may have a term. They miss none, and `matches` checks what they give.

A term matches inside words. So it is first sought among the distinct words, which are far fewer than the apps.
"""

from itertools import chain, islice, pairwise

from pyroaring import AbstractBitMap, BitMap

from . import text
from .postings import Postings

# There is no end of pairs and grams, so they share this many lists. That only adds a few candidates.
_BUCKETS = 2**14


class WordIndex:
    """A WordIndex finds slots by any piece of one of their words."""

    def __init__(self) -> None:
        self.slots = Postings()
        self._words: list[str] = []
        self._known: set[str] = set()
        self._grams = Postings(_BUCKETS)  # of places in `_words`

    def add(self, slot: int, words: set[str]) -> None:
        self.slots.add(slot, words)
        for word in words - self._known:
            self._grams.add(len(self._words), [*text.grams(word, 2), *text.grams(word, 3)])
            self._words.append(word)
            self._known.add(word)

    def containing(self, piece: str, most_words: int) -> BitMap | None:
        """Return the slots with a word that has this piece of two or more characters. None if too many words do."""
        places = self._grams.having_all(set(text.grams(piece, min(len(piece), 3))))
        candidates = map(self._words.__getitem__, places)
        words = list(islice((word for word in candidates if piece in word), most_words + 1))
        if len(words) > most_words:
            return None
        return self.slots.having_any(words)

    def file(self) -> None:
        self.slots.file()
        self._grams.file()


class ProseIndex:
    """A ProseIndex is for one field of prose. A term is all in a script without spaces, or has none of one."""

    def __init__(self, whole: "ProseIndex | None" = None) -> None:
        """`whole` indexes a text of which this field is a part. Its pairs then serve for both."""
        self._characters = Postings()
        self._words = WordIndex()
        # Of neighbouring words, or characters where there are no spaces.
        self._pairs: Postings = whole._pairs if whole else Postings(_BUCKETS)
        self._adds_pairs = whole is None

    def add(self, slot: int, prose: str) -> None:
        words = text.UNSPACED_RUN.sub(" ", prose).split()
        self._characters.add(slot, set(prose))
        self._words.add(slot, set(words))
        if self._adds_pairs:
            unspaced = " ".join(text.UNSPACED_RUN.findall(prose))
            self._pairs.add(slot, chain(pairwise(words), pairwise(unspaced)))

    def candidates(self, term: str, most_words: int) -> AbstractBitMap | None:
        """Return the slots that may have the term, as written or as a phrase. None if it is in too many words."""
        if len(term) == 1:
            return self._characters.having(term)
        if text.UNSPACED_RUN.match(term):
            return self._characters.having_all(set(term)) & self._pairs.having_all(set(pairwise(term)))
        as_written = self._words.containing(term, most_words)
        tokens = text.tokens(term)
        if as_written is None or len(tokens) < 2:
            return as_written
        as_phrase = self._words.slots.having_all(set(tokens)) & self._pairs.having_all(set(pairwise(tokens)))
        return as_written | as_phrase

    def file(self) -> None:
        self._characters.file()
        self._words.file()
        self._pairs.file()
