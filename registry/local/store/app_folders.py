"""Finds and changes the apps in one folder. Each change happens whole or not at all."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from ...bundle import fields, jsonio
from ...bundle.errors import AppError, Conflict, InvalidApp, NotFound
from ...bundle.jsonio import Json, member
from ...bundle.model import CheckedApp
from ...client.refs import split_version
from . import atomic_dir, lock
from .folder import (
    MANIFEST,
    PREVIOUS,
    STATE,
    THUMBNAIL,
    WORKFLOW,
    LocalApp,
    app_files,
    beyond_the_bundle,
    is_from_registry,
    manifest_file,
    read_app,
    read_state,
    state_file,
    stated_version,
)


def apps(root: Path) -> list[LocalApp]:
    found = []
    with lock.reading(root):
        for manifest in root.glob(f"*/{MANIFEST}"):
            with suppress(AppError):
                found.append(read_app(manifest.parent))
    return sorted(found, key=lambda app: (app.name.casefold(), app.id))


def has(root: Path, app_id: str) -> bool:
    with lock.reading(root):
        return (root / fields.app_id(app_id)).exists()


def matching(root: Path, name: str) -> list[LocalApp]:
    """By id, or else by slug, or else by name."""
    if fields.UUID.fullmatch(name):
        with lock.reading(root):
            return [read_app(root / name.lower())] if has(root, name) else []
    listed = apps(root)
    by_slug = [app for app in listed if app.slug == name.lower()]
    return by_slug or [app for app in listed if fields.caseless(app.name) == fields.caseless(name)]


def get(root: Path, ref: str) -> LocalApp:
    matches = matching(root, ref)
    name, version = (ref, None) if matches else split_version(ref)
    matches = matches or matching(root, name)
    if not matches:
        raise NotFound(f'no app "{fields.excerpt(name)}" is installed in {root}')
    if len(matches) > 1:
        ids = ", ".join(app.id for app in matches)
        raise InvalidApp(f'several apps are called "{fields.excerpt(name)}": name one by its id ({ids})')
    if version is not None and version != (have := stated_version(matches[0])):
        raise NotFound(f"version {have} of that app is installed, not {version}")
    return matches[0]


def made_here_as(root: Path, name: str) -> list[LocalApp]:
    return [a for a in apps(root) if fields.caseless(a.name) == fields.caseless(name) and not is_from_registry(a)]


def require_free_name(root: Path, name: str) -> None:
    if made_here_as(root, name):
        raise Conflict(f'you already have an app called "{fields.excerpt(name)}": choose another name')


def put(
    root: Path,
    app: CheckedApp,
    thumbnail: bytes | None,
    *,
    local: Json | None = None,
    state: Json | None = None,
    replacing: bool = False,
) -> LocalApp:
    """Store an app under its id. `local` holds manifest keys that a bundle does not have."""
    with lock.writing(root):
        if has(root, app_id := app.manifest.id):
            if not replacing:
                raise Conflict("app id already exists")
            return change(root, app_id, app, thumbnail, local=local, state=state)
        now = _now()
        extra = {"version": 1, "source": {}, "published": None, **(local or {}), "createdAt": now, "updatedAt": now}
        files = {**app_files(app, extra), THUMBNAIL: thumbnail, STATE: _state_file(state, app) if state else None}
        atomic_dir.create_folder(root / app_id, files)
        return read_app(root / app_id)


def change(
    root: Path,
    ref: str,
    content: CheckedApp | None = None,
    thumbnail: bytes | None = None,
    *,
    local: Json | None = None,
    state: Json | None = None,
    previous: Json | None = None,
) -> LocalApp:
    """Replace the parts that are given."""
    with lock.writing(root):
        app, extra = get(root, ref), {**(local or {}), "updatedAt": _now()}
        files: dict[str, bytes | None] = {}
        if content:
            files = app_files(content, beyond_the_bundle(app.manifest) | extra)
        elif local:
            files = {MANIFEST: manifest_file(app.manifest | extra)}
        if thumbnail is not None:
            files[THUMBNAIL] = thumbnail
        if previous is not None:
            files[PREVIOUS] = jsonio.dumps(previous)
        elif content and content.workflow is None and (app.path / WORKFLOW).exists():
            files[PREVIOUS] = None  # hiding a workflow deletes every copy of it
        known = read_state(app.path) | (state or {})
        if state or (content and "packed" in known):
            files[STATE] = _state_file(known, content)
        atomic_dir.change_folder(app.path, files)
        return read_app(app.path)


def remove(root: Path, ref: str) -> LocalApp:
    with lock.writing(root):
        atomic_dir.delete_folder((app := get(root, ref)).path)
    return app


def publication(app_id: str, slug: str, version: int) -> Json:
    """The manifest key with which the panel knows that an app is on a registry."""
    return {"published": {"registryId": app_id, "slug": slug, "publishedVersion": version}}


def _state_file(state: Json, content: CheckedApp | None) -> bytes:
    """A record of the manifest as it was written follows our own changes, so that only edits by hand differ from it."""
    if content and "packed" in state:
        state = state | {"packed": member(state, "packed") | {"manifest": content.manifest.as_json()}}
    return state_file(state)


def _now() -> str:
    return datetime.now(UTC).isoformat()
