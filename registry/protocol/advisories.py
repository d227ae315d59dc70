"""A registry is asked what has become of the versions that someone has installed."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, model_validator

from ..bundle import fields
from ..bundle.errors import InvalidApp
from ..bundle.jsonio import Json
from .reply_types import DocumentedAs, Reply, Text

MAX_ASKED = 1_000

AdvisoryKind = Literal["erased", "taken-down", "blocked", "unpublished", "yanked"]  # the gravest first

_WHAT_HAPPENED = {
    "erased": "was erased from its registry",
    "taken-down": "was taken down by its registry's moderators",
    "blocked": "uses a node or a pack that its registry has blocked",
    "unpublished": "was unpublished",
    "yanked": "is at a version that its creator has yanked",
}


class InstalledVersion(BaseModel):
    id: Annotated[str, Field(pattern=f"^{fields.UUID.pattern}$")]
    version: Annotated[int, Field(ge=0, lt=2**31)]


class AdvisoriesBody(BaseModel):
    apps: Annotated[list[InstalledVersion], Field(max_length=MAX_ASKED)]

    @model_validator(mode="before")
    @classmethod
    def _checked(cls, sent: Json) -> Json:
        apps = sent.get("apps")
        if not isinstance(apps, list) or len(apps) > MAX_ASKED or not all(isinstance(app, dict) for app in apps):
            raise InvalidApp(f"apps must be a list of at most {MAX_ASKED:,} objects, each with an id and a version")
        return {"apps": [{"id": fields.app_id(app.get("id")), "version": _version(app.get("version"))} for app in apps]}


def _version(value: Any) -> int:
    if type(value) is not int or not 0 <= value < 2**31:
        raise InvalidApp("each version must be a version's number")
    return value


class Advisory(Reply):
    """An Advisory is the gravest thing that has happened to a version of an app."""

    id: Text
    version: int
    kind: Annotated[Text, DocumentedAs(AdvisoryKind)]
    reason: Text = Field(default="", description="The public reason, which may be empty.")
    harmful: bool = Field(default=False, description="A moderator says that installed copies should not run unasked.")
    blocked: Text | None = Field(default=None, description="The blocked pack or class, if the app is listed.")

    def sentence(self, app_name: str) -> str:
        """Return what happened and why, in English. The app's name is the caller's, as the registry may not tell it."""
        text = f"{app_name} {_WHAT_HAPPENED.get(self.kind, 'has an advisory from its registry')}"
        if self.blocked:
            text += f" ({self.blocked})"
        if self.harmful:
            text += ", and is marked as harmful"
        if self.reason:
            text += f": {self.reason.rstrip('.')}"
        return f"{text}."


class Advisories(Reply):
    advisories: list[Advisory] = Field(description="At most one for each version, in the order of the question.")
