"""Postings say which numbers have each key, as which apps have a word."""

from array import array
from collections.abc import Hashable, Iterable

import numpy
from pyroaring import AbstractBitMap, BitMap

# Most keys are rare. Below this many bytes, plain numbers take less memory than a bitmap.
_WORTH_A_BITMAP = 2_048
_MOST_UNFILED = 2**18


class Postings:
    """With `buckets`, keys share so many lists. That bounds the memory, and adds numbers that lack the key."""

    def __init__(self, buckets: int | None = None) -> None:
        self._mask = buckets - 1 if buckets else -1
        self._lists: dict[int, bytes | BitMap] = {}  # by the key's hash
        self._unfiled_hashes = array("q")
        self._unfiled_numbers = array("I")

    def add(self, number: int, keys: Iterable[Hashable]) -> None:
        hashes = list(map(hash, keys))
        self._unfiled_hashes.fromlist(hashes)
        self._unfiled_numbers += array("I", [number]) * len(hashes)
        if len(self._unfiled_hashes) > _MOST_UNFILED:
            self.file()

    def file(self) -> None:
        """Put what was added into the lists. Sorting it first means one visit to each, which is far quicker."""
        if not self._unfiled_hashes:
            return
        hashes = numpy.asarray(self._unfiled_hashes) & self._mask
        order = hashes.argsort()
        hashes = hashes[order]
        numbers = numpy.asarray(self._unfiled_numbers)[order].tobytes()
        self._unfiled_hashes = array("q")
        self._unfiled_numbers = array("I")

        lasts = numpy.flatnonzero(numpy.append(hashes[:-1] != hashes[1:], True))
        ends = (lasts + 1) * self._unfiled_numbers.itemsize
        start = 0
        for code, end in zip(hashes[lasts].tolist(), ends.tolist(), strict=True):
            added = numbers[start:end]
            start = end
            known = self._lists.get(code, b"")
            if not isinstance(known, bytes):
                known.update(_in_order(added))
                known.shrink_to_fit()
            elif len(known) + len(added) < _WORTH_A_BITMAP:
                self._lists[code] = known + added
            else:
                self._lists[code] = _bitmap(known + added)

    def having(self, key: Hashable) -> AbstractBitMap:
        """Return the numbers that have a key. Later additions may show in the result."""
        [numbers] = self._look_up([key])
        return _bitmap(numbers) if isinstance(numbers, bytes) else numbers

    def having_all(self, keys: Iterable[Hashable]) -> BitMap:
        rarest, *others = sorted(map(self.having, keys), key=len)
        return BitMap(rarest, optimize=False).intersection(*others)

    def having_any(self, keys: Iterable[Hashable]) -> BitMap:
        lists = self._look_up(keys)
        plain = b"".join(numbers for numbers in lists if isinstance(numbers, bytes))
        return _bitmap(plain).union(*(numbers for numbers in lists if not isinstance(numbers, bytes)))

    def _look_up(self, keys: Iterable[Hashable]) -> list[bytes | BitMap]:
        self.file()
        return [self._lists.get(hash(key) & self._mask, b"") for key in keys]


def _bitmap(numbers: bytes) -> BitMap:
    return BitMap(_in_order(numbers), optimize=False)


def _in_order(numbers: bytes) -> "array[int]":
    """Sort the numbers, since a bitmap takes them far quicker so."""
    return array("I", numpy.sort(numpy.frombuffer(numbers, numpy.uint32)).tobytes())
