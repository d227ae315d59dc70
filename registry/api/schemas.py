"""Request bodies and reply envelopes, as the OpenAPI document states them."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from ..bundle import limits
from ..services.catalogue import replies

CreatorKey = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
StarKey = Annotated[str, Field(pattern="^[0-9a-zA-Z-]{4,64}$")]
Object = dict[str, Any]


class Error(TypedDict):
    error: str


class PromptNode(TypedDict):
    class_type: Annotated[str, Field(min_length=1, max_length=limits.MAX_IDENTIFIER)]
    inputs: Object


class Workflow(TypedDict):
    nodes: list[Any]


class AppFields(TypedDict):
    id: Annotated[str, Field(json_schema_extra={"format": "uuid"})]
    name: Annotated[str, Field(min_length=1, description=f"Cut at {limits.MAX_NAME} characters.")]
    description: NotRequired[Annotated[str, Field(description=f"Markdown, cut at {limits.MAX_DESCRIPTION}.")]]
    version: NotRequired[Annotated[int, Field(le=limits.MAX_VERSION, description="The least that it may become.")]]
    hide_workflow: NotRequired[bool]
    nsfw: NotRequired[bool]
    app_mode: NotRequired[Annotated[Object, Field(description="The run form: inputs and outputs.")]]
    deps: NotRequired[Object]
    pricing_json: NotRequired[Annotated[str, Field(max_length=limits.MAX_PRICING, description="JSON text.")] | None]
    hosted_only: NotRequired[bool]
    tags: NotRequired[Annotated[list[str], Field(max_length=limits.MAX_TAGS, description="Kept if omitted.")]]
    license: NotRequired[Annotated[str, Field(description="Kept if omitted.")]]
    changelog: NotRequired[str]


class PublishBody(TypedDict):
    creator_key: CreatorKey
    creator_name: NotRequired[str]
    app: AppFields
    prompt: Annotated[dict[str, PromptNode], Field(min_length=1, max_length=limits.MAX_NODES)]
    workflow: NotRequired[Annotated[Workflow | None, Field(description="Required unless hidden; refused if hidden.")]]
    thumbnail_b64: NotRequired[Annotated[str, Field(description="A PNG, JPEG or WebP of at most 5 MiB.")]]


class Form(TypedDict):
    inputs: list[replies.FormInput]
    outputs: list[replies.FormOutput]
    importedFromFrontend: NotRequired[bool]


class Manifest(TypedDict):
    id: str
    name: str
    description: str
    hideWorkflow: bool
    appMode: Form
    deps: Object
    pricing_json: NotRequired[str]
    hosted_only: NotRequired[bool]


class Bundle(TypedDict):
    format: Literal[1]
    manifest: Manifest
    prompt: dict[str, PromptNode]
    workflow: NotRequired[Workflow]


class StarBody(TypedDict):
    star_key: StarKey


class RanBody(TypedDict, total=False):
    star_key: StarKey


class ReportBody(TypedDict, total=False):
    reason: Annotated[str, Field(description=f"Cut at {limits.MAX_REASON} characters.")]


class KeyBody(TypedDict):
    key: CreatorKey


class ReasonBody(TypedDict):
    reason: Annotated[str, Field(min_length=1, description="The owner sees it.")]


class NoteBody(TypedDict, total=False):
    note: str


class NsfwBody(TypedDict):
    nsfw: bool


class TransferBody(TypedDict):
    to: Annotated[str, Field(description="A handle, a creator id, or the id of one of that creator's apps.")]


class BlockBody(TypedDict):
    kind: Literal["pack", "class"]
    name: str
    reason: NotRequired[str]


class DetailReply(TypedDict):
    app: replies.Detail


class Versions(TypedDict):
    versions: list[replies.Version]


class Activity(TypedDict):
    days: list[replies.Day]


class StarState(TypedDict):
    starred: bool


class Starred(replies.Ok):
    starred: bool


class OwnApps(TypedDict):
    apps: list[replies.OwnedApp]


class KeyAdded(replies.Ok):
    id: str


class Reports(TypedDict):
    reports: list[replies.ReportedApp]


class Counted(replies.Ok):
    count: int


class Transferred(replies.Ok):
    slug: str


class Blocklist(TypedDict):
    blocklist: list[replies.Blocked]


class AuditLog(TypedDict):
    entries: list[replies.AuditEntry]
