"""The shapes that services return and the API serves. The OpenAPI document is made from them."""

import json
from collections.abc import Sequence
from typing import Any, Literal, NotRequired, cast

import msgspec
from typing_extensions import TypedDict

from ...bundle.needs import Requirements
from ...storage.changes import Kind
from ...storage.database.connections import Record

Status = Literal["live", "unpublished", "removed", "banned"]


class Ok(TypedDict):
    ok: Literal[True]


class Card(TypedDict):
    id: str
    slug: str
    name: str
    description: str
    creator: str
    version: int
    hide_workflow: bool
    nsfw: bool
    hosted_only: bool
    pricing: Any
    stars: int
    runs: int
    score: int
    created_at: int
    updated_at: int
    sha256: str
    has_thumbnail: bool
    handle: str
    tags: list[str]


class FormInput(TypedDict):
    nodeId: int
    widget: str
    label: str
    kind: Literal["text", "number", "combo", "toggle", "image", "video", "model", "seed", "color"]
    choices: NotRequired[list[Any]]
    default: NotRequired[Any]
    min: NotRequired[float]
    max: NotRequired[float]
    step: NotRequired[float]
    seedBehavior: NotRequired[str]
    control_after_generate: NotRequired[str]
    nodeType: NotRequired[str]


class FormOutput(TypedDict):
    nodeId: int
    kind: Literal["images", "video", "text"]


class Detail(Card):
    license: str | None
    inputs: list[FormInput]
    outputs: list[FormOutput]
    requirements: Requirements


class Page(TypedDict):
    apps: list[Card]
    next_cursor: str | None
    corrected_query: NotRequired[str]


class Published(Ok):
    id: str
    slug: str
    version: int
    sha256: str
    warnings: list[str]


class Version(TypedDict):
    version: int
    sha256: str
    size: int
    changelog: str
    created_at: int
    yanked: bool
    withdrawn: bool


class Day(TypedDict):
    day: str
    stars: int
    runs: int


class OwnedApp(Card):
    status: Status
    reason: str | None
    creator_id: str | None


class Key(TypedDict):
    id: str
    created_at: int
    revoked_at: int | None
    current: bool


class Account(TypedDict):
    creator_id: str
    handles: list[str]
    keys: list[Key]
    ban_reason: str | None
    stored_bytes: int
    quota_bytes: int | None


class ReportedApp(TypedDict):
    app: OwnedApp
    count: int
    reasons: list[str]
    first_at: int
    last_at: int


class Blocked(TypedDict):
    kind: Literal["pack", "class"]
    name: str
    reason: str
    apps: list[OwnedApp]


class AuditEntry(TypedDict):
    id: int
    created_at: int
    actor: str
    action: str
    subject: str
    detail: str


class MirroredApp(TypedDict):
    slug: str
    slugs: list[str]
    creator: str
    handle: str
    tags: list[str]
    license: str
    nsfw: bool
    thumbnail_sha256: str | None
    created_at: int
    updated_at: int
    versions: list[Version]


class Change(TypedDict):
    seq: int
    kind: Kind
    id: str
    version: int | None
    created_at: int
    app: MirroredApp | None


class Changes(TypedDict):
    changes: list[Change]
    next_cursor: str


def card_json(row: Record) -> bytes:
    # By position, which is several times faster than by name, and this runs for every card on a page.
    return b'%b,"stars":%d,"runs":%d,"score":%d}' % (row[1][:-1], row[2], row[3], row[4])


def card(row: Record) -> Card:
    return cast(Card, json.loads(card_json(row)))


def page_json(rows: Sequence[Record], **rest: str | None) -> bytes:
    """A `Page`, whose cards are never parsed."""
    return msgspec.json.encode({"apps": [msgspec.Raw(card_json(row)) for row in rows], **rest})


def owned_app(row: Record) -> OwnedApp:
    return {**card(row), "status": row.status, "reason": row.reason, "creator_id": row.creator_id}


def version(row: Record) -> Version:
    return cast(Version, row._asdict())
