"""Tells which workflow each app follows. A rename happens in ComfyUI without a word to us, so it is found afterwards.

All workflows that began as one template share its id and most of its nodes. So an app moves to another workflow by
itself only if the content is the same. One that merely looks alike is offered to the user.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from ...bundle.errors import AppError
from ...bundle.jsonio import Json, member
from ...comfyui import files
from ...comfyui.connection import ComfyUI, ComfyUIError
from ..store import app_folders
from ..store.app_store import AppStore
from ..store.folder import LocalApp, is_from_registry
from ..store.state import AppState, PackRecord, WorkflowFingerprint
from .fingerprints import (
    fingerprint_of,
    followed_by,
    have_same_content,
    have_similar_nodes,
    is_still_the_same,
    look_alike,
)

# `ahead`: the app has changes from the canvas that the file never got. `gone`: it was deleted, or never saved.
State = Literal["same", "changed", "ahead", "gone"]


@dataclass(frozen=True)
class Canvas:
    """A canvas is the workflow that is open. `path` is its file, if any, and `modified` says that the two differ.

    `tab_id` is the browser's own name for that workflow tab, which no other tab ever gets.
    """

    workflow: Json
    prompt: Json
    path: str | None
    modified: bool
    tab_id: str | None = None


@dataclass(frozen=True)
class WorkflowLink:
    """A link joins an app to its workflow. `file` is None if no file is surely it, and then `lookalikes` may be."""

    app: LocalApp
    followed: WorkflowFingerprint | None
    file: WorkflowFingerprint | None
    lookalikes: list[str] = field(default_factory=list)
    is_of_another_user: bool = False  # under --multi-user, where the same path is another file for each


@dataclass(frozen=True)
class LinkStatus:
    """This is what an app's page says of its workflow. A canvas that may be it, but is not surely, is `alike`."""

    path: str | None
    state: State
    is_open: bool
    lookalikes: list[str]
    canvas_is_alike: bool


class SavedWorkflows:
    """This reads each of a ComfyUI's saved workflows at most once."""

    def __init__(self, comfyui: ComfyUI) -> None:
        self.comfyui = comfyui
        self._fingerprints: dict[str, WorkflowFingerprint | None] = {}

    async def fingerprint(self, path: str) -> WorkflowFingerprint | None:
        if path not in self._fingerprints:
            try:
                self._fingerprints[path] = await asyncio.to_thread(
                    fingerprint_of, await files.saved_workflow(self.comfyui, path)
                )
            except ComfyUIError:
                raise
            except AppError:  # gone, or no workflow
                self._fingerprints[path] = None
        return self._fingerprints[path]

    async def fingerprints(self) -> dict[str, WorkflowFingerprint]:
        found = {path: await self.fingerprint(path) for path in await files.saved_workflows(self.comfyui)}
        return {path: fingerprint for path, fingerprint in found.items() if fingerprint}


async def find_links(store: AppStore, saved: SavedWorkflows, only: LocalApp | None = None) -> list[WorkflowLink]:
    """Return the link of each app that was made here, or of the `only` one. A renamed file is recorded."""
    apps = [app for app in await asyncio.to_thread(store.apps) if not is_from_registry(app)]
    # The apps of one file move together, or the first to move would take it from the others.
    wanted = [app for app in apps if only is None or app.saved_workflow == only.saved_workflow]
    links = [await _link_as_recorded(app, saved) for app in wanted]
    lost = {link.app.id for link in links if link.file is None}
    taken = {app.saved_workflow for app in apps if app.id not in lost}
    links = [await _search(store, saved, link, taken) if link.file is None else link for link in links]
    return [link for link in links if only is None or link.app.id == only.id]


async def _link_as_recorded(app: LocalApp, saved: SavedWorkflows) -> WorkflowLink:
    followed = await asyncio.to_thread(followed_by, app)
    if followed and followed.user not in (None, saved.comfyui.user):
        return WorkflowLink(app, followed, None, is_of_another_user=True)
    file = await saved.fingerprint(app.saved_workflow) if app.saved_workflow else None
    if followed and file and not is_still_the_same(followed, file):
        file = None  # another workflow has taken its file's name
    return WorkflowLink(app, followed, file)


async def _search(store: AppStore, saved: SavedWorkflows, link: WorkflowLink, taken: set[str | None]) -> WorkflowLink:
    app = link.app
    followed = link.followed
    if followed is None or link.is_of_another_user:
        return link
    free = {path: file for path, file in (await saved.fingerprints()).items() if path not in taken}
    same = [path for path, file in free.items() if have_same_content(followed, file)]
    if len(same) == 1:
        state = AppState(saved_workflow=same[0])
        moved = await asyncio.to_thread(app_folders.change, store.root, app.id, state=state)
        return WorkflowLink(moved, followed, free[same[0]])
    lookalikes = [path for path, file in free.items() if path == app.saved_workflow or look_alike(followed, file)]
    return WorkflowLink(app, followed, None, lookalikes)


def is_on_canvas(link: WorkflowLink, canvas: Canvas, shown: WorkflowFingerprint) -> bool:
    """Return whether the open workflow, of which `shown` is the fingerprint, is surely the app's."""
    if canvas.path:
        return link.file is not None and link.app.saved_workflow == canvas.path
    if link.app.saved_workflow or link.followed is None:
        return False
    if have_same_content(link.followed, shown):
        return True
    is_same_tab = canvas.tab_id is not None and canvas.tab_id == link.followed.tab_id
    return is_same_tab and have_similar_nodes(link.followed, shown)


def may_be_on_canvas(link: WorkflowLink, canvas: Canvas, shown: WorkflowFingerprint) -> bool:
    """Return whether the open workflow is the app's, or looks like the one that it has lost."""
    if is_on_canvas(link, canvas, shown):
        return True
    if link.file is not None or link.followed is None:
        return False
    return canvas.path in link.lookalikes or look_alike(link.followed, shown)


async def status_of(store: AppStore, link: WorkflowLink, canvas: Canvas) -> LinkStatus:
    shown = await asyncio.to_thread(fingerprint_of, canvas.workflow)
    is_open = is_on_canvas(link, canvas, shown)
    state = state_of_file(link)
    if is_open and (canvas.modified or not canvas.path):
        is_unchanged = link.followed is not None and link.followed.content == shown.content
        state = "same" if is_unchanged else "changed"
    if is_open and not canvas.path:
        await asyncio.to_thread(_record_tab, store, link, canvas)
    canvas_is_alike = not is_open and may_be_on_canvas(link, canvas, shown)
    return LinkStatus(link.app.saved_workflow, state, is_open, link.lookalikes, canvas_is_alike)


def _record_tab(store: AppStore, link: WorkflowLink, canvas: Canvas) -> None:
    """A reload gives each workflow tab a new id."""
    if link.followed and canvas.tab_id and canvas.tab_id != link.followed.tab_id:
        followed = link.followed.model_copy(update={"tab_id": canvas.tab_id})
        app_folders.change(store.root, link.app.id, state=AppState(follows=followed))


def state_of_file(link: WorkflowLink) -> State:
    if link.file is None:
        return "gone"
    if link.followed is None or not have_same_content(link.followed, link.file):
        return "changed"
    return "same" if link.file.content == link.followed.content else "ahead"


def state_for(path: str | None, fingerprint: WorkflowFingerprint, user: str | None) -> AppState:
    """Return the state of an app that has just been made of a workflow. Its pack record lets hand edits be told."""
    return AppState(saved_workflow=path, follows=fingerprint.model_copy(update={"user": user}), packed=PackRecord())


async def state_for_canvas(canvas: Canvas, comfyui: ComfyUI) -> AppState:
    file = None
    if canvas.path:
        with suppress(AppError):
            file = await files.saved_workflow(comfyui, canvas.path)
    if file is not None and not canvas.modified:
        # A canvas writes a file anew in its own way, so an untouched one is known by its file.
        fingerprint = await asyncio.to_thread(fingerprint_of, file)
    else:
        fingerprint = await asyncio.to_thread(fingerprint_of, canvas.workflow, file)
    return state_for(canvas.path, fingerprint.model_copy(update={"tab_id": canvas.tab_id}), comfyui.user)


async def classes_of(canvas: Canvas, comfyui: ComfyUI) -> Json:
    """Return the definitions of the node classes on the canvas."""
    return await comfyui.object_info(str(member(canvas.prompt, key).get("class_type")) for key in canvas.prompt)
