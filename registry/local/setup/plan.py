"""A plan: each thing that an app needs, how it stands, and what bringing it would take."""

import hashlib
from dataclasses import dataclass, field
from typing import Literal

from ...bundle.dependencies.requirements import NodePack
from ...bundle.jsonio import Json
from ..store.folder import LocalApp
from .input_files import InputFile
from .sites import Link

Consent = Literal["models", "other-formats", "guesses", "node-packs"]
# `missing` can be brought, and `unavailable` cannot. `asked` is a file that each run is given.
State = Literal["here", "missing", "unavailable", "failed", "restart", "asked"]


@dataclass(frozen=True)
class PlanItem:
    """`asks` are the permissions that bringing it takes, and `origin` is who named its `source`."""

    kind: Literal["model", "node pack", "node class", "input file"]
    name: str
    state: State
    note: str = ""
    source: str | None = None
    origin: str | None = None
    size: int | None = None
    sha256: str | None = None
    folder: str | None = None
    path: str | None = None
    asks: tuple[Consent, ...] = ()
    # What it is brought from.
    _from: tuple[Link, ...] | NodePack | InputFile = field(default=(), repr=False)

    @property
    def id(self) -> str:
        """A yes to one plan is no yes to another source or place."""
        return hashlib.sha256(repr((self.kind, self.name, self.source, self.sha256, self.path)).encode()).hexdigest()[
            :16
        ]

    def as_json(self) -> Json:
        return {"id": self.id} | {name: value for name, value in vars(self).items() if name != "_from"}


@dataclass(frozen=True)
class Plan:
    """`is_local` is False for a ComfyUI on another disk, into which only a `script` that is run there can download."""

    app: LocalApp
    items: list[PlanItem]
    is_local: bool
    free_bytes: int | None
    notes: list[str]
    script: str | None = None

    @property
    def ready(self) -> bool:
        return all(item.state in ("here", "asked") for item in self.items)

    @property
    def download_size(self) -> int:
        """Of those whose size is known."""
        return sum(item.size or 0 for item in self.items if item.state == "missing")

    def as_json(self) -> Json:
        facts = ("ready", "download_size", "free_bytes", "is_local", "notes", "script")
        return {name: getattr(self, name) for name in facts} | {"items": [item.as_json() for item in self.items]}


def links_of(item: PlanItem) -> tuple[Link, ...]:
    return item._from if isinstance(item._from, tuple) else ()


def pack_of(item: PlanItem) -> NodePack | None:
    return item._from if isinstance(item._from, NodePack) else None


def input_of(item: PlanItem) -> InputFile | None:
    return item._from if isinstance(item._from, InputFile) else None


def size_in_words(size: int | None) -> str:
    if size is None:
        return "unknown"
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB" if size >= 1e5 else f"{size:,} bytes"
