"""Makes apps of the workflows that a ComfyUI has saved, and keeps them up to date."""

import asyncio
import uuid
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from ...bundle.errors import AppError, Conflict
from ...bundle.jsonio import Json
from ...comfyui import files
from ...comfyui.connection import ComfyUI
from ...comfyui.workflows import notes
from ..store import lock, shelf
from ..store.app_store import AppStore
from ..store.folder import LocalApp, read_checked
from .assemble import assemble
from .draft import Draft, Told
from .ids import file_title
from .sources import Sources
from .updates import update


@dataclass(frozen=True)
class Report:
    workflow: str
    status: Literal["created", "refreshed", "skipped", "failed"]
    detail: str


async def extract_all(store: AppStore, comfyui: ComfyUI) -> list[Report]:
    """An app of each saved workflow that has a `title` note and no app yet."""
    object_info, reports = await comfyui.object_info(), []
    for path in await files.saved_workflows(comfyui):
        try:
            workflow = await files.saved_workflow(comfyui, path)
            reports.append(await asyncio.to_thread(_extract, store, path, workflow, object_info))
        except AppError as error:
            reports.append(Report(path, "failed", str(error)))
    return reports


async def refresh(store: AppStore, comfyui: ComfyUI, apps: list[LocalApp]) -> list[Report]:
    """Update each app from the saved workflow that it was made of."""
    object_info, reports = await comfyui.object_info(), []
    for app in apps:
        if not (path := app.saved_workflow):
            reports.append(Report(app.name, "skipped", "it was not made of a saved workflow"))
            continue
        try:
            workflow = await files.saved_workflow(comfyui, path)
            reports.append(await asyncio.to_thread(_refresh, store, app.id, path, workflow, object_info))
        except AppError as error:
            reports.append(Report(path, "failed", str(error)))
    return reports


def _draft(path: str, workflow: Json, told: Told, object_info: Json) -> Draft:
    return assemble(Sources(workflow=workflow, file_title=file_title(PurePosixPath(path).name)), told, object_info)


def _extract(store: AppStore, path: str, workflow: Json, object_info: Json) -> Report:
    apps = {app.id: app for app in store.apps()}
    if any(app.saved_workflow == path for app in apps.values()):
        return Report(path, "skipped", "it already has an app")
    if not notes.note(workflow, "title"):
        return Report(path, "skipped", "it has no Markdown note titled title")
    draft = _draft(path, workflow, Told(), object_info)
    if twin := apps.get(draft.app.manifest.id):
        if not twin.saved_workflow:
            raise Conflict(f'there is already an app called "{twin.name}"')
        draft = draft.with_manifest(id=str(uuid.uuid4()))  # two workflows with one title are two apps
    app = shelf.put(store.root, draft.app, None, state={"saved_workflow": path})
    return Report(path, "created", " ".join([f'"{app.name}".', *draft.app.warnings]))


def _refresh(store: AppStore, app_id: str, path: str, workflow: Json, object_info: Json) -> Report:
    with lock.writing(store.root):
        earlier = read_checked(store.get(app_id))
        told = Told(app_id=app_id, hide_workflow=earlier.manifest.hide_workflow)
        app = update(earlier, _draft(path, workflow, told, object_info), object_info).app
        shelf.change(store.root, app_id, app)
    return Report(path, "refreshed", " ".join(app.warnings))
