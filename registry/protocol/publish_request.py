"""Checks a publish request. The server does so, and before it uploads, so does the client."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ..bundle import fields, jsonio
from ..bundle.dependencies.model_files import model_uses
from ..bundle.dependencies.requirements import with_slashes
from ..bundle.errors import AppError, InvalidApp, TooLarge
from ..bundle.jsonio import Json, member
from ..bundle.limits import (
    MAX_BUNDLE_BYTES,
    MAX_CHANGELOG,
    MAX_CREATOR_NAME,
    MAX_DEPENDENCIES,
    MAX_LICENSE,
    MAX_PROMPT_NAME,
    MAX_TAG,
    MAX_TAGS,
    MAX_TASKS,
)
from ..bundle.model import CheckedApp
from ..bundle.public import Bundle
from ..bundle.secrets.scan import check_secrets
from ..bundle.validate import check_app, shorten
from ..media.thumbnail import decode_thumbnail

_Value = TypeVar("_Value")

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
    "based_on": "based_on",
}
# The parts of a bundle that an update keeps, unless its request has their keys.
KEPT_IF_OMITTED = frozenset(
    {"description", "hide_workflow", "app_mode", "deps", "pricing_json", "hosted_only", "translations"}
)


class BadKey(AppError):
    """A key or token is missing or malformed."""


@dataclass(frozen=True)
class ListingChanges:
    """These are what a checked request says beside its bundle. None leaves an update's earlier value in place."""

    creator_name: str  # empty if it was not sent, which is not the same as `ANONYMOUS`
    version: int
    nsfw: bool | None
    tags: list[str] | None
    license: str | None
    changelog: str
    tasks: list[str] | None = None  # none at all leaves them to the registry
    after_version: int | None = None  # the latest that its sender saw, or 0 for a new app

    def changes(self, current: "ListingChanges") -> bool:
        """Return whether this says anything that differs from an app's `current` listing."""
        if self.version > current.version:
            return True
        pairs = [
            (self.creator_name or None, current.creator_name),
            (self.changelog or None, current.changelog),
            (self.nsfw, current.nsfw),
            (self.tags, current.tags),
            (self.tasks, current.tasks),
            (self.license, current.license),
        ]
        return any(new is not None and new != old for new, old in pairs)


@dataclass(frozen=True)
class PublishRequest:
    creator_key: str
    listing: ListingChanges
    app: CheckedApp
    thumbnail: bytes | None
    warnings: list[str]
    omitted: frozenset[str] = frozenset()  # those of `KEPT_IF_OMITTED` that its `app` lacks


def parse_request(raw: bytes) -> PublishRequest:
    if len(raw) > MAX_BUNDLE_BYTES:
        raise TooLarge("the app is larger than 16 MiB")
    return check_request(jsonio.loads_object(raw, "the request body"))


def check_request(body: Json) -> PublishRequest:
    return check_parts(body, check_creator_key(body.get("creator_key")))


def request_parts(bundle: Bundle, creator_name: str | None, **listing: Any) -> Json:
    """Return a request, but for its key and its thumbnail. A bundle is whole, so what it lacks is sent as null."""
    app: Json = dict.fromkeys(sorted(KEPT_IF_OMITTED))
    for manifest_key, request_key in REQUEST_NAMES.items():
        if manifest_key in bundle.manifest:
            app[request_key] = bundle.manifest[manifest_key]
    app.update((key, value) for key, value in listing.items() if value is not None)
    body = {"creator_name": creator_name, "app": app, "prompt": bundle.prompt}
    if bundle.workflow is not None:
        body["workflow"] = bundle.workflow
    return body


def check_parts(body: Json, key: str) -> PublishRequest:
    """Check all of a request but its key. `key` is the sender's, which must be nowhere in the app."""
    app = body.get("app")
    if not isinstance(app, dict):
        raise InvalidApp("app is required, as an object")
    prompt = body.get("prompt")
    workflow = body.get("workflow")
    parts = {"prompt": prompt, "workflow": workflow, "manifest": app, "creator name": body.get("creator_name")}
    _check_name_lengths(prompt)
    # First, so that no other complaint can quote a secret.
    warnings = check_secrets(parts, key)
    manifest = {manifest_key: app.get(request_key) for manifest_key, request_key in REQUEST_NAMES.items()}
    checked = check_app(manifest, prompt, workflow)
    _check_model_count(checked.prompt)
    return PublishRequest(
        creator_key=key,
        listing=read_listing(app, body.get("creator_name")),
        app=checked,
        thumbnail=decode_thumbnail(body.get("thumbnail_b64")),
        warnings=shorten(warnings + checked.warnings),
        omitted=KEPT_IF_OMITTED.difference(app),
    )


def check_creator_key(value: Any) -> str:
    if not isinstance(value, str) or not fields.CREATOR_KEY.fullmatch(value):
        raise BadKey("a creator key (creator_key) of 64 lowercase hex characters is required")
    return value


def read_listing(app: Json, creator_name: Any) -> ListingChanges:
    return ListingChanges(
        creator_name=_read_creator_name(creator_name),
        version=fields.version(app.get("version"), "app.version"),
        nsfw=fields.optional_flag(app.get("nsfw"), "app.nsfw"),
        tags=_unless_none(read_tags, app.get("tags")),
        license=_unless_none(_read_license, app.get("license")),
        changelog=fields.text(app.get("changelog"), "app.changelog", MAX_CHANGELOG),
        tasks=_unless_none(_read_tasks, app.get("tasks")),
        after_version=_unless_none(_read_after_version, app.get("after_version")),
    )


def read_tags(raw: Any) -> list[str]:
    """Return the distinct tags, each as it was first spelt."""
    tags: dict[str, str] = {}
    for item in fields.sequence(raw, "app.tags", MAX_TAGS):
        tag = fields.line(item, "each of app.tags", MAX_TAG)
        if tag:
            tags.setdefault(tag.casefold(), tag)
    return list(tags.values())


def _unless_none(read: Callable[[Any], _Value], raw: Any) -> _Value | None:
    return None if raw is None else read(raw)


def _read_creator_name(raw: Any) -> str:
    if raw is None:
        return ""
    return fields.line(raw, "creator_name", MAX_CREATOR_NAME) or ANONYMOUS


def _read_license(raw: Any) -> str:
    return fields.line(raw, "app.license", MAX_LICENSE)


def _read_after_version(raw: Any) -> int:
    version = fields.version(raw, "app.after_version")
    return version if raw > 0 else 0


def _read_tasks(raw: Any) -> list[str]:
    listed = fields.sequence(raw, "app.tasks", MAX_TASKS)
    names = [fields.line(item, "each of app.tasks", MAX_TAG).lower() for item in listed]
    return list(dict.fromkeys(names))


# A new publish must keep to the next two limits. An app that is stored or installed already need not.


def _check_name_lengths(prompt: Any) -> None:
    """This runs before anything copies a name, and before the check for secrets, so it quotes only a short number."""
    if not isinstance(prompt, dict):
        return
    too_long = f"of more than {MAX_PROMPT_NAME:,} characters"
    for node_id, node in prompt.items():
        if len(node_id) > MAX_PROMPT_NAME:
            raise InvalidApp(f"the prompt has a node id {too_long}")
        if max(map(len, member(node, "inputs")), default=0) > MAX_PROMPT_NAME:
            is_short_number = len(node_id) <= 15 and node_id.replace(":", "").isdecimal()
            owner = f"prompt node {node_id}" if is_short_number else "the prompt"
            raise InvalidApp(f"{owner} has an input name {too_long}")


def _check_model_count(checked_prompt: Json) -> None:
    paths = {with_slashes(use.value) for use in model_uses(checked_prompt)}
    if len(paths) > MAX_DEPENDENCIES:
        raise InvalidApp(f"the app needs more than {MAX_DEPENDENCIES:,} models")
