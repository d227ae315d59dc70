"""Bit slices sort and compare the values of many slots at once. There is a bitmap for each binary digit.

Finding the highest values takes a few operations for each digit, however many slots there are.
"""

from array import array
from collections.abc import Iterator

import numpy
from pyroaring import AbstractBitMap, BitMap

_FEW = 64  # slots, which cost less to sort than to split


class BitSlices:
    """A BitSlices holds a whole number for each slot."""

    def __init__(self) -> None:
        self.values = array("Q")
        self._slices: list[BitMap] = []
        self._unsliced = BitMap()  # the slots whose value has changed since they were sliced

    def append(self, value: int) -> None:
        self._unsliced.add(len(self.values))
        self.values.append(value)

    def set(self, slot: int, value: int) -> None:
        if value != self.values[slot]:
            self._unsliced.add(slot)
            self.values[slot] = value

    def slices(self) -> list[BitMap]:
        """Return the slots that have each bit, the lowest bit first."""
        if not self._unsliced:
            return self._slices
        slots = numpy.asarray(self._unsliced.to_array())
        values = numpy.asarray(self.values)[slots]
        while len(self._slices) < int(values.max()).bit_length():
            self._slices.append(BitMap())
        for bit, having_bit in enumerate(self._slices):
            having_bit -= self._unsliced
            having_bit.update(array("I", slots[values >> bit & 1 == 1].tobytes()))
        self._unsliced = BitMap()
        return self._slices

    def compare(self, slots: AbstractBitMap, value: int) -> tuple[BitMap, BitMap]:
        """Return those of the slots whose value is below this one, and those whose value equals it."""
        slices = self.slices()
        below = BitMap()
        equal = BitMap(slots, optimize=False)
        if value.bit_length() > len(slices):
            return equal, below
        for bit in reversed(range(len(slices))):
            if value >> bit & 1:
                below |= equal - slices[bit]
                equal &= slices[bit]
            else:
                equal -= slices[bit]
        return below, equal


def descending(slots: AbstractBitMap, first: BitSlices, then: BitSlices) -> Iterator[int]:
    """Yield the slots by their `first` value, the highest leading, and equals by their value in `then`."""
    slices = [*then.slices(), *first.slices()]

    def in_order(group: AbstractBitMap, digits_left: int) -> Iterator[int]:
        while len(group) > _FEW and digits_left:
            digits_left -= 1
            higher = group & slices[digits_left]
            if len(higher) in (0, len(group)):  # they all have the same digit
                continue
            yield from in_order(higher, digits_left)
            group = group - higher
        yield from sorted(group, key=lambda slot: (first.values[slot], then.values[slot]), reverse=True)

    return in_order(slots, len(slices))
