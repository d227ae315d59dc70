"""Replies. A field that the Worker or an earlier release does not send has a default. Unknown fields are ignored."""

from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from typing_extensions import TypedDict

from ..bundle.dependencies.requirements import Needs, Requirements
from ..bundle.fields import printable
from ..bundle.model import Form, FormInput, FormOutput
from .access import Access, KeyScope, TokenScope
from .openapi_types import SOMETIMES, DocumentedAs, always_sent
from .requests import BlockKind

Status = Literal["live", "unpublished", "removed", "banned"]
ChangeKind = Literal[
    "publish", "yank", "unyank", "withdraw", "remove", "restore", "update", "erase", "withdraw-samples"
]

Text = Annotated[str, BeforeValidator(lambda value: printable(value) if isinstance(value, str) else value)]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_Time = Annotated[int, Field(ge=0, lt=2**40)]
_Model = TypeVar("_Model", bound=BaseModel)


class Reply(BaseModel):
    # Built at first use: a command reads few of them, and building all is a fifth of its start.
    model_config = ConfigDict(json_schema_extra=always_sent, defer_build=True)


class Ok(Reply):
    ok: Literal[True] = True


class Error(Reply):
    error: str


class Preview(Reply):
    """For a card. Its addresses are paths from the registry's base."""

    still: Text
    clip: Text | None = None


class Example(Reply):
    """Its addresses are paths from the registry's base. Audio has no size and no picture."""

    id: Annotated[Digest, Field(description="The SHA-256 of what was uploaded.")]
    url: Text
    kind: Annotated[Text, DocumentedAs(Literal["image", "video", "audio"])]
    width: int | None = None
    height: int | None = None
    poster: Annotated[Text | None, Field(description="A WebP of at most 768 pixels.")] = None
    still: Annotated[Text | None, Field(description="A WebP of at most 400 pixels.")] = None
    clip: Annotated[Text | None, Field(description="A small silent WebM of its start, if it moves.")] = None
    pair: Annotated[Text | None, DocumentedAs(Literal["before", "after"] | None)] = None


class Uploaded(Ok):
    id: Digest


class Card(Reply):
    id: Text
    slug: Text
    name: Text
    description: Text = ""
    creator: Text = "anonymous"
    version: int = 1
    hide_workflow: bool = False
    nsfw: bool = False
    hosted_only: bool = False
    pricing: Any = None
    stars: int = 0
    runs: int = 0
    score: int = 0
    created_at: Annotated[int | None, DocumentedAs(int)] = None
    updated_at: Annotated[int | None, DocumentedAs(int)] = None
    sha256: Annotated[Digest | None, DocumentedAs(Digest)] = None
    has_thumbnail: Annotated[bool | None, DocumentedAs(bool)] = None
    handle: Annotated[Text | None, DocumentedAs(str)] = None
    tags: list[Text] = []
    download_size: Annotated[int | None, Field(description="Of its models in bytes, if all are known.")] = None
    tasks: list[Text] = []
    preview: Preview | None = None


class _Licensed(Card):
    license: Text | None = None


class Detail(_Licensed):
    inputs: Annotated[list[dict[str, Any]] | None, DocumentedAs(list[FormInput])] = None
    outputs: Annotated[list[dict[str, Any]] | None, DocumentedAs(list[FormOutput])] = None
    requirements: Annotated[Requirements | None, DocumentedAs(Requirements)] = None
    spends_credits: Annotated[bool, SOMETIMES, Field(description="It uses partner nodes.")] = False
    vram_gb: Annotated[float | None, DocumentedAs(float), SOMETIMES, Field(description="If its creator states it.")] = (
        None
    )
    examples: list[Example] = []
    translations: Annotated[
        dict[Text, dict[Text, Text]], SOMETIMES, Field(description="`name` and `description`, by language.")
    ] = {}
    abridged: Annotated[bool, SOMETIMES, Field(description="Its lists are cut short. The bundle has all.")] = False

    @property
    def form(self) -> Form:
        """`inputs` and `outputs`, typed, without any that this program cannot read."""
        return Form(inputs=_readable(FormInput, self.inputs), outputs=_readable(FormOutput, self.outputs))

    @property
    def needs(self) -> Needs | None:
        """`requirements`, typed."""
        return Needs.from_json(self.requirements, self.spends_credits) if self.requirements else None


class _Owned(_Licensed):
    status: Annotated[Text | None, DocumentedAs(Status)] = None
    reason: Text | None = None
    marked_nsfw: Annotated[bool | None, DocumentedAs(bool), Field(description="A moderator has marked it.")] = None
    thumbnail_chosen: Annotated[bool, SOMETIMES, Field(description="Its creator set or removed it by hand.")] = False


class OwnedApp(_Owned):
    creator_id: str | None


class App(_Owned, Detail):
    """An app's card. `get` adds its form and needs. `own_apps` adds `license`, `status`, `reason`, `marked_nsfw`."""


class Understood(Reply):
    """How a query was read as a wish."""

    tasks: list[Text]
    words: list[Text] = Field(description="Without filler.")
    first: int = Field(default=0, description="How many of this page's apps come before, as they match every word.")


class TaskName(Reply):
    name: Text
    titles: dict[str, Text] = Field(description="By language.")


class Tasks(Reply):
    tasks: list[TaskName]
    unused: list[TaskName] = Field(default=[], description="No app has these yet, but a creator may state them.")


class SuggestedApp(Reply):
    id: Text
    slug: Text
    name: Text


class Suggestions(Reply):
    tasks: list[TaskName]
    tags: list[Text]
    models: list[Text]
    apps: list[SuggestedApp]


class Page(Reply):
    apps: Annotated[list[App], DocumentedAs(list[Card])]
    next_cursor: str | None = None
    corrected_query: Annotated[Text | None, DocumentedAs(str), SOMETIMES] = None
    understood: Annotated[Understood | None, DocumentedAs(Understood), SOMETIMES] = None


class DetailReply(Reply):
    app: Detail


class Published(Reply):
    id: str
    slug: Text
    version: int
    sha256: Annotated[Digest | None, DocumentedAs(Digest)] = None
    warnings: list[Text] = []


class PublishReply(Published, Ok):
    pass


class Promoted(PublishReply):
    changed: bool = Field(description="False if the registry had this version already.")


class Edited(PublishReply):
    changed: bool = Field(description="False if the app had all of this already, so that no version was made.")


class Version(Reply):
    version: int = Field(ge=1, lt=2**31)
    sha256: Digest
    size: int = Field(ge=0, lt=2**31)
    changelog: Text = ""
    created_at: _Time
    yanked: bool = False
    withdrawn: bool = False


class Versions(Reply):
    versions: list[Version]
    next_before: Annotated[
        int | None, DocumentedAs(int), SOMETIMES, Field(description="Versions below it are missing or lack changelogs.")
    ] = None


class Day(TypedDict):  # thirty models would cost a reply a sixth of its time
    day: str
    stars: int
    runs: int


class Activity(Reply):
    days: list[Day]


class StarState(Reply):
    starred: bool = False


class Starred(StarState, Ok):
    pass


class Key(Reply):
    id: str
    created_at: int
    revoked_at: int | None
    current: bool
    scope: Annotated[Text | None, DocumentedAs(KeyScope)] = None
    apps: list[Text] | None = None
    name: Text = ""


class Granted(Reply):
    """What the registry asks for, and the access token that came, if it is valid."""

    access: Annotated[Text, DocumentedAs(Access)]
    name: Text | None
    scope: Annotated[Text | None, DocumentedAs(TokenScope | None)]
    expires_at: int | None


class KeyAdded(Ok):
    id: str


class Recovered(KeyAdded):
    revoked: list[str] = Field(default=[], description="The ids of the keys that this revoked.")


class Account(Reply):
    creator_id: str
    handles: list[str]
    keys: list[Key]
    ban_reason: Text | None
    stored_bytes: int
    quota_bytes: int | None


class OwnApps(Reply):
    apps: list[OwnedApp]
    next_cursor: Annotated[str | None, DocumentedAs(str), SOMETIMES] = None


class OwnSamples(Reply):
    samples: list[Digest] = Field(description="Of every version, the newest first, up to 1,000.")


class ReportedApp(Reply):
    app: OwnedApp
    count: int
    reasons: list[str] = Field(description="The first 20 distinct ones, newest first.")
    reason_count: int = Field(description="How many distinct ones there are.")
    first_at: int
    last_at: int


class Reports(Reply):
    reports: list[ReportedApp]
    next_cursor: str | None = None


class Reason(Reply):
    reason: str
    count: int
    first_at: int
    last_at: int


class Reasons(Reply):
    reasons: list[Reason]
    next_cursor: str | None = None


class Counted(Ok):
    count: int


class Transferred(Ok):
    slug: str


class Blocked(Reply):
    kind: BlockKind
    name: str
    reason: str
    apps: list[OwnedApp]


class Blocklist(Reply):
    blocklist: list[Blocked]


class AuditEntry(Reply):
    id: int
    created_at: int
    actor: str
    action: str
    subject: str
    detail: str


class AuditLog(Reply):
    entries: list[AuditEntry]


class MirroredApp(Reply):
    slug: str
    slugs: list[str] = []
    creator: str
    handle: str
    tags: list[str] = []
    tasks: list[str] = Field(default=[], description="Those that its creator has set.")
    license: str = ""
    nsfw: bool
    thumbnail_sha256: str | None = None
    examples: list[Example] = []
    created_at: _Time
    updated_at: _Time
    versions: list[Version] = []


class Change(Reply):
    """A mirror needs only `id` and `app`, so a kind that it does not know cannot stop it."""

    seq: int = 0
    kind: Annotated[str, DocumentedAs(ChangeKind)] = "update"
    id: str
    version: int | None = None
    created_at: int = 0
    app: MirroredApp | None


class Changes(Reply):
    changes: list[Change]
    next_cursor: str = Field(pattern=r"^[\w=-]{1,200}$")


def _readable(kind: type[_Model], items: list[dict[str, Any]] | None) -> list[_Model]:
    found = []
    for item in items or []:
        with suppress(ValidationError):
            found.append(kind.model_validate(item))
    return found
