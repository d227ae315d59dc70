"""A query is cut into terms, each of which must match."""

import re
from dataclasses import dataclass

from . import text

MAX_WORDS = 8
_MAX_TERMS = 24
_MAX_WORD_CHARS = 4_000  # no field is longer
_SCRIPT_RUN = re.compile(rf"[{text.UNSPACED}]+|[^{text.UNSPACED}]+")

# An app's tier is how well it matches. Only relevance tells the first three apart; other orders use the first.
EXACT_NAME, IN_NAME, ANYWHERE, NOT_EVERY_TERM = range(4)


@dataclass(frozen=True)
class Filters:
    facets: tuple[list[int], ...] = ()  # an app must have one of every group
    max_bytes: int | None = None

    @property
    def is_empty(self) -> bool:
        return not self.facets and self.max_bytes is None


def terms(query: str) -> list[str]:
    """Return the pieces that must each match. Words are split where Chinese or Japanese meets another script."""
    pieces = []
    for word in query.split()[:MAX_WORDS]:
        for folded in text.fold(word[:_MAX_WORD_CHARS]).split():
            runs = _SCRIPT_RUN.findall(folded)
            if len(runs) > 1:
                runs = [run for run in runs if any(map(str.isalnum, run))]
            pieces += runs
    return list(dict.fromkeys(pieces))[:_MAX_TERMS]


def exact_name(query: str) -> int:
    """Return the facet of the apps whose name is this query."""
    return text.facet("name", " ".join(text.tokens(text.fold(query))))


def as_phrase(term: str) -> str | None:
    """Return how prose has a term of several tokens that were separated in another way."""
    tokens = text.tokens(term)
    return text.phrase(tokens) if len(tokens) > 1 else None


def as_part(term: str) -> str | None:
    """Return how the name of a model, pack or class has a term: from the start of a token."""
    tokens = text.tokens(term)
    return text.phrase(tokens)[:-1] if tokens else None
