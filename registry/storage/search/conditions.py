"""A query as two conditions: one that the index answers with candidates, and the exact one on their rows."""

import re
from dataclasses import dataclass, field
from typing import Any

from . import text

MAX_WORDS = 8
_MAX_TERMS = 24
_MAX_GRAMS = 8
_MAX_WORD_CHARS = 4_000  # no field is longer
_SCRIPT_RUN = re.compile(rf"[{text.UNSPACED}]+|[^{text.UNSPACED}]+")


@dataclass
class Match:
    lexemes: list[str] = field(default_factory=list)  # tsquery operands, all required
    checks: list[str] = field(default_factory=list)  # SQL on the search row `s`, all required
    params: dict[str, Any] = field(default_factory=dict)

    def bind(self, value: Any) -> str:
        name = f"p{len(self.params)}"
        self.params[name] = value
        return f":{name}"


def terms(query: str) -> list[str]:
    """The pieces that must each match. Words are split where Chinese or Japanese meets another script."""
    found = []
    for word in query.split()[:MAX_WORDS]:
        for folded in text.fold(word[:_MAX_WORD_CHARS]).split():
            runs = _SCRIPT_RUN.findall(folded)
            found += runs if len(runs) == 1 else [run for run in runs if any(map(str.isalnum, run))]
    return list(dict.fromkeys(found))[:_MAX_TERMS]


def anywhere(query_terms: list[str], facets: list[list[int]]) -> Match:
    """Apps with every term, and with one facet of every group."""
    match = _with_facets(facets)
    # First the terms that the index is least sure of: one that fails spares the other checks.
    for term in sorted(query_terms, key=lambda term: (len(text.tokens(term)), len(term)), reverse=True):
        tokens = text.tokens(term)
        lexemes, check = _prose_lexemes(term, ""), _prose_check(match, "prose", term)
        if tokens:
            lexemes = f"({lexemes} | {_part_lexemes(tokens)})"
            check += f" OR strpos(s.parts, {match.bind(text.phrase(tokens)[:-1])}) > 0"
        match.lexemes.append(lexemes)
        match.checks.append(f"({check})")
    return match


def relevance_tiers(query: str, query_terms: list[str], facets: list[list[int]]) -> list[Match]:
    """The matches in three groups that do not overlap: the exact name, other names, the rest."""
    exact_name = text.facet("name", " ".join(text.tokens(text.fold(query))))
    exact = anywhere(query_terms, [*facets, [exact_name]])
    named, rest = _with_facets(facets), anywhere(query_terms, facets)
    named.lexemes += [_prose_lexemes(term, "n:") for term in query_terms]
    for match, prefix in ((named, ""), (rest, "NOT ")):
        in_name = " AND ".join(f"({_prose_check(match, 'name', term)})" for term in query_terms)
        match.checks += [f"{prefix}({in_name})", f"NOT s.facets && {match.bind([exact_name])}"]
    return [exact, named, rest]


def _with_facets(groups: list[list[int]]) -> Match:
    match = Match()
    for group in groups:
        match.lexemes.append(f"({' | '.join(_quote(text.facet_lexeme(value)) for value in group)})")
        match.checks.append(f"s.facets && {match.bind(group)}")
    return match


def _prose_check(match: Match, column: str, term: str) -> str:
    """The term as written; or its tokens, whole and in order, however they are separated."""
    tokens = text.tokens(term)
    needles = [term, text.phrase(tokens)] if len(tokens) > 1 else [term]
    return " OR ".join(f"strpos(s.{column}, {match.bind(needle)}) > 0" for needle in needles)


def _prose_lexemes(term: str, prefix: str) -> str:
    tokens = text.tokens(term)
    longest = [gram for token in tokens for gram in text.grams(token, min(3, len(token)))]
    grams = list(dict.fromkeys([*longest, *text.junctions(tokens)] or term))
    # Neighbouring grams say much the same, and each costs a walk of its posting list.
    spread = grams[:: -(-len(grams) // _MAX_GRAMS)]
    required = _all_of([*spread, grams[-1]], prefix)
    if len(tokens) > 1 and (wholes := text.whole_lexemes(tokens)):  # or "e-t" would fetch every "the tree"
        required += f" & ({_all_of(text.seams(term)[:2], prefix)} | {_all_of(wholes[:2], prefix)})"
    return required


def _part_lexemes(tokens: list[str]) -> str:
    if len(tokens) == 1 and len(tokens[0]) <= text.SHORT_START:
        return _quote(text.initial_lexemes(tokens[0])[-1])
    pairs = text.pair_lexemes(tokens) or [text.start_lexeme(tokens[0])]
    return " & ".join(map(_quote, pairs[-_MAX_GRAMS:])) + ":*"


def _all_of(lexemes: list[str], prefix: str) -> str:
    return " & ".join(_quote(prefix + lexeme) for lexeme in dict.fromkeys(lexemes))


def _quote(lexeme: str) -> str:
    return "'" + lexeme.replace("\\", "\\\\").replace("'", "''") + "'"
