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
from ..database.connections import Connection, column, execute
from . import text, vocabulary

_MAX_PARTS_CHARS = 20_000
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Folded:
    """Folded is a version's text, folded and cut up. It is stored, so that indexing its app again only copies."""

    facets: list[int]
    lines: list[str]  # each field of prose as a phrase of tokens
    compounds: list[str]  # the words that are more than one token, as they were written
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
    name_lines, name_compounds = _prose([name])
    lines, compounds = _prose([name, description])
    spaced_models = [_HUMP.sub(" ", model) for model in models]
    parts = _parts([*models, *packs, *needs.node_classes, *spaced_models])
    words = vocabulary.words_in([*name_lines, parts, *lines])
    return Folded(facets, lines, compounds, words, "\n".join([*name_lines, *name_compounds]), parts)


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
    if reach == []:  # and not None, which is unknown
        facets.append(text.facet("reach", "0"))
    if featured:
        facets.append(text.facet("featured", "1"))
    lines, compounds = _prose([creator, *tags])
    return SearchEntry(
        facets=sorted({*version.facets, *facets}),
        name=version.name,
        prose="\n".join([*version.lines, *lines, *dict.fromkeys([*version.compounds, *compounds])]),
        parts=version.parts,
        words=vocabulary.words_in([*version.words, *lines]),
        download_size=download_size,
    )


def _facets(values_by_kind: dict[str, list[str]]) -> list[int]:
    facets: set[int] = set()
    for kind, values in values_by_kind.items():
        facets.update(text.facet(kind, value) for value in values)
    return sorted(facets)


def _prose(fields: list[str]) -> tuple[list[str], list[str]]:
    """Return the lines and the compounds of these fields."""
    lines = []
    compounds = {}
    for folded in map(text.fold, fields):
        tokens = text.tokens(folded)
        distinct = set(tokens)
        lines.append(text.phrase(tokens))
        compounds.update(dict.fromkeys(word for word in folded.split() if word not in distinct))
    return lines, list(compounds)


def _parts(names: list[str]) -> str:
    """Return the text of an app's models, packs and classes, with a line for each."""
    lines: dict[str, str] = {}
    size = 0
    for folded in map(text.fold, names):
        if folded in lines:
            continue
        size += len(folded) + 1
        if size > _MAX_PARTS_CHARS:
            break
        lines[folded] = text.phrase(text.tokens(folded))
    return "\n".join(lines.values())


async def store(transaction: Connection, app: int, entry: SearchEntry, wish_terms: list[int]) -> None:
    """Write an app's row. Processes notice it by the app's row in `ranks`, which the transaction must also write."""
    fresh = """(excluded.facets, excluded.name, excluded.prose, excluded.parts,
                excluded.download_size, excluded.wish_terms)"""
    changed = await execute(
        transaction,
        f"""INSERT INTO search AS s (app, facets, name, prose, parts, download_size, wish_terms)
            VALUES (:app, :facets, :name, :prose, :parts, :size, :wish_terms)
            ON CONFLICT (app) DO UPDATE SET (facets, name, prose, parts, download_size, wish_terms) = {fresh}
            WHERE (s.facets, s.name, s.prose, s.parts, s.download_size, s.wish_terms) IS DISTINCT FROM {fresh}""",
        app=app,
        facets=entry.facets,
        name=entry.name,
        prose=entry.prose,
        parts=entry.parts,
        size=entry.download_size,
        wish_terms=wish_terms,
    )
    if changed:
        await vocabulary.learn(transaction, entry.words)


async def apps_with_facet(connection: Connection, facet: int, limit: int) -> list[int]:
    """Return the newest apps that have a facet, listed or not."""
    sql = """WITH found AS MATERIALIZED (SELECT app FROM search WHERE facets @> ARRAY[CAST(:facet AS bigint)])
             SELECT app FROM found ORDER BY app DESC LIMIT :limit"""
    return await column(connection, sql, facet=facet, limit=limit)
