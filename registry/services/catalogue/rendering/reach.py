"""This module cuts an app's reach down to what a reply and a page can carry. No kind of reach is ever left out."""

import msgspec

from ....bundle import jsonio
from ....bundle.graphs.node_names import name_in_prompt
from ....bundle.jsonio import Json
from ....bundle.model import CheckedApp
from ....bundle.reach.findings import Reach, verdict

_MAX_FINDINGS = 50
_MAX_NAME_CHARS = 100
_MAX_VALUE_CHARS = 500
_LIST_BYTES = 24 * 1024  # which four findings of any text fit


class ShownFinding(msgspec.Struct, array_like=True):
    """A ShownFinding is a finding as a page shows it, with every invisible character spelled out."""

    kind: str
    node: str | None  # its id on the canvas
    class_type: str
    input: str
    value: str | None


class ShownReach(msgspec.Struct):
    findings: list[ShownFinding]
    is_abridged: bool
    verdict: str  # in English, which pages translate


def for_detail(app: CheckedApp) -> tuple[list[Json], bool]:
    """Return the findings as a detail has them, and whether anything was left out."""
    kept = [_as_short_json(finding) for finding in findings_that_fit(app.reach)]
    return kept, kept != [finding.as_json() for finding in app.reach]


def for_page(app: CheckedApp) -> ShownReach:
    _, is_abridged = for_detail(app)
    findings = [show(finding, app.prompt) for finding in findings_that_fit(app.reach)]
    return ShownReach(findings, is_abridged, verdict(app.prompt, app.reach))


def show(finding: Reach, prompt: Json) -> ShownFinding:
    node_id = name_in_prompt(finding.node, prompt[finding.node]).id
    return ShownFinding(
        kind=finding.kind,
        node=node_id and visible(node_id, _MAX_NAME_CHARS),
        class_type=visible(finding.class_type, _MAX_NAME_CHARS),
        input=visible(finding.input, _MAX_NAME_CHARS),
        value=finding.value and visible(finding.value),
    )


def visible(text: str, length: int = _MAX_VALUE_CHARS) -> str:
    """Return the start of a text, with each character that could hide or reorder others written as its escape."""
    characters = []
    for character in _cut(text, length):
        if character.isprintable() or character == "\n":
            characters.append(character)
        else:
            characters.append(ascii(character)[1:-1])
    return "".join(characters)


def findings_that_fit(reach: list[Reach]) -> list[Reach]:
    """Return the first finding of each kind and as many others as fit, in their own order."""
    first_of_kind: dict[str, int] = {}
    for place, finding in enumerate(reach):
        first_of_kind.setdefault(finding.kind, place)
    by_priority = list(dict.fromkeys([*first_of_kind.values(), *range(len(reach))]))
    kept = []
    room = _LIST_BYTES
    for place in by_priority[:_MAX_FINDINGS]:
        room -= len(jsonio.dumps(jsonio.strict(_as_short_json(reach[place]))))
        if room < 0:
            break
        kept.append(place)
    return [reach[place] for place in sorted(kept)]


def _as_short_json(finding: Reach) -> Json:
    return finding.as_json() | {
        "node": _cut(finding.node, _MAX_NAME_CHARS),
        "input": _cut(finding.input, _MAX_NAME_CHARS),
        "value": finding.value and _cut(finding.value, _MAX_VALUE_CHARS),
    }


def _cut(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    return text[: length - 1] + "…"
