"""The public face of a folder of apps."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from ...bundle.public import Bundle, checked
from ...disk import long_path
from . import app_folders, consent, consent_records, home, lock
from .folder import LocalApp
from .state import AppState

if TYPE_CHECKING:  # reading the apps needs no HTTP client
    from ...client import Download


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
        """Store an app. Raises `Conflict` if its id is taken. Unless `pack` made it here, its reach asks at a run."""
        return app_folders.put(self.root, checked(bundle), thumbnail)

    def install(
        self,
        download: "Download",
        *,
        upgrade: bool = False,
        pin: bool = False,
        allow_reach: bool | Collection[str] = False,
    ) -> LocalApp:
        """Store a registry's app under its id. If that is taken, `upgrade` replaces it; otherwise `Conflict`.

        Reach that is not allowed yet raises `ConsentNeeded`, and nothing changes. `allow_reach` allows all of it,
        or the findings that have these identities.
        """
        app = checked(download.bundle)
        folder = self.root / app.manifest.id
        with lock.writing(self.root):
            if upgrade or not folder.exists():
                consent.require_consent(app, consent.pending_for_install(folder, app), allow_reach)
            installed = app_folders.put_download(self.root, download, app, replacing=upgrade, pin=pin)
            consent_records.replace(folder, consent.identities_of(app.reach))
        return installed

    def remove(self, ref: str) -> LocalApp:
        return app_folders.remove(self.root, ref)

    def set_disabled(self, ref: str, disabled: bool) -> LocalApp:
        """A disabled app is hidden from agents."""
        return app_folders.change(self.root, ref, state=AppState(disabled=disabled))
