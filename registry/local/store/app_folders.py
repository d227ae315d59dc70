"""Finds and changes the apps under one root folder. Each change happens whole or not at all."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ...bundle import fields, jsonio
from ...bundle.errors import AppError, Conflict, InvalidApp, NotFound
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from . import atomic_dir, consent_records, lock, records
from .folder import (
    MANIFEST,
    PREVIOUS,
    STATE,
    THUMBNAIL,
    WORKFLOW,
    LocalApp,
    app_files,
    is_from_registry,
    local_keys_of,
    manifest_file,
    read_app,
    read_state,
    stated_version,
)
from .state import AppState

if TYPE_CHECKING:  # reading the apps needs no HTTP client
    from ...client import Download


def apps(root: Path) -> list[LocalApp]:
    """Return the apps by name. A folder without a readable manifest is passed over."""
    readable = []
    with lock.reading(root):
        for manifest in root.glob(f"*/{MANIFEST}"):
            with suppress(AppError):
                readable.append(read_app(manifest.parent))
    return sorted(readable, key=lambda app: (app.name.casefold(), app.id))


def has(root: Path, app_id: str) -> bool:
    with lock.reading(root):
        return (root / fields.app_id(app_id)).exists()


def matching(root: Path, name: str) -> list[LocalApp]:
    """Return the apps that have this id, or else this slug, or else this name."""
    if fields.UUID.fullmatch(name):
        with lock.reading(root):
            return [read_app(root / name.lower())] if has(root, name) else []
    listed = apps(root)
    by_slug = [app for app in listed if app.slug == name.lower()]
    return by_slug or _named(listed, name)


def get(root: Path, ref: str) -> LocalApp:
    name = ref
    version = None
    matches = matching(root, name)
    if not matches:  # only now, since a name may itself end in something like "@2"
        name, version = fields.split_version(ref)
        matches = matching(root, name)
    if not matches:
        raise NotFound(f'no app "{fields.excerpt(name)}" is installed in {root}')
    if len(matches) > 1:
        ids = ", ".join(app.id for app in matches)
        raise InvalidApp(f'several apps are called "{fields.excerpt(name)}": name one by its id ({ids})')
    [app] = matches
    if version is not None and version != stated_version(app):
        raise NotFound(f"version {stated_version(app)} of that app is installed, not {version}")
    return app


def made_here_as(root: Path, name: str) -> list[LocalApp]:
    return [app for app in _named(apps(root), name) if not is_from_registry(app)]


def require_free_name(root: Path, name: str) -> None:
    if made_here_as(root, name):
        raise Conflict(f'you already have an app called "{fields.excerpt(name)}": choose another name')


def put(
    root: Path,
    app: CheckedApp,
    thumbnail: bytes | None,
    *,
    local: Json | None = None,
    state: AppState | None = None,
    replacing: bool = False,
) -> LocalApp:
    """Store an app under its id. `local` holds manifest keys that a bundle does not have."""
    app_id = app.manifest.id
    with lock.writing(root):
        records.note_apps_folder(root)
        if has(root, app_id):
            if not replacing:
                raise Conflict("app id already exists")
            return change(root, app_id, app, thumbnail, local=local, state=state)
        now = _now()
        local_keys = {
            "version": 1,
            "source": {},
            "published": None,
            **(local or {}),
            "createdAt": now,
            "updatedAt": now,
        }
        files = app_files(app, local_keys)
        files[THUMBNAIL] = thumbnail
        if state:
            files[STATE] = _with_pack_record(state, app).as_file()
        atomic_dir.create_folder(root / app_id, files)
        return read_app(root / app_id)


def put_download(
    root: Path, download: "Download", app: CheckedApp, *, replacing: bool = False, pin: bool = False
) -> LocalApp:
    """Store a registry's app, whose checked bundle is `app`. This allows none of its reach."""
    local = {
        "version": download.version,
        "source": {"type": "registry", "workflowUuid": None, "registryId": app.manifest.id},
        **publication(app.manifest.id, download.app.slug, download.version),
    }
    state = AppState(registry=download.registry, version=download.version, sha256=download.sha256, pinned=pin)
    return put(root, app, download.thumbnail, local=local, state=state, replacing=replacing)


def change(
    root: Path,
    ref: str,
    content: CheckedApp | None = None,
    thumbnail: bytes | None = None,
    *,
    local: Json | None = None,
    state: AppState | None = None,
    previous: Json | None = None,
) -> LocalApp:
    """Replace the parts that are given. `previous` is what an undo would restore."""
    with lock.writing(root):
        app = get(root, ref)
        local_keys = {**(local or {}), "updatedAt": _now()}
        files: dict[str, bytes | None] = {}
        if content:
            files = app_files(content, local_keys_of(app.manifest) | local_keys)
        elif local:
            files[MANIFEST] = manifest_file(app.manifest | local_keys)
        if thumbnail is not None:
            files[THUMBNAIL] = thumbnail

        hides_its_workflow = content and content.workflow is None and (app.path / WORKFLOW).exists()
        if previous is not None:
            files[PREVIOUS] = jsonio.dumps(previous)
        elif hides_its_workflow:  # which deletes every copy of it
            files[PREVIOUS] = None

        new_state = read_state(app.path).changed_by(state or AppState())
        if content:
            new_state = _with_pack_record(new_state, content)
        if state or (content and new_state.packed):
            files[STATE] = new_state.as_file()
        atomic_dir.change_folder(app.path, files)
        return read_app(app.path)


def remove(root: Path, ref: str) -> LocalApp:
    with lock.writing(root):
        app = get(root, ref)
        atomic_dir.delete_folder(app.path)
        consent_records.replace(app.path, ())
    return app


def publication(app_id: str, slug: str, version: int) -> Json:
    """Return the manifest key by which the panel knows that an app is on a registry."""
    return {"published": {"registryId": app_id, "slug": slug, "publishedVersion": version}}


def _named(listed: list[LocalApp], name: str) -> list[LocalApp]:
    return [app for app in listed if fields.caseless(app.name) == fields.caseless(name)]


def _with_pack_record(state: AppState, content: CheckedApp) -> AppState:
    """A record of the manifest follows our own changes, so that only edits by hand differ from it."""
    if state.packed is None:
        return state
    packed = state.packed.model_copy(update={"manifest": content.manifest.as_json()})
    return state.changed_by(AppState(packed=packed))


def _now() -> str:
    return datetime.now(UTC).isoformat()
