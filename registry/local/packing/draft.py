"""An app that has been packed, with what an update needs to know of where it came from."""

from dataclasses import dataclass, field, replace

from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...bundle.translations import Translations
from ...bundle.validate import shorten


@dataclass(frozen=True)
class Told:
    """What the user said this time. None is unsaid, and then an update keeps what it had."""

    name: str | None = None
    description: str | None = None
    app_id: str | None = None
    creator_name: str | None = None
    hide_workflow: bool | None = None
    thumbnail: bytes | None = None
    reset_form: bool = False
    translations: Translations | None = None


@dataclass(frozen=True)
class Origin:
    """`files` and `folder` are digests of paths, which can be kept without showing a user's name."""

    told: Told = Told()
    files: str | None = None  # that it was packed of, now or when its folder was made
    folder: str | None = None
    manifest: Json = field(default_factory=dict)  # as the source has it, if it has one
    picture: str | None = None  # the digest of the source's own
    name: str = ""  # that the source gives it
    named_after_file: bool = False
    has_own_form: bool = True  # and not one that was just made of the graphs


@dataclass(frozen=True)
class Draft:
    app: CheckedApp
    thumbnail: bytes | None
    origin: Origin = Origin()

    @property
    def marks(self) -> set[str]:
        return set(self.app.manifest.edited or ())

    def with_manifest(self, **changes: object) -> "Draft":
        return replace(self, app=replace(self.app, manifest=self.app.manifest.model_copy(update=changes)))

    def with_warnings(self, *warnings: str) -> "Draft":
        return replace(self, app=replace(self.app, warnings=shorten([*self.app.warnings, *warnings])))


def hidden(app: CheckedApp) -> CheckedApp:
    """Its `deps` keep what the workflow knew of its models and packs."""
    return replace(app, manifest=app.manifest.model_copy(update={"hide_workflow": True}), workflow=None)
