"""This module normalises and cuts up text for search. Postgres does none of it, so no locale matters.

A change to these rules changes what is stored, and needs a higher `RULES_REVISION`.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator

# Scripts written without spaces between words: Han, kana and Hangul.
UNSPACED = "\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_SEPARATORS = "_./-"

_TOKEN = re.compile(rf"[{UNSPACED}]+|[^\W\d_{UNSPACED}]+|\d+|[^\s{_SEPARATORS}]")
_ACCENT = re.compile("[\u0300-\u036f]")
# Unicode sorts a run of combining marks in quadratic time. No script stacks this many.
_MAX_MARKS = 32
_PILE = re.compile(rf"(?:[^\w\s\x00-\u02ff]|[\uff9e\uff9f]){{{_MAX_MARKS},}}+")
_MAX_GROWTH = 4  # a letter of any alphabet comes apart into at most four; U+FDFA into eighteen
_SLACK = 32
_FACET_CHARS = 1_024  # no stored value is longer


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


def grams(token: str, size: int) -> Iterator[str]:
    return (token[start : start + size] for start in range(len(token) - size + 1))
