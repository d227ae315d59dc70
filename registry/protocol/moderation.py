"""These are the bodies and replies with which moderators deal with many apps at once, and with held ones."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from ..bundle import fields
from ..bundle.errors import InvalidApp
from .app_info import OwnedApp
from .reply_types import Reply
from .requests import RemovalBody

MAX_CLEARED = 900  # so that their ids fit a small request body
Sign = Literal["address", "graph", "link"]
Caution = Literal["verified", "featured", "original"]


def _app_ids(value: Any) -> list[str]:
    return [fields.app_id(app_id) for app_id in fields.sequence(value, "a list of app ids", MAX_CLEARED)]


def _flag(name: str) -> BeforeValidator:
    return BeforeValidator(lambda value: fields.flag(value, name))


class ErasureBody(RemovalBody):
    may_return: Annotated[bool, _flag("may_return")] = Field(
        default=False, description="The same content may be uploaded again. This cannot be taken back."
    )

    def for_audit_log(self) -> str:
        if self.may_return:
            return f"{super().for_audit_log()}; may be uploaded again"
        return super().for_audit_log()


class ClearanceBody(RemovalBody):
    """A ClearanceBody names each app, so that it hits none that came after the moderator looked."""

    apps: Annotated[list[str], BeforeValidator(_app_ids)] = Field(description="The ids of the apps to take down.")
    spare: Annotated[list[str], BeforeValidator(_app_ids)] = Field(
        default=[], description="These apps stay, and their creators are not banned."
    )
    ban: Annotated[bool, _flag("ban")] = Field(default=False, description="Also ban the apps' creators.")
    dry: Annotated[bool, _flag("dry")] = Field(default=False, description="Only say what it would hit.")

    def chosen(self) -> list[str]:
        chosen = sorted(set(self.apps) - set(self.spare))
        if not chosen:
            raise InvalidApp("choose at least one app")
        return chosen


class WaveQuery(BaseModel):
    wave: str = Field(default="", description="A wave's id: `address:APP_ID`, `graph:APP_ID` or `link:SITE`.")


class Wave(Reply):
    """A Wave is a group of recent apps that share a sign."""

    id: str = Field(description="The sign and the id of one of the apps, or the link. It holds nothing of an address.")
    sign: Sign
    link: str | None
    app_count: int
    creator_count: int
    names: list[str] = Field(description="Of its first few apps.")
    first_at: int
    last_at: int


class Waves(Reply):
    waves: list[Wave]


class WaveApp(Reply):
    app: OwnedApp
    cautions: list[Caution] = Field(description="Why it should probably be spared.")
    other_apps: int = Field(description="How many more apps a ban of its creator would hide.")


class WaveApps(Reply):
    sign: Sign
    link: str | None
    apps: list[WaveApp] = Field(description=f"The oldest {MAX_CLEARED} that are not yet taken down or banned.")
    total: int


class Cleared(Reply):
    id: int | None = Field(description="To undo it with. Null if it was dry.")
    apps: list[OwnedApp] = Field(description="Those that are taken down, as they were before.")
    creators: list[str] = Field(description="The ids of those who are banned.")
    other_apps: list[OwnedApp] = Field(description="The bans hide these too.")


class Clearance(Reply):
    id: int
    created_at: int
    actor: str
    reason: str
    undone_at: int | None
    app_count: int = Field(description="How many takedowns undoing it would lift.")
    creator_count: int = Field(description="How many bans undoing it would lift.")


class Clearances(Reply):
    clearances: list[Clearance]


class Undone(Reply):
    app_count: int
    creator_count: int


class HeldApps(Reply):
    apps: list[OwnedApp]
    next_cursor: str | None = None
