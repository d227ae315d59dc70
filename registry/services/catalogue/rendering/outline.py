"""An outline is what an app's page tells of its form and needs: in no language, and small however large the app is.

Outlines are stored as JSON, with their rows as arrays. So a new field goes last, and has a default.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

import msgspec

from ....bundle.dependencies.requirements import Needs
from ....bundle.fields import printable
from ....bundle.limits import MAX_HELP
from ....bundle.model import FormInput
from ....protocol.app_info import StatedFacts, VersionDetail
from .reach import ShownReach

_MAX_ROWS = 100
_MAX_CHOICES = 40
_LONG_LIST_BYTES = 20 * 1024
_SHORT_LIST_BYTES = 6 * 1024
_CHOICES_BYTES = 1_500
_MAX_LABEL_CHARS = 200
_MAX_VALUE_CHARS = 400
_Row = TypeVar("_Row")


class OutlineField(msgspec.Struct, array_like=True):
    label: str
    kind: str
    takes: str
    value: str  # empty for a toggle that is off
    choices: list[str]  # the value comes first
    more_choices: int
    bounds: tuple[float, float] | None
    advanced: bool
    help: str = ""


class OutlineModel(msgspec.Struct, array_like=True):
    path: str
    folder: str | None
    link: str | None
    size: int | None
    sha256: str | None
    license: str | None = None
    gated: bool = False


class Outline(msgspec.Struct):
    fields: list[OutlineField]
    has_more_fields: bool
    takes: dict[str, int]  # how many of its main fields take each thing
    makes: list[str]
    models: list[OutlineModel]
    packs: list[tuple[str, str | None]]  # name, version
    classes: list[str]
    class_count: int
    has_more_needs: bool
    download_size: int | None
    credits: bool
    reach: ShownReach | None = None  # None if the prompt was not looked at


def write(detail: VersionDetail, reach: ShownReach | None = None) -> str:
    """Return the JSON to store: one object with the members of the Outline and of the StatedFacts."""
    stated = {name: getattr(detail, name) for name in StatedFacts.model_fields}
    return msgspec.json.encode(msgspec.structs.asdict(_outline(detail, reach)) | stated).decode()


def read(stored: str) -> tuple[Outline, StatedFacts]:
    return msgspec.json.decode(stored, type=Outline), StatedFacts.model_validate_json(stored)


def _outline(detail: VersionDetail, reach: ShownReach | None) -> Outline:
    form = detail.form
    needs = detail.needs or Needs([], [], [])
    all_models = (
        OutlineModel(model.path, model.folder, model.link, model.size, model.sha256, model.license, model.gated)
        for model in needs.models
    )
    all_packs = ((pack.name, pack.version) for pack in needs.node_packs)

    fields = _rows_that_fit(map(_field, form.inputs), _LONG_LIST_BYTES)
    models = _rows_that_fit(all_models, _LONG_LIST_BYTES)
    packs = _rows_that_fit(all_packs, _SHORT_LIST_BYTES)
    classes = _rows_that_fit(needs.node_classes, _SHORT_LIST_BYTES)
    needs_shown = len(models) + len(packs) + len(classes)
    needs_in_all = len(needs.models) + len(needs.node_packs) + len(needs.node_classes)
    return Outline(
        fields=fields,
        has_more_fields=len(fields) < len(form.inputs) or (detail.abridged and not fields),
        takes=dict(Counter(item.takes for item in form.inputs if not item.advanced)),
        makes=list(dict.fromkeys(output.makes for output in form.outputs)),
        models=models,
        packs=packs,
        classes=classes,
        class_count=len(needs.node_classes),
        has_more_needs=detail.abridged or needs_shown < needs_in_all,
        download_size=None if detail.abridged else needs.download_size,
        credits=detail.spends_credits,
        reach=reach,
    )


def _field(item: FormInput) -> OutlineField:
    value = _default_value(item)
    choices = _choices(item, value)
    shown_choices = _rows_that_fit(choices[:_MAX_CHOICES], _CHOICES_BYTES)
    return OutlineField(
        label=_shorten(item.label, _MAX_LABEL_CHARS),
        kind=item.kind,
        takes=item.takes,
        value=value,
        choices=shown_choices,
        more_choices=len(choices) - len(shown_choices) if shown_choices else 0,
        bounds=_bounds(item),
        advanced=bool(item.advanced),
        help=_shorten(item.help or "", MAX_HELP),
    )


def _default_value(item: FormInput) -> str:
    is_switched_off = item.kind == "toggle" and not item.default
    if item.default is None or is_switched_off:
        return ""
    return _shorten(item.default, _MAX_VALUE_CHARS)


def _choices(item: FormInput, value: str) -> list[str]:
    if item.kind not in ("combo", "model"):
        return []
    choices = [_shorten(choice, _MAX_VALUE_CHARS) for choice in item.choices or []]
    return [choice for choice in dict.fromkeys([value, *choices]) if choice]


def _bounds(item: FormInput) -> tuple[float, float] | None:
    if item.kind != "number" or item.min is None or item.max is None:
        return None
    is_worth_showing = max(abs(item.min), abs(item.max)) < 1e9
    if not is_worth_showing:
        return None
    return item.min or 0, item.max or 0


def _shorten(value: object, length: int) -> str:
    """Return a value as printable text. A form's defaults are stored as they came, control characters and all."""
    text = printable(str(value)[: length + 1])
    if len(text) <= length:
        return text
    return text[: length - 1] + "…"


def _rows_that_fit(rows: Iterable[_Row], room: int) -> list[_Row]:
    """Return as many of the first rows as fit in `room` bytes, once they are escaped for a page."""
    kept = []
    for row in islice(rows, _MAX_ROWS):
        encoded = msgspec.json.encode(row)
        escaped_characters = sum(map(encoded.count, b"&<>'\\"))
        room -= len(encoded) + 4 * escaped_characters
        if room < 0:
            break
        kept.append(row)
    return kept
