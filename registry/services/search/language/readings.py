"""This module decides what a wish asks for, from what the rules and the classifier each make of it."""

from dataclasses import dataclass, field

from . import classifier, parser, vocabulary

# These are on the scale of the classifier's scores.
_FOR_A_RULE = 0.2
_FOR_SPELLING_IT_OUT = 0.3
_LIKELY = -0.75
_AS_LIKELY = 0.6  # how far behind the best a reading may be
_MAX_READINGS = 3


@dataclass(frozen=True)
class Reading:
    tasks: list[str]
    notions: list[str] = field(default_factory=list)  # which the wish implies, whether or not it says them
    makes: str | None = None  # the medium that is wanted, if the task comes in several


def readings_of(query: str, words: list[parser.Word]) -> list[Reading]:
    """Return what a wish may ask for, the likeliest first. There is always one reading, if only without tasks."""
    by_rules = parser.tasks_wished(words)
    telling = [word for word in words if classifier.knows(word) and not word.notions & vocabulary.names()]
    if len(telling) < 2:  # a lone word is a keyword, as in "Kling video"
        return [Reading(by_rules)]

    notions = parser.notions_of(words)
    scores = classifier.scores(query)
    for label in scores:
        task = label.partition(" ")[0]
        if task in by_rules:
            scores[label] += _FOR_A_RULE
        if label in by_rules and label in notions:
            scores[label] += _FOR_SPELLING_IT_OUT

    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    best = scores[ranked[0]]
    if ranked[0] == classifier.NO_TASK or best < _LIKELY:
        return [Reading(by_rules)]
    close = [label for label in ranked[:_MAX_READINGS] if scores[label] >= best - _AS_LIKELY]
    return [_reading(label, query) for label in close if label != classifier.NO_TASK]


def _reading(label: str, query: str) -> Reading:
    task, *notions = label.split(" #")
    if not vocabulary.tasks()[task].makes >= {"images", "video"}:
        return Reading([task], notions)
    return Reading([task], notions, "video" if "video" in parser.notions_within(query) else "images")
