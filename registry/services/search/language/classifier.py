"""This module guesses what a wish is for, however it is worded, by a linear classifier over its words.

`scripts/wishes/train.py` learns the weights from example wishes. A label is a task, and perhaps `#notions` to seek too.
"""

import gzip
from array import array
from collections.abc import Sequence
from functools import cache
from itertools import combinations, pairwise
from pathlib import Path

from . import parser, vocabulary

# Its first line has the labels. Each other line has a feature, and then in hex a signed byte for each label.
WEIGHTS = Path(__file__).with_name("weights.tsv.gz")
SCALE = 64  # a weight of 1 is stored as this
ALWAYS = "*"  # the feature that every text has
NO_TASK = "none"  # the label of what is not a wish for any task
_PIECE = 4  # letters. Pieces of words carry over to their other forms, to slang and to typos
_MAX_UNITS = 40
_MAX_NOTIONS = 10


def features(text: str) -> set[str]:
    """Return what the classifier sees of a text: stems and `#notions`, alone and in pairs, and `~pieces` of words."""
    units = vocabulary.units(text)[:_MAX_UNITS]
    stems = list(map(vocabulary.stem, units))
    notions = [f"#{notion}" for notion in sorted(parser.notions_within(text) - vocabulary.names())[:_MAX_NOTIONS]]

    seen = {ALWAYS, *stems, *notions}
    seen.update(map(" ".join, pairwise(stems)))
    seen.update(map(" ".join, combinations(notions, 2)))
    for unit in units:
        marked = f"<{unit}>"
        seen.update(f"~{marked[start : start + _PIECE]}" for start in range(len(marked) - _PIECE + 1))
    return seen


def knows(word: parser.Word) -> bool:
    _, weights = _model()
    return bool(word.notions) or any(vocabulary.stem(unit) in weights for unit in vocabulary.units(word.typed))


def scores(text: str) -> dict[str, float]:
    """Return each label's score. A sure one is near 1, and one that nothing speaks for near -1."""
    labels, weights = _model()
    rows = [weights[feature] for feature in features(text) if feature in weights]
    return {label: sum(column) / SCALE for label, column in zip(labels, zip(*rows, strict=True), strict=True)}


@cache
def _model() -> tuple[list[str], dict[str, Sequence[int]]]:
    """Return the labels, and each feature's weight for each of them."""
    head, *lines = gzip.decompress(WEIGHTS.read_bytes()).decode().split("\n")
    weights: dict[str, Sequence[int]] = {}
    for line in lines:
        feature, row = line.split("\t")
        weights[feature] = array("b", bytes.fromhex(row))
    return head.split("\t"), weights
