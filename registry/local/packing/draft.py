"""An app that has been packed, with what an update needs to know of where it came from."""

from dataclasses import dataclass, field, replace

from pydantic import BaseModel

from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp, FormInput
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


class EditedInput(BaseModel):
    """A form's input, with the attributes of it that its author set, and `added` if they put it there."""

    field: FormInput
    class_type: str
    changes: list[str]
    typed_text: str | None = None  # its default, where that has `{a|b}` choices
    position: int = 0


class FormMemory(BaseModel):
    """What an update needs to know of a form and the bundle does not say. It never leaves the author's machine."""

    absent: list[EditedInput] = []  # edited inputs whose nodes are gone, as when they are bypassed
    workflow_values: Json = {}  # by key, the values that edited defaults override


@dataclass(frozen=True)
class Draft:
    app: CheckedApp
    thumbnail: bytes | None
    origin: Origin = Origin()
    memory: FormMemory = field(default_factory=FormMemory)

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
