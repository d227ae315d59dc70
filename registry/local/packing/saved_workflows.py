"""Makes apps of the workflows that a ComfyUI has saved, and keeps them up to date."""

import asyncio
import uuid
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from ...bundle.errors import AppError, Conflict, NotFound
from ...bundle.jsonio import Json, member
from ...bundle.model import CheckedApp
from ...bundle.validate import check_app
from ...client.permission import CodeNeeded
from ...comfyui import files
from ...comfyui.connection import ComfyUI
from ...comfyui.workflows import notes
from ...protocol.publish_options import PublishOptions
from ..store import app_folders, consent, lock
from ..store.app_store import AppStore
from ..store.folder import PREVIOUS, LocalApp, read_json, read_state, require_made_here
from ..store.state import AppState, WorkflowFingerprint
from . import edits, workflow_link
from .assemble import assemble
from .fingerprints import (
    fingerprint_of,
    followed_by,
    have_same_content,
)
from .ids import file_title
from .sources import AppSources
from .updates import update
from .workflow_link import Canvas, SavedWorkflows, WorkflowLink


@dataclass(frozen=True)
class WorkflowReport:
    workflow: str
    status: Literal["created", "refreshed", "unchanged", "skipped", "failed"]
    detail: str


_UNSAVED = "it is open with changes that are not saved: save it first"


async def extract_all(store: AppStore, comfyui: ComfyUI, unsaved: Collection[str] = ()) -> list[WorkflowReport]:
    """Make an app of each saved workflow that has a `title` note and no app yet. `unsaved` are open and changed."""
    links = await workflow_link.find_links(store, SavedWorkflows(comfyui))
    object_info = await comfyui.object_info()
    reports = []
    for path in await files.saved_workflows(comfyui):
        try:
            workflow = await files.saved_workflow(comfyui, path)
            report = await asyncio.to_thread(
                _extract, store, links, path, workflow, object_info, path in unsaved, comfyui.user
            )
        except CodeNeeded:
            raise
        except AppError as error:
            report = WorkflowReport(path, "failed", str(error))
        reports.append(report)
    return reports


async def refresh(
    store: AppStore, comfyui: ComfyUI, only: LocalApp | None = None, unsaved: Collection[str] = ()
) -> list[WorkflowReport]:
    """Update each app that was made here, or the `only` one, from the saved workflow that it follows."""
    links = await workflow_link.find_links(store, SavedWorkflows(comfyui), only)
    object_info = await comfyui.object_info()
    reports = []
    for link in links:
        try:
            reports.append(await _refresh(store, comfyui, link, object_info, link.app.saved_workflow in unsaved))
        except CodeNeeded:
            raise
        except AppError as error:
            reports.append(WorkflowReport(link.app.saved_workflow or link.app.name, "failed", str(error)))
    return reports


def renew(store: AppStore, app_id: str, sources: AppSources, object_info: Json, state: AppState) -> list[str]:
    """Give an app new graphs, and keep what its author chose. Return warnings, which name what could not be kept."""
    with lock.writing(store.root):
        stored = require_made_here(store.get(app_id))
        earlier = edits.as_authored(stored, object_info)
        options = PublishOptions(app_id=app_id, hide_workflow=earlier.manifest.hide_workflow)
        draft = assemble(sources, options, object_info)
        of_workflow = draft.app
        draft = update(earlier, draft, object_info, read_state(stored.path).form_memory)
        # The edits that are kept are the user's own only if the earlier app was.
        made = of_workflow if consent.pending(stored, earlier) else draft.app
        consent.note_made_here(stored.path, made, earlier)
        state = state.changed_by(AppState(form_memory=draft.memory))
        # An update that changes nothing must not take the place of the last one that did.
        previous = None if draft.app == earlier else _snapshot(stored, earlier)
        app_folders.change(store.root, app_id, draft.app, state=state, previous=previous)
    return draft.app.warnings


async def renew_from_canvas(store: AppStore, comfyui: ComfyUI, app_id: str, canvas: Canvas) -> list[str]:
    """Update an app from the open workflow, which it follows from now on."""
    state = await workflow_link.state_for_canvas(canvas, comfyui)
    object_info = await workflow_link.classes_of(canvas, comfyui)
    sources = AppSources(prompt=canvas.prompt, workflow=canvas.workflow)
    return await asyncio.to_thread(renew, store, app_id, sources, object_info, state)


async def renew_from_file(store: AppStore, comfyui: ComfyUI, app_id: str, path: str, object_info: Json) -> list[str]:
    """Update an app from a saved workflow, which it follows from now on."""
    workflow = await files.saved_workflow(comfyui, path)
    state = workflow_link.state_for(path, await asyncio.to_thread(fingerprint_of, workflow), comfyui.user)
    return await asyncio.to_thread(renew, store, app_id, _sources(path, workflow), object_info, state)


def can_undo(app: LocalApp) -> bool:
    return (app.path / PREVIOUS).is_file()


def undo(store: AppStore, app_id: str) -> None:
    """Give an app back the graphs and the form from before its last update. Doing so again redoes that update."""
    with lock.writing(store.root):
        stored = require_made_here(store.get(app_id))
        if not can_undo(stored):
            raise Conflict("this app has no update to undo")
        before = read_json(stored.path / PREVIOUS)
        app = check_app(before.get("manifest"), before.get("prompt"), before.get("workflow"))
        undone = _snapshot(stored, edits.as_authored(stored, {}))
        app_folders.change(
            store.root, app_id, app, state=AppState.model_validate(member(before, "state")), previous=undone
        )


def _snapshot(stored: LocalApp, content: CheckedApp) -> Json:
    state = read_state(stored.path)
    return {
        "manifest": content.manifest.as_json(),
        "prompt": content.prompt,
        "workflow": content.workflow,
        "state": state.model_dump(include={"saved_workflow", "follows", "form_memory"}),
    }


def _sources(path: str, workflow: Json) -> AppSources:
    return AppSources(workflow=workflow, file_title=file_title(PurePosixPath(path).name))


def _extract(
    store: AppStore,
    links: list[WorkflowLink],
    path: str,
    workflow: Json,
    object_info: Json,
    is_unsaved: bool,
    user: str | None,
) -> WorkflowReport:
    if not notes.note(workflow, "title"):
        return WorkflowReport(path, "skipped", "it has no Markdown note titled title")
    fingerprint = fingerprint_of(workflow)
    with lock.writing(store.root):
        if reason := _why_not_new(store, links, path, fingerprint):
            return WorkflowReport(path, "skipped", reason)
        if is_unsaved:
            raise Conflict(_UNSAVED)
        draft = assemble(_sources(path, workflow), PublishOptions(app_id=str(uuid.uuid4())), object_info)
        # Two saved workflows with one title are two apps, but an app without a file may well be of this one.
        if not all(app.saved_workflow for app in app_folders.made_here_as(store.root, draft.app.manifest.name)):
            raise Conflict(f'there is already an app called "{draft.app.manifest.name}"')
        consent.note_made_here(store.root / draft.app.manifest.id, draft.app)
        app = app_folders.put(store.root, draft.app, None, state=workflow_link.state_for(path, fingerprint, user))
    return WorkflowReport(path, "created", " ".join([f'"{app.name}".', *draft.app.warnings]))


def _why_not_new(store: AppStore, links: list[WorkflowLink], path: str, fingerprint: WorkflowFingerprint) -> str | None:
    lost = {link.app.id: link for link in links if link.file is None}
    apps = store.apps()
    for app in apps:
        if app.saved_workflow == path and app.id not in lost:
            return f'it already has the app "{app.name}"'
    for app in apps:
        followed = followed_by(app)
        has_a_file = app.saved_workflow is not None and app.id not in lost
        is_a_copy = followed and followed.id and followed.id == fingerprint.id
        if followed and have_same_content(followed, fingerprint) and (is_a_copy or not has_a_file):
            return f'it is the same as the workflow of the app "{app.name}"'
        if app.id in lost and path in lost[app.id].lookalikes:
            return f'it may be the workflow of "{app.name}": say so on that page, or create a new app from the canvas'
    return None


async def _refresh(
    store: AppStore, comfyui: ComfyUI, link: WorkflowLink, object_info: Json, is_unsaved: bool
) -> WorkflowReport:
    app = link.app
    path = app.saved_workflow
    if link.is_of_another_user:
        return WorkflowReport(app.name, "skipped", "it was made of another user's workflow")
    if link.lookalikes:
        advice = f'{link.lookalikes[0]} may be the workflow of "{app.name}" now: open the app to choose'
        return WorkflowReport(path or app.name, "skipped", advice)
    if not path:
        return WorkflowReport(app.name, "skipped", "it was not made of a saved workflow")
    if is_unsaved:
        raise Conflict(_UNSAVED)
    state = workflow_link.state_of_file(link)
    if state == "gone":
        raise NotFound("the saved workflow is gone: it was deleted or renamed")
    if state == "ahead":
        return WorkflowReport(path, "skipped", "the app has changes from the canvas that this file does not")
    if state == "same":
        return WorkflowReport(path, "unchanged", "")
    warnings = await renew_from_file(store, comfyui, app.id, path, object_info)
    return WorkflowReport(path, "refreshed", " ".join(warnings))
