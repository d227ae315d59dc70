"""A query becomes two conditions: one that the index answers with candidates, and the exact one on their rows."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import Any

from . import text
from .lexemes import All, Need, OneOf, Start, all_of

MAX_WORDS = 8
_MAX_TERMS = 24
_MAX_GRAMS = 48
_MAX_PAIRS = 8
_MAX_WORD_CHARS = 4_000  # no field is longer
_SCRIPT_RUN = re.compile(rf"[{text.UNSPACED}]+|[^{text.UNSPACED}]+")


@dataclass(frozen=True)
class Filters:
    facets: tuple[list[int], ...] = ()  # an app must have one of every group
    max_bytes: int | None = None

    @property
    def is_empty(self) -> bool:
        return not self.facets and self.max_bytes is None


@dataclass
class Match:
    """A Match says what to ask the index for, and how to check the candidates that it gives."""

    needs: list[Need] = field(default_factory=list)  # in the index, all required
    finer: list[Need] = field(default_factory=list)  # likewise, once every app has its long grams
    checks: list[str] = field(default_factory=list)  # SQL on the search row `s`, all required
    params: dict[str, Any] = field(default_factory=dict)
    tier: str = "0"  # SQL on `s`: a lower one comes first

    def bind(self, value: Any) -> str:
        """Add a parameter, and return its placeholder for SQL."""
        name = f"p{len(self.params)}"
        self.params[name] = value
        return f":{name}"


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


def anywhere(query_terms: list[str], filters: Filters) -> Match:
    """Match the apps that have every term."""
    return _with_terms(_filtered(filters), query_terms)


def passing(filters: Filters, except_terms: list[str]) -> Match:
    """Match the apps that pass the filters and do not have all of these terms. Only its checks can be used."""
    match = _filtered(filters)
    if except_terms:
        shown = _with_terms(Match(params=match.params), except_terms)
        match.checks.append(f"NOT ({' AND '.join(shown.checks)})")
    return match


def _with_terms(match: Match, query_terms: list[str]) -> Match:
    # First the terms that the index is least sure of: one that fails spares the other checks.
    for term in sorted(query_terms, key=lambda term: (len(text.tokens(term)), len(term)), reverse=True):
        tokens = text.tokens(term)
        need = _prose_need(term, "", len(query_terms))
        check = _prose_check(match, "prose", term)
        if tokens:
            in_parts = _parts_need(tokens)
            need = OneOf([need, in_parts])
            match.finer += [OneOf([long, in_parts]) for long in _long_grams(tokens, len(query_terms))]
            check += f" OR strpos(s.parts, {match.bind(text.phrase(tokens)[:-1])}) > 0"
        match.needs.append(need)
        match.checks.append(f"({check})")
    return match


def by_relevance(query: str, query_terms: list[str], filters: Filters) -> Match:
    """Match the apps that have every term, each with its place among the `relevance_tiers`."""
    match = anywhere(query_terms, filters)
    exact = f"s.facets && {match.bind([_exact_name(query)])}"
    in_name = _name_check(match, query_terms)
    return replace(match, tier=f"CASE WHEN {exact} THEN 0 WHEN {in_name} THEN 1 ELSE 2 END")


def relevance_tiers(query: str, query_terms: list[str], filters: Filters) -> list[Match]:
    """Split the matches into three groups that do not overlap: the exact name, other names, and the rest."""
    exact_name = _exact_name(query)
    exact = anywhere(query_terms, replace(filters, facets=(*filters.facets, [exact_name])))
    exact.needs = [text.facet_lexeme(exact_name)]  # the others would narrow nothing
    exact.finer = []

    named = _filtered(filters)
    for term in query_terms:
        named.needs.append(_prose_need(term, "n:", len(query_terms)))
        named.finer += _long_grams(text.tokens(term), len(query_terms))
    named.checks.append(f"({_name_check(named, query_terms)})")
    named.checks.append(f"NOT s.facets && {named.bind([exact_name])}")

    rest = anywhere(query_terms, filters)
    rest.checks.append(f"NOT ({_name_check(rest, query_terms)})")
    rest.checks.append(f"NOT s.facets && {rest.bind([exact_name])}")
    return [exact, named, rest]


def _exact_name(query: str) -> int:
    return text.facet("name", " ".join(text.tokens(text.fold(query))))


def _name_check(match: Match, query_terms: list[str]) -> str:
    return " AND ".join(f"({_prose_check(match, 'name', term)})" for term in query_terms)


def _filtered(filters: Filters) -> Match:
    match = Match()
    groups = list(filters.facets)
    if filters.max_bytes is not None:
        groups.append(text.size_facets(filters.max_bytes, and_below=True))
        match.checks.append(f"s.download_size <= {match.bind(filters.max_bytes)}")
    for group in groups:
        match.needs.append(OneOf([text.facet_lexeme(value) for value in group]))
        match.checks.append(f"s.facets && {match.bind(group)}")
    return match


def _prose_check(match: Match, column: str, term: str) -> str:
    """Return SQL that finds the term as written; or its tokens, whole and in order, however separated."""
    tokens = text.tokens(term)
    needles = [term]
    if len(tokens) > 1:
        needles.append(text.phrase(tokens))
    return " OR ".join(f"strpos(s.{column}, {match.bind(needle)}) > 0" for needle in needles)


def _prose_need(term: str, prefix: str, term_count: int) -> Need:
    tokens = text.tokens(term)
    grams: list[str] = []
    for token in tokens:
        grams.extend(text.grams(token, min(3, len(token))))
    grams.extend(text.junctions(tokens))
    if not grams:  # the term is all separators
        grams = list(term)
    need = all_of(_spread(list(dict.fromkeys(grams)), term_count), prefix)
    wholes = text.whole_lexemes(tokens)
    if len(tokens) > 1 and wholes:  # or "e-t" would fetch every "the tree"
        need.parts.append(OneOf([all_of(text.seams(term)[:2], prefix), all_of(wholes[:2], prefix)]))
    return need


def _long_grams(tokens: list[str], term_count: int) -> list[Need]:
    grams = list(text.long_grams(tokens))
    if not grams:
        return []
    return [OneOf([all_of(_spread(grams, term_count)), text.ANY_LONG_GRAM])]


def _spread(grams: list[str], term_count: int) -> list[str]:
    """Return one term's share of the grams that a query may ask for, spread over the term's length."""
    allowed = max(_MAX_GRAMS // term_count, 2)
    step = math.ceil(len(grams) / allowed)
    return [*grams[::step], grams[-1]]


def _parts_need(tokens: list[str]) -> Need:
    if len(tokens) == 1:
        initial = text.initial_lexemes(tokens[0])[-1]
        if len(tokens[0]) <= text.SHORT_START:
            return initial
        return All([initial, Start(text.start_lexeme(tokens[0]))])
    *whole, last = text.pair_lexemes(tokens)[-_MAX_PAIRS:]
    return All([*whole, Start(last)])
