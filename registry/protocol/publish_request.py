"""A publish request, checked the same way by the server and, before it uploads, by the client."""

from dataclasses import dataclass
from typing import Any

from ..bundle import bounds, fields, jsonio
from ..bundle.errors import AppError, InvalidApp, TooLarge
from ..bundle.jsonio import Json
from ..bundle.limits import MAX_BUNDLE_BYTES, MAX_CHANGELOG, MAX_CREATOR_NAME, MAX_LICENSE, MAX_TAG, MAX_TAGS, MAX_TASKS
from ..bundle.model import CheckedApp
from ..bundle.public import Bundle
from ..bundle.secrets.scan import check_secrets
from ..bundle.validate import check_app, shorten
from ..media.thumbnail import decode_thumbnail

ANONYMOUS = "anonymous"

# A manifest's keys, and what a request's `app` calls them.
REQUEST_NAMES = {
    "id": "id",
    "name": "name",
    "description": "description",
    "hideWorkflow": "hide_workflow",
    "appMode": "app_mode",
    "deps": "deps",
    "pricing_json": "pricing_json",
    "hosted_only": "hosted_only",
    "translations": "translations",
    "edited": "edited",
}
# The parts of a bundle that an update keeps, unless its request has their keys.
KEPT_IF_OMITTED = frozenset(
    {"description", "hide_workflow", "app_mode", "deps", "pricing_json", "hosted_only", "translations"}
)


class BadKey(AppError):
    """A key or token is missing or malformed."""


@dataclass(frozen=True)
class Extras:
    """What a publish says beside the bundle. None leaves an update's earlier value in place."""

    creator_name: str  # empty if it was not sent, which is not the same as `ANONYMOUS`
    version: int
    nsfw: bool | None
    tags: list[str] | None
    license: str | None
    changelog: str
    tasks: list[str] | None = None  # none at all leaves them to the registry
    after_version: int | None = None  # the latest that its sender saw, or 0 for a new app


@dataclass(frozen=True)
class PublishRequest:
    creator_key: str
    extras: Extras
    app: CheckedApp
    thumbnail: bytes | None
    warnings: list[str]
    omitted: frozenset[str] = frozenset()  # those of `KEPT_IF_OMITTED` that its `app` lacks


def parse_request(raw: bytes) -> PublishRequest:
    if len(raw) > MAX_BUNDLE_BYTES:
        raise TooLarge("the app is larger than 16 MiB")
    return check_request(jsonio.loads_object(raw, "the request body"))


def check_request(body: Json) -> PublishRequest:
    return check_parts(body, creator_key(body.get("creator_key")))


def request_parts(bundle: Bundle, creator_name: str | None, **extras: Any) -> Json:
    """A request, but for its key and its thumbnail. A bundle is whole, so what it lacks is sent as null."""
    app: Json = dict.fromkeys(sorted(KEPT_IF_OMITTED))
    app |= {theirs: bundle.manifest[ours] for ours, theirs in REQUEST_NAMES.items() if ours in bundle.manifest}
    app |= {name: value for name, value in extras.items() if value is not None}
    workflow = {} if bundle.workflow is None else {"workflow": bundle.workflow}
    return {"creator_name": creator_name, "app": app, "prompt": bundle.prompt, **workflow}


def check_parts(body: Json, key: str) -> PublishRequest:
    """`key` is the sender's, which must be nowhere in the app."""
    if not isinstance(app := body.get("app"), dict):
        raise InvalidApp("app is required, as an object")
    prompt, workflow = body.get("prompt"), body.get("workflow")
    parts = {"prompt": prompt, "workflow": workflow, "manifest": app, "creator name": body.get("creator_name")}
    bounds.check_names(prompt)
    # First, so that no other complaint can quote a secret.
    warnings = check_secrets(parts, key)
    checked = check_app({ours: app.get(theirs) for ours, theirs in REQUEST_NAMES.items()}, prompt, workflow)
    bounds.check_model_count(checked.prompt)
    return PublishRequest(
        creator_key=key,
        extras=read_extras(app, body.get("creator_name")),
        app=checked,
        thumbnail=decode_thumbnail(body.get("thumbnail_b64")),
        warnings=shorten(warnings + checked.warnings),
        omitted=KEPT_IF_OMITTED.difference(app),
    )


def creator_key(value: Any) -> str:
    if not isinstance(value, str) or not fields.CREATOR_KEY.fullmatch(value):
        raise BadKey("a creator key (creator_key) of 64 lowercase hex characters is required")
    return value


def read_extras(app: Json, creator_name: Any) -> Extras:
    return Extras(
        creator_name="" if creator_name is None else _creator_name(creator_name),
        version=fields.version(app.get("version"), "app.version"),
        nsfw=fields.optional_flag(app.get("nsfw"), "app.nsfw"),
        tags=None if app.get("tags") is None else read_tags(app["tags"]),
        license=None if app.get("license") is None else fields.line(app["license"], "app.license", MAX_LICENSE),
        changelog=fields.text(app.get("changelog"), "app.changelog", MAX_CHANGELOG),
        tasks=None if app.get("tasks") is None else _tasks(app["tasks"]),
        after_version=_after_version(app.get("after_version")),
    )


def _creator_name(raw: Any) -> str:
    return fields.line(raw, "creator_name", MAX_CREATOR_NAME) or ANONYMOUS


def _after_version(raw: Any) -> int | None:
    return None if raw is None else min(fields.version(raw, "app.after_version"), max(int(raw), 0))


def _tasks(raw: Any) -> list[str]:
    names = (fields.line(item, "each of app.tasks", MAX_TAG) for item in fields.sequence(raw, "app.tasks", MAX_TASKS))
    return list(dict.fromkeys(name.lower() for name in names))


def read_tags(raw: Any) -> list[str]:
    tags: dict[str, str] = {}
    for item in fields.sequence(raw, "app.tags", MAX_TAGS):
        if tag := fields.line(item, "each of app.tags", MAX_TAG):
            tags.setdefault(tag.casefold(), tag)
    return list(tags.values())
