"""A draft is an app that has been packed, with what an update needs to know of where it came from."""

from dataclasses import dataclass, field, replace
from typing import Self

from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...bundle.validate import shorten
from ...protocol.publish_options import PublishOptions
from ..store.state import FormMemory


@dataclass(frozen=True)
class Origin:
    """An origin says what a draft was made of. Paths are kept as digests, which show no user's name."""

    options: PublishOptions = field(default_factory=PublishOptions)
    files: str | None = None  # the paths that it was packed from, now or when its folder was made
    folder: str | None = None  # the path of its folder, if it has one
    manifest: Json = field(default_factory=dict)  # as the source has it, if it has one
    picture: str | None = None  # the digest of the source's own
    name: str = ""  # the one that the source gives it
    named_after_file: bool = False
    has_own_form: bool = True  # and not one that was just made of the graphs


@dataclass(frozen=True)
class Draft:
    app: CheckedApp
    thumbnail: bytes | None
    origin: Origin = field(default_factory=Origin)
    memory: FormMemory = field(default_factory=FormMemory)

    @property
    def options(self) -> PublishOptions:
        return self.origin.options

    @property
    def marks(self) -> set[str]:
        return self.app.marks

    def with_app(self, app: CheckedApp) -> Self:
        return replace(self, app=app)

    def with_options(self, options: PublishOptions) -> Self:
        return replace(self, origin=replace(self.origin, options=options))

    def with_manifest(self, **changes: object) -> Self:
        return self.with_app(self.app.with_manifest(**changes))

    def with_warnings(self, *warnings: str) -> Self:
        return self.with_app(replace(self.app, warnings=shorten([*self.app.warnings, *warnings])))
