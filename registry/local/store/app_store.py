"""The public face of a folder of apps."""

import os
from pathlib import Path

from ...bundle.public import Bundle, checked
from ...client import Download
from ...disk import long_path
from . import app_folders, home
from .folder import LocalApp
from .state import AppState


class AppStore:
    """A store is a folder of apps: `root`, or else COMFYUI_MCP_APPS_DIR, or else the usual one.

    Its methods block on the disk. Each change happens whole or not at all, whatever other processes do.
    """

    def __init__(self, root: Path | str | None = None) -> None:
        given = root or os.environ.get("COMFYUI_MCP_APPS_DIR", "").strip()
        self.root = long_path(Path(given or home.default_folder()).expanduser())

    def apps(self) -> list[LocalApp]:
        """Return the apps by name. A folder without a readable manifest is passed over."""
        return app_folders.apps(self.root)

    def get(self, ref: str) -> LocalApp:
        """Return an app by its id, slug or name, optionally with the `@version` that it must be at."""
        return app_folders.get(self.root, ref)

    def add(self, bundle: Bundle, thumbnail: bytes | None = None) -> LocalApp:
        """Store an app made here. Raises `Conflict` if its id is taken."""
        return app_folders.put(self.root, checked(bundle), thumbnail)

    def install(self, download: Download, *, upgrade: bool = False, pin: bool = False) -> LocalApp:
        """Store a registry's app under its id. If that is taken, `upgrade` replaces it; otherwise `Conflict`."""
        app = checked(download.bundle)
        local = {
            "version": download.version,
            "source": {"type": "registry", "workflowUuid": None, "registryId": app.manifest.id},
            **app_folders.publication(app.manifest.id, download.app.slug, download.version),
        }
        state = AppState(registry=download.registry, version=download.version, sha256=download.sha256, pinned=pin)
        return app_folders.put(self.root, app, download.thumbnail, local=local, state=state, replacing=upgrade)

    def remove(self, ref: str) -> LocalApp:
        return app_folders.remove(self.root, ref)

    def set_disabled(self, ref: str, disabled: bool) -> LocalApp:
        """A disabled app is hidden from agents."""
        return app_folders.change(self.root, ref, state=AppState(disabled=disabled))
