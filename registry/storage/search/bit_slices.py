"""Bit slices sort and compare the values of many slots at once. There is a bitmap for each binary digit.

Finding the highest values takes a few operations for each digit, however many slots there are.
"""

from array import array
from collections.abc import Iterator

from pyroaring import AbstractBitMap, BitMap

_FEW = 64  # slots, which cost less to sort than to split


class BitSlices:
    """A BitSlices holds a whole number for each slot."""

    def __init__(self) -> None:
        self.values = array("Q")
        self.slices: list[BitMap] = []  # the slots that have each bit, the lowest bit first

    def append(self, value: int) -> None:
        self.values.append(0)
        self.set(len(self.values) - 1, value)

    def set(self, slot: int, value: int) -> None:
        old_value = self.values[slot]
        if value == old_value:
            return
        self.values[slot] = value
        while len(self.slices) < value.bit_length():
            self.slices.append(BitMap())
        for bit, slots in enumerate(self.slices):
            if value >> bit & 1:
                slots.add(slot)
            elif old_value:
                slots.discard(slot)

    def compare(self, slots: AbstractBitMap, value: int) -> tuple[BitMap, BitMap]:
        """Return those of the slots whose value is below this one, and those whose value equals it."""
        below = BitMap()
        equal = BitMap(slots, optimize=False)
        if value.bit_length() > len(self.slices):
            return equal, below
        for bit in reversed(range(len(self.slices))):
            if value >> bit & 1:
                below |= equal - self.slices[bit]
                equal &= self.slices[bit]
            else:
                equal -= self.slices[bit]
        return below, equal


def descending(slots: AbstractBitMap, first: BitSlices, then: BitSlices) -> Iterator[int]:
    """Yield the slots by their `first` value, the highest leading, and equals by their value in `then`."""
    slices = [*then.slices, *first.slices]
    pending = [(slots, len(slices))]
    while pending:
        group, digits_left = pending.pop()
        if len(group) <= _FEW or not digits_left:
            yield from sorted(group, key=lambda slot: (first.values[slot], then.values[slot]), reverse=True)
            continue
        having_digit = slices[digits_left - 1]
        pending.append((group - having_digit, digits_left - 1))
        pending.append((group & having_digit, digits_left - 1))
