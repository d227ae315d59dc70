"""A plan lists each thing that an app needs, how it stands, and what installing it would take."""

import hashlib
from dataclasses import dataclass, field
from typing import Literal

from ...bundle.dependencies.requirements import NodePack
from ...bundle.jsonio import Json
from ..store.folder import LocalApp
from .input_files import InputFile
from .sites import ModelLink

Consent = Literal["models", "other-formats", "guesses", "node-packs", "pack-versions", "own-files"]
# What is `missing` can be installed, and what is `unavailable` cannot. `asked` is a file that each run is given.
ItemState = Literal["here", "missing", "unavailable", "failed", "restart", "asked"]


@dataclass(frozen=True)
class PlanItem:
    """A PlanItem is one thing that an app needs.

    `asks` are the permissions that installing it takes, and `origin` is who named its `source`. `own_file` is the
    user's file that has a model's name and another digest: the consent `own-files` accepts it, in place of a download.
    """

    kind: Literal["model", "node pack", "node class", "input file"]
    name: str
    state: ItemState
    note: str = ""
    source: str | None = None
    origin: str | None = None
    size: int | None = None
    sha256: str | None = None
    folder: str | None = None
    path: str | None = None
    asks: tuple[Consent, ...] = ()
    license: str | None = None
    gated: bool = False
    own_file: str | None = None
    # What it is installed from. This is no part of the public API: `links_of`, `pack_of` and `input_of` read it.
    _from: tuple[ModelLink, ...] | NodePack | InputFile = field(default=(), repr=False)

    @property
    def id(self) -> str:
        """The id covers the source and the place, so that a yes to one plan is no yes to another.

        It leaves out what a model's site says, since that may answer one time and not the next.
        """
        identity = repr((self.kind, self.name, self.source, self.path, self.asks))
        return hashlib.sha256(identity.encode()).hexdigest()[:16]

    def as_json(self) -> Json:
        public_fields = {name: value for name, value in vars(self).items() if name != "_from"}
        return {"id": self.id, **public_fields}


@dataclass(frozen=True)
class Plan:
    """A Plan says what setting an app up on one ComfyUI takes.

    `is_local` is False for a ComfyUI on another disk, into which only a `script` that is run there can download.
    `stated_size` is that of all the app's models together, if its creator has stated one.
    """

    app: LocalApp
    items: list[PlanItem]
    is_local: bool
    free_bytes: int | None
    notes: list[str]
    script: str | None = None
    stated_size: int | None = None

    @property
    def ready(self) -> bool:
        return all(item.state in ("here", "asked") for item in self.items)

    @property
    def download_size(self) -> int:
        """The download size counts only the missing items whose size is known."""
        return sum(item.size or 0 for item in self.items if item.state == "missing")

    def as_json(self) -> Json:
        return {
            "ready": self.ready,
            "download_size": self.download_size,
            "stated_size": self.stated_size,
            "free_bytes": self.free_bytes,
            "is_local": self.is_local,
            "notes": self.notes,
            "script": self.script,
            "items": [item.as_json() for item in self.items],
        }


def links_of(item: PlanItem) -> tuple[ModelLink, ...]:
    """Return the links from which a missing model is downloaded, and none for any other item."""
    return item._from if isinstance(item._from, tuple) else ()


def pack_of(item: PlanItem) -> NodePack | None:
    """Return the node pack that an item installs, if it does."""
    return item._from if isinstance(item._from, NodePack) else None


def input_of(item: PlanItem) -> InputFile | None:
    """Return the input whose sample an item uploads, if it does."""
    return item._from if isinstance(item._from, InputFile) else None
