"""This module normalises and cuts up text for search. Postgres does none of it, so no locale matters.

A change to these rules changes what is stored, and needs a higher `RULES_REVISION`.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

# Scripts written without spaces between words: Han, kana and Hangul.
UNSPACED = "\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
SEPARATORS = "_./-"

_TOKEN = re.compile(rf"[{UNSPACED}]+|[^\W\d_{UNSPACED}]+|\d+|[^\s{SEPARATORS}]")
_ACCENT = re.compile("[\u0300-\u036f]")
# Unicode sorts a run of combining marks in quadratic time. No script stacks this many.
_MAX_MARKS = 32
_PILE = re.compile(rf"(?:[^\w\s\x00-\u02ff]|[\uff9e\uff9f]){{{_MAX_MARKS},}}+")
_MAX_GROWTH = 4  # a letter of any alphabet comes apart into at most four; U+FDFA into eighteen
_SLACK = 32
_FACET_CHARS = 1_024  # no stored value is longer
SHORT_START = 2
_LEXEME_CHARS = 64
_FEW_LETTERS = "\u0530"  # below it are Latin, Greek and Cyrillic
LONG_GRAMS_SINCE = 6  # the `RULES_REVISION` that brought them
ANY_LONG_GRAM = "g:any"  # stands for those of an app that has too many


def fold(text: str) -> str:
    """Return text without case, accents, or full-width and other compatibility forms, in linear time and size."""
    if text.isascii():
        return text.lower()
    unpiled = _PILE.sub(lambda pile: pile[0][:_MAX_MARKS], text)
    bounded = unicodedata.normalize("NFKD", unpiled)[: _MAX_GROWTH * len(text) + _SLACK]
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKC", bounded).casefold())
    return unicodedata.normalize("NFC", _ACCENT.sub("", decomposed))


def tokens(folded: str) -> list[str]:
    """Cut text into runs of letters, of digits or of an unspaced script, and single symbols. Separators only divide."""
    return _TOKEN.findall(folded)


def phrase(parts: Iterable[str]) -> str:
    """Join tokens with a space on both sides of each, so that a substring can be made to match whole ones."""
    return f" {' '.join(parts)} "


def facet(kind: str, value: str) -> int:
    """Return the number by which the index knows one value of a filter."""
    value = value[:_FACET_CHARS]
    ignores_only_case = kind == "creator"  # as the protocol says
    plain = unicodedata.normalize("NFC", value.casefold()) if ignores_only_case else fold(value)
    digest = hashlib.blake2b(f"{kind}:{plain.strip()}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def tag_facets(tag: str) -> list[int]:
    """Return a tag's facets, as written and as words, so that `text-to-image` is the tag `Text to Image`.

    An app that waits to be derived again has only the first.
    """
    return [facet("tag", tag), facet("tag", " ".join(tokens(fold(tag[:_FACET_CHARS]))))]


def size_facets(size: int, and_below: bool = False) -> list[int]:
    """Return a size's facet. They go by powers of two from 128 MB, so that the index can narrow down a limit."""
    top = (size >> 27).bit_length()
    bottom = 0 if and_below else top
    return [facet("size", str(step)) for step in range(bottom, top + 1)]


def facet_lexeme(value: int) -> str:
    return f"f:{value:x}"


def grams(token: str, size: int) -> Iterator[str]:
    return (token[start : start + size] for start in range(len(token) - size + 1))


@lru_cache(maxsize=20_000)
def _word_grams(token: str) -> frozenset[str]:
    return frozenset([*grams(token, 1), *grams(token, 2), *grams(token, 3)])


def all_grams(token: str) -> frozenset[str]:
    if len(token) > 12:  # only short tokens recur, and only they are cheap to keep
        return _word_grams.__wrapped__(token)
    return _word_grams(token)


def long_grams(parts: Iterable[str]) -> Iterator[str]:
    """Yield the grams of four letters. In a small alphabet three tell too little: "ithe" would fetch "with the"."""
    for token in parts:
        for gram in grams(token, 4):
            if max(gram) < _FEW_LETTERS:
                yield gram


def junctions(parts: list[str]) -> Iterator[str]:
    """Yield what shows that two tokens are neighbours: the characters on both sides of the gap."""
    return (f"{left[-1]} {right[0]}" for left, right in pairwise(parts))


def seams(word: str) -> list[str]:
    """Return a word's junctions, with each gap as it was written."""
    return [word[left.end() - 1 : right.start() + 1][:_LEXEME_CHARS] for left, right in pairwise(_TOKEN.finditer(word))]


def whole_lexemes(parts: Iterable[str]) -> list[str]:
    """Mark the short tokens as whole ones. Their grams would not: those are inside most longer words too."""
    return [f"w:{token}" for token in parts if len(token) <= 3]


def pair_lexemes(parts: list[str]) -> list[str]:
    return [f"p:{left} {right}"[:_LEXEME_CHARS] for left, right in pairwise(parts)]


def start_lexeme(token: str) -> str:
    return f"p:{token}"[:_LEXEME_CHARS]


def initial_lexemes(token: str) -> list[str]:
    """Return the lexemes for a query of one or two characters, which as a prefix would gather half the index."""
    return [f"i:{token[:length]}" for length in range(1, min(len(token), SHORT_START) + 1)]
