"""What an app's page tells of its form and its needs: in no language, and small however large the app is."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

import msgspec

from ....bundle.dependencies.requirements import Needs
from ....bundle.fields import printable
from ....bundle.jsonio import Json
from ....bundle.limits import MAX_HELP
from ....bundle.model import FormInput
from ....protocol.replies import Detail

_MOST_ROWS, _MOST_CHOICES = 100, 40
_LONG_LIST, _SHORT_LIST = 20 * 1024, 6 * 1024  # bytes
_Row = TypeVar("_Row")


class Field(msgspec.Struct, array_like=True):
    label: str
    kind: str
    takes: str
    value: str  # empty for a toggle that is off
    choices: list[str]  # the value comes first
    more_choices: int
    bounds: tuple[float, float] | None
    advanced: bool
    help: str = ""


class Model(msgspec.Struct, array_like=True):
    path: str
    folder: str | None
    link: str | None
    size: int | None
    sha256: str | None


class Outline(msgspec.Struct):
    fields: list[Field]
    has_more_fields: bool
    takes: dict[str, int]  # how many of its main fields take each thing
    makes: list[str]
    models: list[Model]
    packs: list[tuple[str, str | None]]  # name, version
    classes: list[str]
    class_count: int
    has_more_needs: bool
    download_size: int | None
    credits: bool
    vram_gb: float | None


def write(detail: Json) -> str:
    form = Detail.model_construct(inputs=detail["inputs"], outputs=detail["outputs"]).form
    needs, abridged = Needs.from_json(detail["requirements"]), "abridged" in detail
    fields = _first(map(_field, form.inputs), _LONG_LIST)
    models = _first((Model(m.path, m.folder, m.link, m.size, m.sha256) for m in needs.models), _LONG_LIST)
    packs = _first(((pack.name, pack.version) for pack in needs.node_packs), _SHORT_LIST)
    classes = _first(needs.node_classes, _SHORT_LIST)
    counts = len(needs.models), len(needs.node_packs), len(needs.node_classes)
    outline = Outline(
        fields=fields,
        has_more_fields=len(fields) < len(form.inputs) or (abridged and not fields),
        takes=dict(Counter(item.takes for item in form.inputs if not item.advanced)),
        makes=list(dict.fromkeys(output.makes for output in form.outputs)),
        models=models,
        packs=packs,
        classes=classes,
        class_count=len(needs.node_classes),
        has_more_needs=abridged or counts != (len(models), len(packs), len(classes)),
        download_size=None if abridged else needs.download_size,
        credits="spends_credits" in detail,
        vram_gb=detail.get("vram_gb"),
    )
    return msgspec.json.encode(outline).decode()


def read(stored: str) -> Outline:
    return msgspec.json.decode(stored, type=Outline)


def _field(item: FormInput) -> Field:
    value = "" if item.default is None or (item.kind == "toggle" and not item.default) else _cut(item.default, 400)
    choices = list(dict.fromkeys(filter(None, [value, *(_cut(choice, 400) for choice in item.choices or [])])))
    shown = _first(choices[:_MOST_CHOICES], 1_500) if item.kind in ("combo", "model") else []
    low, high = item.min, item.max
    is_bounded = item.kind == "number" and low is not None and high is not None and max(abs(low), abs(high)) < 1e9
    bounds = (low or 0, high or 0) if is_bounded else None
    more = len(choices) - len(shown) if shown else 0
    label, explained = _cut(item.label, 200), _cut(item.help or "", MAX_HELP)
    return Field(label, item.kind, item.takes, value, shown, more, bounds, bool(item.advanced), explained)


def _cut(value: object, length: int) -> str:
    """A form's defaults are stored as they came, control characters and all."""
    text = printable(str(value)[: length + 1])
    return text if len(text) <= length else text[: length - 1] + "…"


def _first(rows: Iterable[_Row], room: int) -> list[_Row]:
    """As many as fit, once they are escaped for a page."""
    kept = []
    for row in islice(rows, _MOST_ROWS):
        raw = msgspec.json.encode(row)
        if (room := room - len(raw) - 4 * sum(map(raw.count, b"&<>'\\"))) < 0:
            break
        kept.append(row)
    return kept
