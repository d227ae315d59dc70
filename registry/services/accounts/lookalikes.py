"""Tells whether a creator's name could be taken for a verified one, and refuses it if so."""

import unicodedata
from functools import cache, lru_cache

from ...bundle.errors import Conflict
from ...storage import apps, names
from ...storage.database.connections import Connection

_CHECK_MARKS = frozenset("✓✔✅☑√🗸🗹🮱⍻")
_BLANK_LETTERS = frozenset("\u115f\u1160\u3164\uffa0")  # Hangul's fillers count as letters, and show nothing
_DIRECTION_MARK = "\u200e"  # the library has one on each side of a right-to-left character


async def require_free(connection: Connection, name: str, creator_id: str | None, app: apps.AppRow | None) -> None:
    """Refuse a name that could pass for verified, unless the app has it already. A mirrored app has no creator id."""
    if app and app.creator_name == name:
        return
    verified = await names.verified(connection)
    if creator_id is None:  # among a source's own names, its moderators decide
        verified = [other for other in verified if other.creator_id is not None]
    imitated = imitated_by(name, creator_id, verified)
    is_marked = creator_id is not None and has_check_mark(name)
    if imitated is None and not is_marked:
        return
    if creator_id and await names.is_allowed(connection, creator_id, name):
        return
    if imitated:
        raise Conflict(f'this creator name looks like that of the verified creator "{imitated.name}": choose another')
    raise Conflict("a check mark would make this creator name look verified: leave it out")


def imitated_by(name: str, creator_id: str | None, verified: list[names.VerifiedName]) -> names.VerifiedName | None:
    """Return the verified name of somebody else that this one looks like."""
    if not verified:
        return None
    shapes = skeletons(name)
    alike = [other for other in verified if shapes & skeletons(other.name)]
    is_their_own = creator_id is not None and any(other.creator_id == creator_id for other in alike)
    if is_their_own or not alike:
        return None
    return alike[0]


def has_check_mark(name: str) -> bool:
    return not _CHECK_MARKS.isdisjoint(name)


@lru_cache(maxsize=8_192)
def skeletons(name: str) -> frozenset[str]:
    """Return the ways to read a name. Two names look alike if they share one.

    There are several, since a capital may resemble another letter than its small form does, and a sign such as `|`
    may stand for a letter or for a gap.
    """
    readings = set()
    for spelling in (name, _letters(name)):
        readings.add(_skeleton(spelling))
        readings.add(_skeleton(spelling.casefold()))
    return frozenset(readings - {""})


def _skeleton(text: str) -> str:
    small = _as_prototypes(_as_prototypes(text).casefold()).casefold()
    # A capital I looks like l, and case does not count.
    return _letters(small).replace("i", "l")


def _as_prototypes(text: str) -> str:
    """Replace each character by the one that stands for all that look like it."""
    prototypes = _prototypes()
    replaced = unicodedata.normalize("NFD", text).translate(prototypes)
    return unicodedata.normalize("NFKD", replaced).translate(prototypes)


def _letters(text: str) -> str:
    """Return the text without spaces, punctuation, symbols, accents and what is invisible."""
    return "".join(character for character in text if _is_letter(character))


def _is_letter(character: str) -> bool:
    category = unicodedata.category(character)
    if category in ("Mn", "Mc"):  # many scripts write their vowels as marks
        return "VOWEL SIGN" in unicodedata.name(character, "")
    return category[0] in "LN" and category != "Lm" and character not in _BLANK_LETTERS


@cache
def _prototypes() -> dict[int, str]:
    """Return Unicode's confusables for `str.translate`. In the library's lists, a prototype has the most neighbours."""
    from confusable_homoglyphs.confusables import confusables_data  # slow to load, and needless until one is verified

    prototypes = {}
    for listed, neighbours in confusables_data.items():
        character = listed.strip(_DIRECTION_MARK)
        if len(character) != 1:
            continue
        group = sorted([listed, *(neighbour["c"] for neighbour in neighbours)])
        prototype = max(group, key=lambda member: len(confusables_data.get(member, ())))
        prototypes[ord(character)] = prototype.strip(_DIRECTION_MARK)
    return prototypes
