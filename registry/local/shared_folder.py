"""Gives the terminal and a ComfyUI's tab one set of apps and one history, in ComfyUI's folder.

That folder wins, since the panel reads it, and since on a rented machine it is the one that outlasts a restart.
"""

import uuid
from pathlib import Path

from ..bundle import jsonio
from ..bundle.errors import AppError
from ..disk import write_file
from .history import database
from .store import app_folders, atomic_dir, consent_records, home, lock
from .store.folder import LocalApp, is_from_registry, read_checked, read_json
from .store.state import AppState

# The ids of the terminal's apps that were copied, so that one which is removed afterwards stays removed.
_TAKEN_OVER = ".comfy-apps-taken-over.json"


def share(folder: Path) -> list[str]:
    """Makes a ComfyUI's folder the terminal's too, and brings in what the terminal had. Returns warnings."""
    shared = home.comfyui_folder()
    folder.mkdir(parents=True, exist_ok=True)
    if shared is not None and not shared.samefile(folder):
        # Two ComfyUIs are not joined: deleting the first would take the second's apps with it.
        return [
            f"The terminal uses the apps of another ComfyUI, in {shared}. "
            f"For this one's, set COMFYUI_MCP_APPS_DIR to {folder} there."
        ]
    source = home.terminal_folder()
    warnings = []
    if source.is_dir() and not source.samefile(folder):
        warnings = _copy_apps(source, folder)
        database.move_all(source, folder)
    home.record_comfyui_folder(folder)
    return warnings


def _copy_apps(source: Path, folder: Path) -> list[str]:
    """The originals stay, for the day that this ComfyUI is deleted."""
    record = folder / _TAKEN_OVER
    warnings = []
    with lock.writing(folder), lock.reading(source):
        taken_over = read_json(record) if record.exists() else {}
        for app in app_folders.apps(source):
            if app.id in taken_over:
                continue
            try:
                warnings += _copy_app(app, folder)
            except AppError as error:
                warnings.append(f'"{app.name}" stays in {app.path}: {error}')
                continue
            taken_over[app.id] = True
            write_file(record, jsonio.dumps(taken_over))
    return warnings


def _copy_app(app: LocalApp, folder: Path) -> list[str]:
    if not app_folders.has(folder, app.id):
        atomic_dir.copy_folder(app.path, folder / app.id.lower())
        consent_records.replace(folder / app.id.lower(), consent_records.allowed_in(app.path))
        return []
    twin = app_folders.get(folder, app.id)
    if app.disabled and not twin.disabled:
        app_folders.change(folder, twin.id, state=AppState(disabled=True))
    content = read_checked(app)
    if content == read_checked(twin):
        if app.pinned and not twin.pinned:
            app_folders.change(folder, twin.id, state=AppState(pinned=True))
        return []
    if is_from_registry(app):
        return [f"\"{twin.name}\" is in both folders. The tab's is used, and the terminal's stays in {app.path}."]
    # This may be its only copy, so it comes along as an app of its own.
    name = f"{app.name} (from the terminal)"
    copy = app_folders.put(folder, content.with_manifest(id=str(uuid.uuid4()), name=name), app.thumbnail())
    consent_records.replace(copy.path, consent_records.allowed_in(app.path))
    return [f'"{app.name}" differs between the terminal and the tab. The terminal\'s is now "{name}".']
