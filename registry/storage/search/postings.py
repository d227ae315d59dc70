"""Postings say which numbers have each key, as which apps have a word."""

from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import partial

from pyroaring import AbstractBitMap, BitMap

# Most keys are rare. Below this many numbers, a plain array takes less memory than a bitmap.
_WORTH_A_BITMAP = 512


class Postings:
    def __init__(self) -> None:
        self._arrays: defaultdict[Hashable, array[int]] = defaultdict(partial(array, "I"))
        self._bitmaps: dict[Hashable, BitMap] = {}

    def add(self, number: int, keys: Iterable[Hashable]) -> None:
        arrays = self._arrays  # loading an index spends most of its time in this loop
        for key in keys:
            arrays[key].append(number)

    def having(self, key: Hashable) -> AbstractBitMap:
        """Return the numbers that have a key. Later additions may show in the result."""
        if key in self._bitmaps:
            self._pack(key)
            return self._bitmaps[key]
        return BitMap(self._arrays.get(key))

    def having_all(self, keys: Iterable[Hashable]) -> BitMap:
        rarest, *others = sorted(map(self.having, keys), key=len)
        return BitMap(rarest, optimize=False).intersection(*others)

    def having_any(self, keys: Iterable[Hashable]) -> BitMap:
        unpacked = array("I")
        bitmaps = []
        for key in keys:
            unpacked.extend(self._arrays.get(key, ()))
            if key in self._bitmaps:
                bitmaps.append(self._bitmaps[key])
        return BitMap(unpacked, optimize=False).union(*bitmaps)

    def pack(self) -> None:
        """Move the long arrays into bitmaps, which are smaller and quicker."""
        long_keys = [key for key, numbers in self._arrays.items() if len(numbers) >= _WORTH_A_BITMAP]
        for key in long_keys:
            self._bitmaps.setdefault(key, BitMap())
            self._pack(key)
            self._bitmaps[key].shrink_to_fit()

    def _pack(self, key: Hashable) -> None:
        if key in self._arrays:
            self._bitmaps[key] |= BitMap(self._arrays.pop(key))
