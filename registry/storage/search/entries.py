"""An app's row in the search table.

Prose (name, description, creator, tags) matches anywhere. Parts (models, classes, packs) match only from
the start of a token, or "cat" would find every app with a StringConcatenate node.
"""

import re
from dataclasses import dataclass

from ...bundle.needs.items import Needs, file_name
from ...bundle.needs.model_files import MODEL_SUFFIX
from ..database.connections import Connection, column, execute
from . import text

_MAX_PARTS_CHARS = 20_000  # keeps the row within a tsvector's 1 MB
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Entry:
    facets: list[int]
    name: str
    prose: str
    parts: str
    terms: list[str]


def make_entry(
    *, name: str, description: str, creator: str, handle: str, tags: list[str], outputs: list[str], needs: Needs
) -> Entry:
    models = [file_name(model.path) for model in needs.models]
    packs = [pack.name for pack in needs.node_packs]
    values = {
        "name": [" ".join(text.tokens(text.fold(name)))],
        "creator": [creator],
        "handle": [handle],
        "tag": tags,
        "output": outputs,
        "model": [*models, *(MODEL_SUFFIX.sub("", model) for model in models)],
        "pack": [*packs, *map(file_name, packs)],
        "class": needs.node_classes,
    }
    facets = sorted({text.facet(kind, value) for kind, all_values in values.items() for value in all_values})
    name_text, name_terms = _prose([name])
    prose, terms = _prose([name, description, creator, *tags])
    parts, part_terms = _parts([*models, *packs, *needs.node_classes, *(_HUMP.sub(" ", m) for m in models)])
    terms |= {*part_terms, *map(text.facet_lexeme, facets), *("n:" + term for term in name_terms)}
    return Entry(facets, name_text, prose, parts, list(terms))


def _prose(fields: list[str]) -> tuple[str, set[str]]:
    """Each field as a phrase of tokens, then, as they were written, the words that are more than one token."""
    lines, compounds, terms = [], {}, set[str]()
    for folded in map(text.fold, fields):
        tokens = text.tokens(folded)
        distinct = set(tokens)
        lines.append(text.phrase(tokens))
        compounds.update(dict.fromkeys(word for word in folded.split() if word not in distinct))
        terms.update(*map(text.all_grams, distinct), text.junctions(tokens), text.whole_lexemes(distinct))
        terms.update(separator for separator in text.SEPARATORS if separator in folded)
    terms.update(*map(text.seams, compounds))
    return "\n".join([*lines, *compounds]), terms


def _parts(names: list[str]) -> tuple[str, set[str]]:
    lines, terms, size = [], set[str](), 0
    for folded in dict.fromkeys(map(text.fold, names)):
        if (size := size + len(folded) + 1) > _MAX_PARTS_CHARS:
            break
        tokens = text.tokens(folded)
        lines.append(text.phrase(tokens))
        terms.update(text.pair_lexemes([*tokens, ""]), *map(text.initial_lexemes, tokens))
    return "\n".join(lines), terms


async def store(transaction: Connection, app: int, entry: Entry) -> None:
    await execute(
        transaction,
        """INSERT INTO search AS s (app, facets, name, prose, parts, terms)
           VALUES (:app, :facets, :name, :prose, :parts, array_to_tsvector(CAST(:terms AS text[])))
           ON CONFLICT (app) DO UPDATE SET (facets, name, prose, parts, terms) =
               (excluded.facets, excluded.name, excluded.prose, excluded.parts, excluded.terms)
           WHERE (s.facets, s.prose, s.parts) <> (excluded.facets, excluded.prose, excluded.parts)""",
        app=app,
        **vars(entry),
    )


async def apps_with_facet(connection: Connection, facet: int, limit: int) -> list[int]:
    """In any state, listed or not."""
    sql = """WITH found AS MATERIALIZED (SELECT app FROM search WHERE terms @@ CAST(CAST(:term AS text) AS tsquery))
             SELECT app FROM found ORDER BY app DESC LIMIT :limit"""
    return await column(connection, sql, term=f"'{text.facet_lexeme(facet)}'", limit=limit)
