"""Replies. A field that the Worker does not send has a default, and unknown fields are ignored."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from ..bundle.fields import printable
from ..bundle.needs import Requirements
from ..bundle.public import Bundle

_Text = Annotated[str, BeforeValidator(lambda value: printable(value) if isinstance(value, str) else value)]
_Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class App(BaseModel):
    """An app's card. `get` adds `license` to `requirements`, and `own_apps` adds `status` and `reason`."""

    id: _Text
    slug: _Text
    name: _Text
    description: _Text = ""
    creator: _Text = "anonymous"
    version: int = 1
    hide_workflow: bool = False
    nsfw: bool = False
    hosted_only: bool = False
    pricing: Any = None
    stars: int = 0
    runs: int = 0
    score: int = 0
    created_at: int | None = None
    updated_at: int | None = None
    sha256: _Digest | None = None
    has_thumbnail: bool | None = None
    handle: _Text | None = None
    tags: list[_Text] = []
    license: _Text | None = None
    inputs: list[dict[str, Any]] | None = None
    outputs: list[dict[str, Any]] | None = None
    requirements: Requirements | None = None
    status: _Text | None = None
    reason: _Text | None = None


class Page(BaseModel):
    apps: list[App]
    next_cursor: str | None = None
    corrected_query: _Text | None = None


class Version(BaseModel):
    version: int = Field(ge=1, lt=2**31)
    sha256: _Digest
    size: int = Field(ge=0, lt=2**31)
    changelog: _Text = ""
    created_at: int = Field(ge=0, lt=2**40)
    yanked: bool = False
    withdrawn: bool = False


class Published(BaseModel):
    id: str
    slug: _Text
    version: int
    sha256: _Digest | None = None
    warnings: list[_Text] = []


class _Key(BaseModel):
    id: str
    created_at: int
    revoked_at: int | None
    current: bool


class Account(BaseModel):
    creator_id: str
    handles: list[str]
    keys: list[_Key]
    ban_reason: _Text | None
    stored_bytes: int
    quota_bytes: int | None


@dataclass(frozen=True)
class Download:
    """A checked app, ready to install. `sha256` is of the bytes that came."""

    registry: str
    app: App
    version: int
    sha256: str
    bundle: Bundle
    thumbnail: bytes | None
