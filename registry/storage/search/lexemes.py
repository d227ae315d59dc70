"""A Need says what every match has in the index. Any part of an `All` may be left out: that only adds candidates."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(slots=True)
class Start:
    """A Start is any lexeme that starts so. The index gathers every app that has one before it looks at the rest."""

    text: str


@dataclass(slots=True)
class All:
    parts: list[Need]


@dataclass(slots=True)
class OneOf:
    parts: list[Need]


Need = str | Start | All | OneOf


def all_of(lexemes: Iterable[str], prefix: str = "") -> All:
    return All([prefix + lexeme for lexeme in dict.fromkeys(lexemes)])


def quote(lexeme: str) -> str:
    return "'" + lexeme.replace("\\", "\\\\").replace("'", "''") + "'"
