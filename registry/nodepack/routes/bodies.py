"""The request bodies of the tab's and the panel's routes, which `handlers.parse_body` reads.

Fields are read by `bundle.fields`, so a null counts as left out and a refusal is one plain sentence.
"""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Base64Bytes, BaseModel, BeforeValidator, Field, ValidationInfo, field_validator

from ...bundle import fields
from ...bundle.errors import InvalidApp
from ...bundle.graphs.workflow import check_workflow
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_DEPENDENCIES, MAX_FORM_FIELDS, MAX_TAGS, MAX_TASKS
from ...comfyui.account import ComfyAccount
from ...local.form_editor import FormChanges
from ...local.packing.workflow_link import Canvas
from ...local.runs.batch_inputs import MAX_QUEUED
from ...media.thumbnail import decode_thumbnail
from ...protocol.publish_options import PublishOptions

_MAX_LINE = 1000
_MAX_LINK = 2000
_MAX_OPEN_FILES = 1000
_MAX_CREDENTIAL = 20_000


def whole_number(value: object, name: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", str(value)):
        raise InvalidApp(f"{name} must be a whole number")
    return int(str(value))


def _read_by(reader: Callable[..., Any], *limits: int, name: str | None = None) -> BeforeValidator:
    """Return a validator that calls a reader of `bundle.fields`. A refusal blames `name`, or else the field."""

    def validate(value: Any, info: ValidationInfo) -> Any:
        return reader(value, name or info.field_name, *limits)

    return BeforeValidator(validate)


def _optional_version(value: Any, name: str) -> int | None:
    return fields.version(value, name) if value else None


Flag = Annotated[bool, _read_by(fields.flag)]
OptionalFlag = Annotated[bool | None, _read_by(fields.optional_flag)]
Line = Annotated[str, _read_by(fields.line, _MAX_LINE)]
Object = Annotated[Json, _read_by(fields.mapping)]
Thumbnail = Annotated[bytes | None, BeforeValidator(decode_thumbnail)]
_Link = Annotated[str, _read_by(fields.line, _MAX_LINK, name="a link")]
_Credential = Annotated[str, _read_by(fields.line, _MAX_CREDENTIAL, name="the login")]


class CanvasBody(BaseModel):
    """A CanvasBody is the workflow that is open in ComfyUI's page."""

    workflow: Json
    prompt: Annotated[Json, _read_by(fields.mapping, name="the prompt")] = {}
    saved_workflow: Line = ""
    modified: Flag = False
    tab_id: Annotated[str, _read_by(fields.line, 100)] = ""

    @field_validator("workflow", mode="before")
    @classmethod
    def _check_workflow(cls, workflow: Any) -> Json | None:
        return check_workflow(workflow, hidden=False)

    def canvas(self) -> Canvas:
        return Canvas(self.workflow, self.prompt, self.saved_workflow or None, self.modified, self.tab_id or None)


class NewAppBody(CanvasBody):
    name: str | None = None
    description: str | None = None
    hide_workflow: Annotated[bool | None, _read_by(fields.optional_flag, name="hideWorkflow")] = Field(
        None, alias="hideWorkflow"
    )
    # Each is `<id on the canvas>.<widget>`.
    inputs: Annotated[list[str], _read_by(fields.sequence, MAX_FORM_FIELDS)] = []
    thumbnail: Thumbnail = Field(None, alias="thumbnail_b64")

    def options(self) -> PublishOptions:
        return PublishOptions(
            name=self.name, description=self.description, hide_workflow=self.hide_workflow, thumbnail=self.thumbnail
        )


class FollowBody(BaseModel):
    file: Line = ""


class RefreshBody(BaseModel):
    # The workflow files that are open with changes.
    unsaved: Annotated[list[str], _read_by(fields.sequence, _MAX_OPEN_FILES)] = []


class FormBody(FormChanges):
    """A FormBody has the form editor's changes, and perhaps a new picture."""

    thumbnail: Thumbnail = Field(None, alias="thumbnail_b64")


class TabPublishBody(BaseModel):
    """A TabPublishBody is the publish form. What it leaves out stays as it is published."""

    # The app that the user was shown as the one to update.
    id: Annotated[str, _read_by(fields.app_id, name="the app id")] = Field("", validate_default=True)
    creator_name: str | None = None
    hide_workflow: OptionalFlag = None
    tags: Annotated[list[str], _read_by(fields.sequence, MAX_TAGS)] | None = None
    tasks: Annotated[list[str], _read_by(fields.sequence, MAX_TASKS)] | None = None
    license: str | None = None
    changelog: str | None = None
    nsfw: OptionalFlag = None
    models: Annotated[dict[str, _Link | None], _read_by(fields.mapping)] = {}
    with_samples: OptionalFlag = None

    def options(self) -> PublishOptions:
        return PublishOptions(app_id=self.id, **self.model_dump(exclude={"id"}))


class PanelAppBody(BaseModel):
    """A PanelAppBody is an app as the panel sends it. In an update, what is left out stays."""

    manifest: Object = {}
    prompt: Any = None  # the validator of apps checks both graphs
    workflow: Any = None
    thumbnail: Thumbnail = Field(None, alias="thumbnail_b64")

    def graphs(self) -> Json:
        graphs = {"prompt": self.prompt, "workflow": self.workflow}
        return {name: graph for name, graph in graphs.items() if graph is not None}


class DisabledBody(BaseModel):
    disabled: Flag = False


class PageLogin(BaseModel):
    """A PageLogin is the Comfy account that ComfyUI's own page is signed in to."""

    api_key: _Credential = ""
    token: _Credential = ""


class ValuesBody(BaseModel):
    """A ValuesBody has the values for a run, and the account that pays for its partner nodes."""

    values: Object = {}
    masks: Object = {}  # by input, the name of a mask among ComfyUI's inputs
    login: PageLogin | None = None

    def account(self) -> ComfyAccount:
        if self.login and (self.login.api_key or self.login.token):
            return ComfyAccount(self.login.api_key, self.login.token)
        return ComfyAccount.from_environment()


class RunBody(ValuesBody):
    dry: Annotated[bool, BeforeValidator(bool)] = False  # as for the panel, any true value counts


class BatchBody(ValuesBody):
    each: dict[str, list[Any]] = {}
    count: int = 1
    confirmed: Flag = False  # the user has agreed to spend credits

    @field_validator("each", mode="before")
    @classmethod
    def _check_lists(cls, each: Any) -> dict[str, list[Any]]:
        lists = {}
        for key, values in fields.mapping(each, "each").items():
            lists[key] = fields.sequence(values, f'the values of "{fields.excerpt(key)}"', MAX_QUEUED)
        return lists

    @field_validator("count", mode="before")
    @classmethod
    def _check_count(cls, count: Any) -> int:
        return 1 if count is None else whole_number(count, "count")


class SetupBody(BaseModel):
    # The ids of the plan's items that the user ticked.
    items: Annotated[list[str], _read_by(fields.sequence, 3 * MAX_DEPENDENCIES)] = []


class AllowBody(BaseModel):
    # The identities of the findings of reach that the user was shown, and has allowed.
    allow_reach: list[str] = []


class SyncBody(AllowBody):
    """A SyncBody has a lock file as it was saved, and the ids of the apps and items that the user ticked."""

    lock_b64: Base64Bytes
    apps: list[str] = []
    items: list[str] = []
    own_files: list[str] = []


class InstallBody(AllowBody):
    """An InstallBody names the version that the user was asked about, or none for the latest."""

    version: Annotated[int | None, _read_by(_optional_version)] = None
    pin: Flag = False


class TabStarBody(BaseModel):
    starred: Flag = False


class NewExampleBody(BaseModel):
    """A NewExampleBody names an output of a run and, with `before`, the input file that it was made of."""

    run: Line = ""
    index: Annotated[int, _read_by(whole_number, name="an output's index")]
    before: Line = ""


class ArrangeExamplesBody(BaseModel):
    """An ArrangeExamplesBody names an example or a pair by ids, since another window may have changed the order."""

    ids: list[str] = []
    remove: Flag = False  # or else it moves to the front
