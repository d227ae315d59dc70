"""This module builds and stores an app's row in the search table.

Prose (name, description, creator, tags) matches anywhere. Parts (models, classes, packs) match only from
the start of a token, or "cat" would find every app with a StringConcatenate node.
"""

import re
from dataclasses import dataclass
from typing import Self

import msgspec

from ...bundle.dependencies.model_files import MODEL_SUFFIX
from ...bundle.dependencies.requirements import Needs, file_name
from ..database.connections import Connection, Direct, column, execute, scalar
from . import text, vocabulary

# These keep the row within a tsvector's 1 MB.
_MAX_PARTS_CHARS = 20_000
_MAX_LONG_GRAMS = 10_000
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Folded:
    """Folded is a version's text, folded and cut up. It is stored, so that indexing its app again only copies."""

    facets: list[int]
    lines: list[str]  # each field of prose as a phrase of tokens
    compounds: list[str]  # the words that are more than one token, as they were written
    terms: list[str]
    words: list[str]
    name: str = ""
    parts: str = ""

    def as_text(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def from_text(cls, stored: str) -> Self:
        return msgspec.json.decode(stored, type=cls)


@dataclass(frozen=True)
class SearchEntry:
    facets: list[int]
    name: str
    prose: str
    parts: str
    terms: list[str]
    words: list[str]  # for the vocabulary
    download_size: int | None


def fold_version(name: str, description: str, outputs: list[str], needs: Needs) -> Folded:
    models = [file_name(model.path) for model in needs.models]
    packs = [pack.name for pack in needs.node_packs]
    facets = _facets(
        {
            "name": [" ".join(text.tokens(text.fold(name)))],
            "output": outputs,
            "credits": [str(int(needs.credits))],
            "model": [*models, *(MODEL_SUFFIX.sub("", model) for model in models)],
        }
    )
    facets = sorted([*facets, *node_facets(needs)])
    name_lines, name_compounds, name_terms = _prose([name])
    lines, compounds, terms = _prose([name, description])
    spaced_models = [_HUMP.sub(" ", model) for model in models]
    parts, part_terms = _parts([*models, *packs, *needs.node_classes, *spaced_models])
    terms.update(part_terms)
    terms.update(map(text.facet_lexeme, facets))
    terms.update("n:" + term for term in name_terms)
    terms.update(_long_grams(lines))
    words = vocabulary.words_in([*name_lines, parts, *lines])
    return Folded(facets, lines, compounds, sorted(terms), words, "\n".join([*name_lines, *name_compounds]), parts)


def node_facets(needs: Needs) -> list[int]:
    """Return the facets of a version's packs and classes."""
    packs = [pack.name for pack in needs.node_packs]
    return _facets({"pack": [*packs, *map(file_name, packs)], "class": needs.node_classes})


def with_labels(
    version: Folded,
    creator: str,
    handle: str,
    tags: list[str],
    tasks: list[str],
    download_size: int | None,
    reach: list[str] | None = None,
    featured: bool = False,
) -> SearchEntry:
    """Add what belongs to the app and not to a version, which is under a thousand characters."""
    facets = _facets({"creator": [creator], "handle": [handle], "task": tasks})
    for tag in tags:
        facets += text.tag_facets(tag)
    if download_size is not None:
        facets += text.size_facets(download_size)
    if reach == []:  # and not None, which is unknown
        facets.append(text.facet("reach", "0"))
    if featured:
        facets.append(text.facet("featured", "1"))
    lines, compounds, terms = _prose([creator, *tags])
    return SearchEntry(
        facets=sorted({*version.facets, *facets}),
        name=version.name,
        prose="\n".join([*version.lines, *lines, *dict.fromkeys([*version.compounds, *compounds])]),
        parts=version.parts,
        terms=[*version.terms, *terms, *_long_grams(lines), *map(text.facet_lexeme, facets)],
        words=vocabulary.words_in([*version.words, *lines]),
        download_size=download_size,
    )


def _facets(values_by_kind: dict[str, list[str]]) -> list[int]:
    facets: set[int] = set()
    for kind, values in values_by_kind.items():
        facets.update(text.facet(kind, value) for value in values)
    return sorted(facets)


def _prose(fields: list[str]) -> tuple[list[str], list[str], set[str]]:
    """Return the lines, compounds and terms of these fields."""
    lines = []
    compounds = {}
    terms: set[str] = set()
    for folded in map(text.fold, fields):
        tokens = text.tokens(folded)
        distinct = set(tokens)
        lines.append(text.phrase(tokens))
        compounds.update(dict.fromkeys(word for word in folded.split() if word not in distinct))
        terms.update(*map(text.all_grams, distinct), text.junctions(tokens), text.whole_lexemes(distinct))
        terms.update(separator for separator in text.SEPARATORS if separator in folded)
    terms.update(*map(text.seams, compounds))
    return lines, list(compounds), terms


def _long_grams(lines: list[str]) -> set[str]:
    tokens = set(" ".join(lines).split())
    grams = set(text.long_grams(tokens))
    if len(grams) > _MAX_LONG_GRAMS:
        return {text.ANY_LONG_GRAM}
    return grams


def _parts(names: list[str]) -> tuple[str, set[str]]:
    """Return the text and the terms of an app's models, packs and classes."""
    lines: dict[str, str] = {}
    terms: set[str] = set()
    size = 0
    for folded in map(text.fold, names):
        if folded in lines:
            continue
        size += len(folded) + 1
        if size > _MAX_PARTS_CHARS:
            break
        tokens = text.tokens(folded)
        lines[folded] = text.phrase(tokens)
        terms.update(text.pair_lexemes([*tokens, ""]), *map(text.initial_lexemes, tokens))
    return "\n".join(lines.values()), terms


async def store(transaction: Connection, app: int, entry: SearchEntry) -> None:
    changed = await execute(
        transaction,
        """INSERT INTO search AS s (app, facets, name, prose, parts, terms, download_size)
           VALUES (:app, :facets, :name, :prose, :parts, array_to_tsvector(CAST(:terms AS text[])), :size)
           ON CONFLICT (app) DO UPDATE SET (facets, name, prose, parts, terms, download_size) =
               (excluded.facets, excluded.name, excluded.prose, excluded.parts, excluded.terms, excluded.download_size)
           WHERE (s.facets, s.prose, s.parts, s.download_size, s.terms) IS DISTINCT FROM
                 (excluded.facets, excluded.prose, excluded.parts, excluded.download_size, excluded.terms)""",
        app=app,
        facets=entry.facets,
        name=entry.name,
        prose=entry.prose,
        parts=entry.parts,
        terms=entry.terms,
        size=entry.download_size,
    )
    if changed:
        await vocabulary.learn(transaction, entry.words)


async def all_have_long_grams(snapshot: Direct) -> bool:
    """Say whether every app has its long grams. After an upgrade, they wait to be derived again."""
    oldest = await scalar(snapshot, "SELECT min(rules_revision) FROM versions WHERE detail IS NOT NULL")
    return oldest is None or oldest >= text.LONG_GRAMS_SINCE


async def apps_with_facet(connection: Connection, facet: int, limit: int) -> list[int]:
    """Return the newest apps that have a facet, listed or not."""
    sql = """WITH found AS MATERIALIZED (SELECT app FROM search WHERE terms @@ CAST(CAST(:term AS text) AS tsquery))
             SELECT app FROM found ORDER BY app DESC LIMIT :limit"""
    return await column(connection, sql, term=f"'{text.facet_lexeme(facet)}'", limit=limit)
