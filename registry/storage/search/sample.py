"""From the lexemes of a sample of apps, a search judges how common its words are. They decide no match."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..database.connections import Direct, rows, scalar

_APPS = 1_024
_MAX_BYTES = 8 * 2**20
_MAX_LEXEMES = 30_000
_STRIDE = 2_654_435_761  # a prime, so that its multiples name no app twice
_EVERY_APP = ""


@dataclass(frozen=True)
class LexemeSample:
    taken_at: int = 0
    apps: int = 0  # in the whole catalogue
    size: int = 1
    holders: dict[str, int] = field(default_factory=dict)  # a bit for each app, of lexemes that several have
    in_order: list[str] = field(default_factory=list)


class _Lexeme(NamedTuple):
    lexeme: str
    bits: bytes


async def count_apps(snapshot: Direct) -> int:
    """Count the apps, listed or not."""
    return await scalar(snapshot, "SELECT max(app) FROM ranks") or 0


async def take(snapshot: Direct, now: int) -> LexemeSample:
    apps = await count_apps(snapshot)
    lexemes = await rows(
        snapshot,
        _Lexeme,
        f"""SELECT lexeme, substr(varbit_send(bit_or(bit)), 5) AS bits FROM (
                SELECT CAST(B'1' AS bit({_APPS})) >> n AS bit, terms,
                       sum(pg_column_size(terms)) OVER (ROWS UNBOUNDED PRECEDING) AS bytes
                FROM generate_series(0, least({_APPS}, :apps) - 1) AS n,
                     LATERAL (SELECT terms FROM search WHERE app = n * {_STRIDE} % :apps + 1 OFFSET 0) one
            ) chosen, unnest(array_append(tsvector_to_array(terms), :every)) AS lexeme WHERE bytes <= {_MAX_BYTES}
            GROUP BY lexeme HAVING count(*) > 1 ORDER BY count(*) DESC, lexeme LIMIT {_MAX_LEXEMES}""",
        apps=apps,
        every=_EVERY_APP,
    )
    holders = {lexeme: int.from_bytes(bits) for lexeme, bits in lexemes}
    size = holders.pop(_EVERY_APP, 1).bit_count()
    return LexemeSample(now, apps, size, holders, sorted(holders))
