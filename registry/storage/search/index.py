"""The index is each process's own, in memory. It has what apps are found and sorted by, and none of their cards.

Its bitmaps hold slots. An app gets a new slot whenever its text changes, so nothing is ever taken out of the postings.
"""

from array import array
from collections.abc import Callable, Iterator
from typing import NamedTuple, get_args

from pyroaring import AbstractBitMap, BitMap

from ..cards import START, Order, Position
from . import bit_slices, queries
from .bit_slices import BitSlices
from .postings import Postings
from .queries import Filters
from .text_index import ProseIndex, WordIndex

_NO_SLOT = -1
_UNUSED_SLOTS_ALLOWED = 1_000  # besides one for every two apps
_FEW_CANDIDATES = 1_000  # which cost less to check than to narrow down by a term that is in many words
_FEW_WORDS = 200  # that a term may be in, and still be quick to look up


class Standing(NamedTuple):
    app: int
    listed: bool
    nsfw: bool
    created_at: int
    counted_stars: int
    score: int
    popularity: int
    entry_stamp: int | None  # it changes with the app's entry, and is None without one


class Entry(NamedTuple):
    app: int
    stamp: int
    facets: list[int]
    name: str
    prose: str
    parts: str
    wish_terms: list[int]
    download_size: int | None


class SearchIndex:
    def __init__(self) -> None:
        self.facets = Postings()
        self.wish_terms = Postings()
        self._prose = ProseIndex()
        self._names = ProseIndex(whole=self._prose)
        self._parts = WordIndex()  # whose words are whole names
        self._slot_by_app = array("i")
        self._stamps = array("q")
        self._apps = BitSlices()
        self._keys = {order: BitSlices() for order in get_args(Order)}
        self._sizes = BitSlices()
        self._sized = BitMap()
        self._in_use = BitMap()
        self._listed = BitMap()
        self._safe = BitMap()  # listed, and not NSFW

    @property
    def is_wasteful(self) -> bool:
        """Say whether so many slots are no longer in use that a new index would be much smaller."""
        unused = len(self._stamps) - len(self._in_use)
        return unused > _UNUSED_SLOTS_ALLOWED + len(self._in_use) // 2

    def lacks_entry(self, standing: Standing) -> bool:
        slot = self._slot_of(standing.app)
        if slot == _NO_SLOT:
            return standing.entry_stamp is not None
        return self._stamps[slot] != standing.entry_stamp

    def forget(self, app: int) -> None:
        slot = self._slot_of(app)
        if slot == _NO_SLOT:
            return
        self._slot_by_app[app] = _NO_SLOT
        for slots in (self._in_use, self._listed, self._safe):
            slots.discard(slot)

    def add(self, entry: Entry) -> None:
        """Give an app that has no slot a new one. It is not listed until it is placed."""
        slot = len(self._stamps)
        self._slot_by_app.extend([_NO_SLOT] * (entry.app + 1 - len(self._slot_by_app)))
        self._slot_by_app[entry.app] = slot
        self._in_use.add(slot)
        self._stamps.append(entry.stamp)
        self._apps.append(entry.app)
        for keys in self._keys.values():
            keys.append(0)
        self._sizes.append(entry.download_size or 0)
        if entry.download_size is not None:
            self._sized.add(slot)

        self.facets.add(slot, entry.facets)
        self.wish_terms.add(slot, entry.wish_terms)
        self._names.add(slot, entry.name)
        self._prose.add(slot, entry.prose)
        self._parts.add(slot, set(entry.parts.split("\n")))

    def place(self, standing: Standing) -> None:
        slot = self._slot_of(standing.app)
        if slot == _NO_SLOT:
            return
        for order, keys in self._keys.items():
            keys.set(slot, max(getattr(standing, order), 0))
        self._listed.discard(slot)
        self._safe.discard(slot)
        if standing.listed:
            self._listed.add(slot)
        if standing.listed and not standing.nsfw:
            self._safe.add(slot)

    def file(self) -> None:
        """Do now what the next search would have to do first."""
        for postings in (self.facets, self.wish_terms, self._names, self._prose, self._parts):
            postings.file()
        for values in (self._apps, self._sizes, *self._keys.values()):
            values.slices()

    def _slot_of(self, app: int) -> int:
        return self._slot_by_app[app] if app < len(self._slot_by_app) else _NO_SLOT

    def only(self, app: int, among: AbstractBitMap) -> BitMap:
        slot = self._slot_of(app)
        return BitMap([slot] if slot != _NO_SLOT and slot in among else [])

    def listed(self, nsfw: bool, filters: Filters) -> BitMap:
        """Return the listed apps that pass the filters."""
        slots = (self._listed if nsfw else self._safe).copy()
        for group in filters.facets:
            slots &= self.facets.having_any(group)
        if filters.max_bytes is not None:
            slots, _ = self._sizes.compare(slots & self._sized, filters.max_bytes + 1)
        return slots

    def anywhere(self, terms: list[str], among: AbstractBitMap, is_thorough: bool) -> AbstractBitMap:
        """Return the apps that may have every term. Unless `is_thorough`, one that is in many words is ignored."""
        return _narrow(among, terms, self._in_prose_or_parts, is_thorough)

    def in_name(self, terms: list[str], among: AbstractBitMap, is_thorough: bool) -> AbstractBitMap:
        return _narrow(among, terms, self._names.candidates, is_thorough)

    def _in_prose_or_parts(self, term: str, most_words: int) -> AbstractBitMap | None:
        in_prose = self._prose.candidates(term, most_words)
        part = queries.as_part(term)
        if in_prose is None or part is None:
            return in_prose
        in_parts = self._parts.containing(part, most_words)
        return None if in_parts is None else in_prose | in_parts

    def ranked(self, slots: AbstractBitMap, order: Order, after: Position = START) -> Iterator[Position]:
        """Yield the apps' positions in descending order, from after one."""
        keys = self._keys[order]
        if after != START:
            lower, level = keys.compare(slots, after[0])
            slots = lower | self._apps.compare(level, after[1])[0]
        for slot in bit_slices.descending(slots, keys, self._apps):
            yield keys.values[slot], self._apps.values[slot]


def _narrow(
    slots: AbstractBitMap, terms: list[str], look_up: Callable[[str, int], AbstractBitMap | None], is_thorough: bool
) -> AbstractBitMap:
    common_terms = []
    for term in terms:
        if not slots:
            break
        having_term = look_up(term, _FEW_WORDS)
        if having_term is None:
            common_terms.append(term)
        else:
            slots = slots & having_term

    for term in sorted(common_terms, key=len, reverse=True):
        if is_thorough and len(slots) > _FEW_CANDIDATES:
            slots = slots & (look_up(term, 2**32) or BitMap())
    return slots
