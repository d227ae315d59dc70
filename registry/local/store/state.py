"""The types of `comfy-apps.json`, which holds what only we need to know of a local app.

None of it is in the manifest, because the panel drops the manifest keys that it does not know.
"""

from typing import Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from ...bundle import jsonio
from ...bundle.jsonio import Json
from ...bundle.model import FormInput
from ...protocol.access import split_token


class _Part(BaseModel):
    model_config = ConfigDict(defer_build=True)  # a list of apps needs them only as parts of `AppState`


class _Lenient(_Part):
    """Anyone can edit the file, and an app is whole without it. So a field that makes no sense gets its default."""

    @field_validator("*", mode="wrap")
    @classmethod
    def _or_default(cls, value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        try:
            return validate(value)
        except ValidationError:
            return cls.model_fields[str(info.field_name)].get_default()


class WorkflowFingerprint(_Part):
    """A fingerprint is how a workflow is known again after a rename, and how a change to it is noticed."""

    id: str | None  # ComfyUI keeps it through a rename, and so does a copy of the file or of a template
    title: str
    nodes: list[str]  # each as "<id>:<type>"
    content: str  # a digest of all that matters in it
    saved: str | None = None  # that of its file, if the canvas had changes that were not saved
    tab_id: str | None = None  # of the workflow tab that showed it
    user: str | None = None  # whose workflow it is, under ComfyUI's --multi-user


class PackRecord(_Lenient):
    """A pack record is the app as we last wrote it, by which later edits by hand are found."""

    manifest: Json = {}
    picture: str | None = None  # the digest of its thumbnail
    files: str | None = None  # a digest of the paths that it was packed from
    named_after_file: bool = False


class EditedInput(_Part):
    """This is a form's input with what its author did to it: the attributes that they set, and perhaps `added`."""

    field: FormInput
    class_type: str
    changes: list[str]
    typed_text: str | None = None  # its default, where that has `{a|b}` choices
    position: int = 0


class FormMemory(_Part):
    """This is what an update needs to know of a form and the bundle does not say. It stays on the author's machine."""

    absent: list[EditedInput] = []  # edited inputs whose nodes are gone, as when they are bypassed
    workflow_values: Json = {}  # by key, the values that edited defaults override


class AppState(_Lenient):
    """An app's state. As a change to one, only the fields that were given count."""

    model_config = ConfigDict(extra="allow", defer_build=False)

    disabled: bool = False  # for agents

    # Of an app that was installed.
    registry: str | None = None
    version: int | None = None
    sha256: str | None = None
    pinned: bool = False

    # Of an app that was made here.
    saved_workflow: str | None = None
    follows: WorkflowFingerprint | None = None
    packed: PackRecord | None = None
    form_memory: FormMemory = FormMemory()
    published_content: str | None = None  # a digest of what the tab last published

    @field_validator("registry")
    @classmethod
    def _without_token(cls, url: str | None) -> str | None:
        """Release 0.1 kept a registry's address as it was given, with any token in it."""
        return url and split_token(url)[0]

    def changed_by(self, changes: "AppState") -> Self:
        return self.model_copy(update={name: getattr(changes, name) for name in changes.model_fields_set})

    def as_json(self) -> Json:
        return {"format": 1, **self.model_dump(exclude_defaults=True)}

    def as_file(self) -> bytes:
        return jsonio.dumps(self.as_json(), indent=1)
