"""Makes apps of the workflows that a ComfyUI has saved, and keeps them up to date."""

import asyncio
import uuid
from collections.abc import Collection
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
from ..store.folder import LocalApp, require_made_here
from . import edits, following
from .assemble import assemble
from .draft import Told
from .following import Canvas, Saved
from .ids import file_title
from .sources import Sources
from .traces import trace_of
from .updates import update


@dataclass(frozen=True)
class Report:
    workflow: str
    status: Literal["created", "refreshed", "unchanged", "skipped", "failed"]
    detail: str


_UNSAVED = "it is open with changes that are not saved: save it first"


async def extract_all(store: AppStore, comfyui: ComfyUI, unsaved: Collection[str] = ()) -> list[Report]:
    """An app of each saved workflow that has a `title` note and no app yet. `unsaved` are open and changed."""
    await following.find_renamed(store, Saved(comfyui))
    object_info, reports = await comfyui.object_info(), []
    for path in await files.saved_workflows(comfyui):
        try:
            workflow = await files.saved_workflow(comfyui, path)
            reports.append(await asyncio.to_thread(_extract, store, path, workflow, object_info, path in unsaved))
        except AppError as error:
            reports.append(Report(path, "failed", str(error)))
    return reports


async def refresh(
    store: AppStore, comfyui: ComfyUI, only: str | None = None, unsaved: Collection[str] = ()
) -> list[Report]:
    """Update each app that was made here, or the `only` one, from the saved workflow that it follows."""
    saved, reports = Saved(comfyui), []
    apps = [app for app in await following.find_renamed(store, saved, only) if only in (None, app.id)]
    object_info = await comfyui.object_info()
    for app in apps:
        try:
            reports.append(await _refresh(store, saved, app, object_info, app.saved_workflow in unsaved))
        except AppError as error:
            reports.append(Report(app.saved_workflow or app.name, "failed", str(error)))
    return reports


def renew(store: AppStore, app_id: str, found: Sources, object_info: Json, record: Json) -> list[str]:
    """Give an app new graphs, and keep what its author chose. Returns warnings, which name what could not be kept."""
    with lock.writing(store.root):
        earlier = edits.as_authored(require_made_here(store.get(app_id)), object_info)
        told = Told(app_id=app_id, hide_workflow=earlier.manifest.hide_workflow)
        app = update(earlier, assemble(found, told, object_info), object_info).app
        shelf.change(store.root, app_id, app, state=record)
    return app.warnings


async def renew_from_canvas(store: AppStore, comfyui: ComfyUI, app_id: str, canvas: Canvas) -> list[str]:
    """From now on the app follows that workflow."""
    record, found = await following.record_of(canvas, comfyui), Sources(prompt=canvas.prompt, workflow=canvas.workflow)
    return await asyncio.to_thread(renew, store, app_id, found, await following.classes_of(canvas, comfyui), record)


def _sources(path: str, workflow: Json) -> Sources:
    return Sources(workflow=workflow, file_title=file_title(PurePosixPath(path).name))


def _extract(store: AppStore, path: str, workflow: Json, object_info: Json, is_unsaved: bool) -> Report:
    if not notes.note(workflow, "title"):
        return Report(path, "skipped", "it has no Markdown note titled title")
    with lock.writing(store.root):
        if own := [app.name for app in store.apps() if app.saved_workflow == path]:
            return Report(path, "skipped", f'it already has the app "{own[0]}"')
        if is_unsaved:
            raise Conflict(_UNSAVED)
        draft = assemble(_sources(path, workflow), Told(app_id=str(uuid.uuid4())), object_info)
        # Two saved workflows with one title are two apps, but an app without a file may well be of this one.
        if not all(app.saved_workflow for app in shelf.made_here_as(store.root, draft.app.manifest.name)):
            raise Conflict(f'there is already an app called "{draft.app.manifest.name}"')
        app = shelf.put(store.root, draft.app, None, state=following.record(path, trace_of(workflow)))
    return Report(path, "created", " ".join([f'"{app.name}".', *draft.app.warnings]))


async def _refresh(store: AppStore, saved: Saved, app: LocalApp, object_info: Json, is_unsaved: bool) -> Report:
    if not (path := app.saved_workflow):
        return Report(app.name, "skipped", "it was not made of a saved workflow")
    if is_unsaved:
        raise Conflict(_UNSAVED)
    if (state := await following.state_of(app, saved)) == "ahead":
        return Report(path, "skipped", "the app has changes from the canvas that this file does not")
    if state == "same":
        return Report(path, "unchanged", "")
    workflow = await files.saved_workflow(saved.comfyui, path)
    record = following.record(path, await asyncio.to_thread(trace_of, workflow))
    warnings = await asyncio.to_thread(renew, store, app.id, _sources(path, workflow), object_info, record)
    return Report(path, "refreshed", " ".join(warnings))
