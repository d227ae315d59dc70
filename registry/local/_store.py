import os
import threading
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import platformdirs

from ..bundle import fields, jsonio
from ..bundle.errors import AppError, Conflict, InvalidApp, NotFound
from ..bundle.jsonio import Json
from ..bundle.public import Bundle
from ..client import Download
from ..client.refs import split_version
from . import _swap
from ._folder import MANIFEST, STATE, THUMBNAIL, LocalApp, bundle_files, read_app, state_of

_LOCAL_KEYS = ("version", "createdAt", "source", "published")


class AppStore:
    """The apps in one folder: `root`, or else COMFYUI_MCP_APPS_DIR, or else the user's data folder.

    Its methods block on the disk. Each change happens whole or not at all.
    """

    def __init__(self, root: Path | str | None = None) -> None:
        default = platformdirs.user_data_path("comfy-apps", appauthor=False) / "apps"
        self.root = Path(root or os.environ.get("COMFYUI_MCP_APPS_DIR", "").strip() or default).expanduser()
        self._lock = threading.RLock()

    def apps(self) -> list[LocalApp]:
        """By name. A folder without a readable manifest is passed over."""
        found = []
        with self._lock:
            _swap.recover(self.root)
            for manifest in self.root.glob(f"*/{MANIFEST}"):
                with suppress(AppError):
                    found.append(read_app(manifest.parent))
        return sorted(found, key=lambda app: (app.name.casefold(), app.id))

    def get(self, ref: str) -> LocalApp:
        """By id, slug or name, optionally with the `@version` that it must be at."""
        matches = self._matching(ref)
        name, version = (ref, None) if matches else split_version(ref)
        matches = matches or self._matching(name)
        if not matches:
            raise NotFound(f'no app "{fields.excerpt(name)}" is installed in {self.root}')
        if len(matches) > 1:
            ids = ", ".join(app.id for app in matches)
            raise InvalidApp(f'several apps are called "{fields.excerpt(name)}": name one by its id ({ids})')
        if version is not None and version != (have := matches[0].version or matches[0].manifest.get("version")):
            raise NotFound(f"version {have} of that app is installed, not {version}")
        return matches[0]

    def add(self, bundle: Bundle, thumbnail: bytes | None = None) -> LocalApp:
        """Store an app made here. Raises `Conflict` if its id is taken."""
        return self._create(bundle, thumbnail, {}, {})

    def install(self, download: Download, *, upgrade: bool = False) -> LocalApp:
        """Store a registry's app under its id. If that is taken, `upgrade` replaces it; otherwise `Conflict`."""
        app_id = download.bundle.manifest["id"]
        local = {
            "version": download.version,
            "source": {"type": "registry", "workflowUuid": None, "registryId": app_id},
            "published": {"registryId": app_id, "slug": download.app.slug, "publishedVersion": download.version},
        }
        state = {"registry": download.registry, "version": download.version, "sha256": download.sha256}
        if upgrade and self._has(app_id):
            return self._change(app_id, download.bundle, download.thumbnail, local, state)
        return self._create(download.bundle, download.thumbnail, local, state)

    def remove(self, ref: str) -> LocalApp:
        with self._lock:
            app = self.get(ref)
            _swap.delete_folder(app.path)
        return app

    def set_disabled(self, ref: str, disabled: bool) -> LocalApp:
        """A disabled app is hidden from agents."""
        return self._change(ref, state={"disabled": disabled})

    def _has(self, app_id: str) -> bool:
        _swap.recover(self.root)
        return (self.root / fields.app_id(app_id)).exists()

    def _matching(self, name: str) -> list[LocalApp]:
        if fields.UUID.fullmatch(name):
            with self._lock:
                return [read_app(self.root / name.lower())] if self._has(name) else []
        apps = self.apps()
        by_slug = [app for app in apps if app.slug == name.lower()]
        return by_slug or [app for app in apps if fields.caseless(app.name) == fields.caseless(name)]

    def _create(self, bundle: Bundle, thumbnail: bytes | None, local: Json, state: Json) -> LocalApp:
        now = datetime.now(UTC).isoformat()
        extra = {"version": 1, "source": {}, "published": None, **local, "createdAt": now, "updatedAt": now}
        files = {**bundle_files(bundle, extra), THUMBNAIL: thumbnail, STATE: _state_file(state) if state else None}
        with self._lock:
            if self._has(bundle.manifest["id"]):
                raise Conflict("app id already exists")
            _swap.create_folder(self.root / bundle.manifest["id"], files)
            return read_app(self.root / bundle.manifest["id"])

    def _change(
        self,
        ref: str,
        bundle: Bundle | None = None,
        thumbnail: bytes | None = None,
        local: Json | None = None,
        state: Json | None = None,
    ) -> LocalApp:
        """Replace the parts that are given. `local` holds manifest keys that a bundle does not have."""
        with self._lock:
            app = self.get(ref)
            extra = {**(local or {}), "updatedAt": datetime.now(UTC).isoformat()}
            files: dict[str, bytes | None] = {}
            if bundle:
                files = bundle_files(bundle, {k: app.manifest[k] for k in _LOCAL_KEYS if k in app.manifest} | extra)
            elif local:
                files = {MANIFEST: jsonio.dumps(app.manifest | extra, "the manifest", indent=1)}
            if thumbnail is not None:
                files[THUMBNAIL] = thumbnail
            if state:
                files[STATE] = _state_file(state_of(replace(app, **state)))
            _swap.change_folder(app.path, files)
            return read_app(app.path)


def _state_file(state: Json) -> bytes:
    return jsonio.dumps({"format": 1, **state}, indent=1)
