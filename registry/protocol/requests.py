"""These are the bodies and queries of /v1. Making one checks it, and raises `InvalidApp` with the client's sentence."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from ..bundle import fields, limits
from ..bundle.errors import InvalidApp, NotFound
from ..bundle.jsonio import Json
from .access import KeyScope
from .reply_types import DocumentedAs
from .reports import MAX_CONTACT, ReportKind

BlockKind = Literal["pack", "class"]
_MAX_KEY_APPS = 100
STAR_KEY = re.compile(r"[0-9a-zA-Z-]{4,64}")


def whole_number(text: str | None, name: str) -> int | None:
    """Read a number from a URL, where an empty value counts as none."""
    if not text:
        return None
    if not re.fullmatch("[0-9]{1,18}", text):
        raise InvalidApp(f"{name} must be a whole number")
    return int(text)


def version_number(text: str | None) -> int | None:
    """Read a version's number from a URL. One that is too large for the database names no version."""
    number = whole_number(text, "version")
    if number is not None and number >= 2**31:
        raise NotFound("this app has no such version")
    return number


def _star_key(value: Any) -> str:
    if not isinstance(value, str) or not STAR_KEY.fullmatch(value):
        raise InvalidApp("a star key of 4 to 64 letters, digits or dashes is required")
    return value


def _optional_star_key(value: Any) -> str | None:
    if value in (None, ""):
        return None
    return _star_key(value)


def _new_key(value: Any) -> str:
    if not isinstance(value, str) or not fields.CREATOR_KEY.fullmatch(value):
        raise InvalidApp("key must be 64 lowercase hex characters")
    return value


def key_name(value: Any) -> str:
    if isinstance(value, str) and fields.CREATOR_KEY.search(value.lower()):
        raise InvalidApp("a key's name is stored and shown, so it must not hold a key")
    return fields.line(value, "the key's name", limits.MAX_KEY_NAME)


def _optional_text(value: Any, info: ValidationInfo) -> str | None:
    if value is None:
        return None
    return fields.text(value, str(info.field_name), limits.MAX_DESCRIPTION)


def _remark(value: Any, info: ValidationInfo) -> str:
    return fields.line(value, str(info.field_name), limits.MAX_REASON)


def _required_reason(value: Any, info: ValidationInfo) -> str:
    reason = _remark(value, info)
    if not reason:
        raise InvalidApp("a reason is required: the owner will see it")
    return reason


def _optional_remark(value: Any, info: ValidationInfo) -> str | None:
    if value is None:
        return None
    return _remark(value, info)


def _one_of(choices: Any, name: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        allowed = get_args(choices)
        if value not in allowed:
            raise InvalidApp(f"{name} must be " + " or ".join(f'"{choice}"' for choice in allowed))
        return value

    return BeforeValidator(check)


def _contact(value: Any) -> str:
    contact = fields.line(value, "contact", MAX_CONTACT + 1)
    if len(contact) > MAX_CONTACT:  # a cut one would reach nobody
        raise InvalidApp(f"contact is longer than {MAX_CONTACT} characters")
    return contact


def _app_ids(value: Any) -> list[str] | None:
    if value is None:
        return None
    if not isinstance(value, list) or not 1 <= len(value) <= _MAX_KEY_APPS:
        raise InvalidApp(f"apps must be a list of 1 to {_MAX_KEY_APPS} app ids")
    return [fields.app_id(app_id) for app_id in value]


def _matching(pattern: re.Pattern[str]) -> DocumentedAs:
    return DocumentedAs(Annotated[str, Field(pattern=f"^{pattern.pattern}$")])


_StarKey = Annotated[str, BeforeValidator(_star_key), _matching(STAR_KEY)]
_Remark = Annotated[str, BeforeValidator(_remark)]
_Number = Annotated[
    int | None, BeforeValidator(lambda text, info: whole_number(text, info.field_name)), DocumentedAs(int)
]
_Term = Annotated[str, BeforeValidator(lambda text: fields.printable(text).strip())]


class _Request(BaseModel):
    """A request ignores unknown fields, as the Worker does."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, sent: Mapping[str, Any]) -> Json:
        known = cls.__pydantic_fields__
        if cls.model_config.get("extra") == "forbid":
            for name in sent:
                if name not in known:
                    raise InvalidApp(f'"{fields.excerpt(name, 40)}" is not a field here: use {", ".join(known)}')
        # A missing field is read as null, so that its own rule says what is wanted.
        return {name: sent.get(name) for name, field in known.items() if name in sent or field.is_required()}


class _StrictRequest(_Request):
    """A strict request refuses unknown fields, since an owner's or a moderator's typo could do harm."""

    model_config = ConfigDict(extra="forbid")


class ListQuery(_Request):
    """A ListQuery is never wrong: what cannot be read is ignored."""

    sort: _Term = Field(
        default="", description="new (the default, also for any unknown value), stars, trending or relevance."
    )
    q: _Term = Field(default="", description="Words, or a wish.")
    creator: _Term = Field(default="", description="A display name, ignoring case.")
    handle: _Term = Field(default="", description="A creator's handle.")
    tag: _Term = Field(default="", description="A tag, ignoring case.")
    model: _Term = Field(default="", description="A model's file name, with or without its extension.")
    node: _Term = Field(default="", description="A node class or a node pack.")
    output: _Term = Field(default="", description="images, video, audio, 3d or text.")
    task: _Term = Field(default="", description="A task's name, such as image-to-video.")
    max_gb: _Term = Field(default="", description="The most to download, in 10^9 bytes. An unknown size does not pass.")
    credits: _Term = Field(default="", description="0 leaves out apps with partner nodes.")
    reach: _Term = Field(default="", description="0 keeps only apps in which no reach was found.")
    featured: _Term = Field(default="", description="1 keeps only featured apps.")
    nsfw: _Term = Field(default="", description="1 includes NSFW apps.")
    limit: _Term = Field(default="", description="24 by default, clamped to 1..100; ignored if unreadable.")
    cursor: _Term = Field(default="", description="The previous page's next_cursor; ignored if unreadable.")


class SuggestQuery(_Request):
    q: _Term = Field(default="", description="What has been typed so far.")
    language: _Term = Field(default="", description="Such as `ru`. Apps that have a name in it are given by that name.")


class BundleQuery(_Request):
    version: Annotated[int | None, BeforeValidator(version_number), DocumentedAs(Annotated[int, Field(ge=1)])] = Field(
        default=None, description="An earlier version."
    )


class VersionsQuery(_Request):
    before: _Number = Field(default=None, description="The previous reply's next_before.")


class FeedPlace(NamedTuple):
    """A FeedPlace is after the change `seq`; or inside it, after that version and so many slugs."""

    seq: int
    version: int = 0
    slugs: int = 0

    @property
    def is_inside(self) -> bool:
        return bool(self.version or self.slugs)

    def as_cursor(self) -> str:
        if self.is_inside:
            return f"{self.seq}-{self.version}-{self.slugs}"
        return str(self.seq)


def _feed_place(cursor: str) -> FeedPlace:
    inside = re.fullmatch("([0-9]{1,18})-([0-9]{1,10})-([0-9]{1,9})", cursor)
    if inside:
        return FeedPlace(*map(int, inside.groups()))
    return FeedPlace(whole_number(cursor, "cursor") or 0)


class ChangesQuery(_Request):
    cursor: Annotated[FeedPlace, BeforeValidator(_feed_place), DocumentedAs(str)] = Field(
        default_factory=lambda: FeedPlace(0), description="The previous reply's next_cursor."
    )


class PageQuery(_Request):
    cursor: Annotated[_Number, DocumentedAs(str)] = Field(default=None, description="The previous reply's next_cursor.")


class StarQuery(_Request):
    key: _StarKey = Field(description="The star key.")


class AuditQuery(_Request):
    subject: str = Field(default="", description="An app's id or slug, or a creator's id, handle or name.")
    before: _Number = Field(default=None, description="An entry's id.")


class BlockQuery(_Request):
    kind: Annotated[BlockKind, _one_of(BlockKind, "kind")] = Field(description="pack or class.")
    name: Annotated[str, BeforeValidator(lambda value: fields.line(value, "name", limits.MAX_IDENTIFIER))] = Field(
        description="Its name."
    )


class StarBody(_Request):
    star_key: _StarKey


class RanBody(_Request):
    star_key: Annotated[str | None, BeforeValidator(_optional_star_key), DocumentedAs(_StarKey | None)] = None


class ReportBody(_Request):
    reason: Annotated[str, BeforeValidator(lambda value: fields.text(value, "reason", limits.MAX_REASON))] = Field(
        default="", description=f"Cut at {limits.MAX_REASON} characters."
    )
    kind: Annotated[ReportKind, _one_of(ReportKind, "kind")] = "other"
    contact: Annotated[str, BeforeValidator(_contact)] = Field(default="", description="Only moderators see it.")


class NewKey(_StrictRequest):
    key: Annotated[str, BeforeValidator(_new_key), _matching(fields.CREATOR_KEY)]
    name: Annotated[str, BeforeValidator(key_name)] = Field(default="", description="To tell it from your others.")


class KeyBody(NewKey):
    scope: Annotated[KeyScope, _one_of(KeyScope, "scope")] = "full"
    apps: Annotated[list[Annotated[str, _matching(fields.UUID)]] | None, BeforeValidator(_app_ids)] = Field(
        None, description=f"The ids of the only apps that a `publish` key may publish: 1 to {_MAX_KEY_APPS}."
    )


class EditBody(_StrictRequest):
    """An EditBody changes an app's name or description. What is left out stays as it is."""

    name: Annotated[str | None, BeforeValidator(_optional_text)] = None
    description: Annotated[str | None, BeforeValidator(_optional_text)] = None


class ReasonBody(_StrictRequest):
    reason: Annotated[str, Field(min_length=1), BeforeValidator(_required_reason)] = Field(
        description="The owner sees it."
    )


class RemovalBody(ReasonBody):
    """A RemovalBody takes an app down or erases it. What is left out stays as an earlier removal set it."""

    public_reason: Annotated[str | None, BeforeValidator(_optional_remark)] = Field(
        default=None, description="Anyone who asks for the app's advisories sees it."
    )
    harmful: Annotated[bool | None, BeforeValidator(lambda value: fields.optional_flag(value, "harmful"))] = Field(
        default=None, description="Installed copies do not run until their users override this."
    )

    def for_audit_log(self) -> str:
        parts = [self.reason]
        if self.public_reason:
            parts.append(f"public reason: {self.public_reason}")
        if self.harmful:
            parts.append("harmful")
        return "; ".join(parts)


class NoteBody(_StrictRequest):
    note: _Remark = ""


class NsfwBody(_StrictRequest):
    nsfw: Annotated[bool, BeforeValidator(lambda value: fields.flag(value, "nsfw"))] = True
    reason: _Remark = Field(default="", description="The owner sees it.")


class TransferBody(_StrictRequest):
    to: Annotated[str, BeforeValidator(lambda value: fields.line(value, "the creator", limits.MAX_IDENTIFIER))] = Field(
        description="A handle, a creator id, or the id of one of that creator's apps."
    )
    reason: _Remark = ""


class BlockBody(BlockQuery, _StrictRequest):
    reason: _Remark = ""
