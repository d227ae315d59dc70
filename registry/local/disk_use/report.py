"""The report says of each model on the disk who uses it, and why `prune` would keep it."""

import asyncio
import time
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...bundle.errors import AppError
from ...bundle.jsonio import Json
from ...comfyui import folders
from ...comfyui.connection import ComfyUI
from ...comfyui.folders import Folders
from ..store import lock, records
from ..store.app_store import AppStore
from . import mentions, model_files
from .mentions import AppTexts, Mentions
from .model_files import ModelFile

Reason = Literal["app", "workflow", "queue", "not-ours", "mentioned", "linked", "shared", "doubt", "downloading"]

REASONS: dict[Reason, str] = {
    "app": "an app uses it",
    "workflow": "a saved workflow names it",
    "queue": "a queued job names it",
    "not-ours": "setup did not bring it, or it has changed",
    "mentioned": "an app or a workflow may mean it",
    "linked": "a link leads to it",
    "shared": "another ComfyUI may use its folder",
    "doubt": "something that could name it cannot be read",
    "downloading": "its download may go on",
}
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class FileUse:
    """A FileUse is a file with the apps that name it. `other_reason` is what keeps it even without them."""

    file: ModelFile
    apps: list[AppTexts]
    other_reason: Reason | None

    @property
    def kept(self) -> Reason | None:
        return "app" if self.apps else self.other_reason

    @property
    def size(self) -> int:
        return self.file.status.st_size

    def as_json(self) -> Json:
        return {
            "folder": self.file.folder,
            "name": self.file.names[0],
            "size": self.size,
            "partial": self.file.is_partial,
            "apps": [{"id": app.id, "name": app.name} for app in self.apps],
            "kept": self.kept,
        }


@dataclass(frozen=True)
class DiskReport:
    files: list[FileUse]  # the largest first
    apps: list[AppTexts]
    doubts: list[str]

    @property
    def prunable(self) -> list[FileUse]:
        return [use for use in self.files if not use.kept]

    def as_json(self) -> Json:
        return {
            "size": sum(use.size for use in self.files),
            "prunable_size": sum(use.size for use in self.prunable),
            "files": [use.as_json() for use in self.files],
            "apps": [self._app_as_json(app) for app in self.apps],
            "doubts": self.doubts,
        }

    def _app_as_json(self, app: AppTexts) -> Json:
        """`frees` is what `prune` would delete once the app is removed."""
        used = [use for use in self.files if app in use.apps]
        freed = [use for use in used if use.apps == [app] and not use.other_reason]
        return {
            "id": app.id,
            "name": app.name,
            "size": sum(use.size for use in used),
            "frees": sum(use.size for use in freed),
        }


async def read(store: AppStore, comfyui: ComfyUI) -> DiskReport:
    """Return the report for a ComfyUI on this machine."""
    model_folders = await local_folders(comfyui)
    named = await mentions.of_comfyui(comfyui)

    def read_disk() -> DiskReport:
        for root in mentions.apps_folders(store.root, model_folders):
            with lock.reading(root) if lock.guards(root) else nullcontext():
                mentions.add_apps(named, [root])
        return build(model_folders, named)

    return await asyncio.to_thread(read_disk)


async def local_folders(comfyui: ComfyUI) -> Folders:
    model_folders = await folders.read(comfyui)
    if not model_folders.is_here:
        raise AppError("ComfyUI's folders are not on this machine: run this where they are")
    await asyncio.to_thread(records.note_comfyui, model_folders)
    return model_folders


def build(model_folders: Folders, named: Mentions) -> DiskReport:
    own_roots = [home / "models" for home in model_folders.homes()]
    shared_roots = records.roots_of_other_comfyuis(model_folders)
    uses = []
    for file in model_files.scan(model_folders):
        if file.is_partial:
            uses.append(FileUse(file, [], _reason_for_partial(file)))
            continue
        apps = [app for app in named.apps if app.texts.name(file)]
        is_shared = _lies_in(file, shared_roots) or not _lies_in(file, own_roots)
        uses.append(FileUse(file, apps, _reason_for_model(file, apps, named, is_shared)))
    uses.sort(key=lambda use: (-use.size, use.file.path))
    return DiskReport(uses, sorted(named.apps, key=lambda app: app.name.casefold()), named.doubts)


def _reason_for_partial(file: ModelFile) -> Reason | None:
    if time.time() - file.status.st_mtime < _ABANDONED_SECONDS:
        return "downloading"
    return "linked" if file.is_linked else None


def _reason_for_model(file: ModelFile, users: list[AppTexts], named: Mentions, is_shared: bool) -> Reason | None:
    if any(workflow.name(file) for workflow in named.workflows):
        return "workflow"
    if named.queue.name(file):
        return "queue"
    if not file.brought_digest:
        return "not-ours"
    other_apps = [app.texts for app in named.apps if app not in users]
    if any(texts.may_mean(file) for texts in (*other_apps, *named.workflows, named.queue)):
        return "mentioned"
    if file.is_linked:
        return "linked"
    if is_shared:
        return "shared"
    if named.doubts:
        return "doubt"
    return None


def _lies_in(file: ModelFile, roots: list[Path]) -> bool:
    return any(file.path.is_relative_to(root) for root in roots)
