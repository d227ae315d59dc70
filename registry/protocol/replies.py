"""These are the replies of /v1. A field that the Worker does not send has a default, and unknown fields are ignored."""

from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from ..bundle.credit import Credit
from . import app_info
from .access import Access, KeyScope, TokenScope
from .reply_types import SOMETIMES, Digest, DocumentedAs, Reply, Text
from .reports import ReportKind
from .requests import BlockKind

ChangeKind = Literal[
    "publish", "yank", "unyank", "withdraw", "remove", "restore", "update", "erase", "withdraw-samples"
]


_Time = Annotated[int, Field(ge=0, lt=2**40)]


class Ok(Reply):
    ok: Literal[True] = True


class Error(Reply):
    error: str


class Uploaded(Ok):
    id: Digest


class Understood(Reply):
    """Understood says how a query was read as a wish."""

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
    apps: Annotated[list[app_info.App], DocumentedAs(list[app_info.Card])]
    next_cursor: str | None = None
    corrected_query: Annotated[Text | None, DocumentedAs(str), SOMETIMES] = None
    understood: Annotated[Understood | None, DocumentedAs(Understood), SOMETIMES] = None


class DetailReply(Reply):
    app: app_info.Detail


class Published(Reply):
    id: str
    slug: Text
    version: int
    sha256: Annotated[Digest | None, DocumentedAs(Digest)] = None
    warnings: list[Text] = Field(default=[])
    held: bool = Field(default=False, description="True while the app waits for a moderator, and is not public.")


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
        int | None, DocumentedAs(int), SOMETIMES, Field(description="Send it as `before` for the older versions.")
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
    """Granted says what the registry asks for, and describes the access token that came, if it is valid."""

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
    apps: list[app_info.OwnedApp]
    next_cursor: Annotated[str | None, DocumentedAs(str), SOMETIMES] = None


class AppsWithReach(Reply):
    apps: list[app_info.OwnedApp]
    next_cursor: str | None = None


class OwnSamples(Reply):
    samples: list[Digest] = Field(description="Of every version, the newest first, up to 1,000.")


class ReportedApp(Reply):
    app: app_info.OwnedApp
    count: int
    kinds: list[ReportKind] = Field(description="The gravest first.")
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
    kinds: list[ReportKind]
    contacts: list[str] = Field(description="Of the first 20 reporters who left one.")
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
    apps: list[app_info.OwnedApp]


class Blocklist(Reply):
    blocklist: list[Blocked]


class AuditName(Reply):
    name: str = Field(description="An app's slug, or `@` and a creator's handle.")
    app_id: str = Field(description="The app, or the creator's newest.")


class AuditEntry(Reply):
    id: int
    created_at: int
    actor: str
    action: str
    subject: str
    detail: str
    names: dict[str, AuditName] = Field(default={}, description="What the ids in this entry stand for.")

    def named(self, ref: str) -> str:
        if ref in self.names:
            return self.names[ref].name
        return ref


class AuditLog(Reply):
    entries: list[AuditEntry]


class MirroredApp(Reply):
    """A MirroredApp is an app as it is now, with the versions that a change concerns."""

    slug: str
    slugs: list[str] = Field(default=[])
    creator: str
    handle: str
    tags: list[str] = Field(default=[])
    tasks: list[str] = Field(default=[], description="Those that its creator has set.")
    license: str = ""
    nsfw: bool
    verified: bool = False
    featured: bool = False
    based_on: Credit | None = None
    thumbnail_sha256: str | None = None
    examples: list[app_info.Example] = Field(default=[])
    created_at: _Time
    updated_at: _Time
    versions: list[Version] = Field(default=[])


class Change(Reply):
    """A Change is one entry of the feed. A mirror needs only `id` and `app`, so an unknown kind cannot stop it."""

    seq: int = 0
    kind: Annotated[str, DocumentedAs(ChangeKind)] = "update"
    id: str
    version: int | None = None
    created_at: int = 0
    app: MirroredApp | None


class Changes(Reply):
    changes: list[Change]
    next_cursor: str = Field(pattern=r"^[\w=-]{1,200}$")
