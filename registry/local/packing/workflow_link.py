"""Which workflow each app follows. A rename happens in ComfyUI without a word to us, so it is found afterwards.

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
from .fingerprints import Trace, followed_by, trace_of

# `ahead`: the app has changes from the canvas that the file never got. `gone`: it was deleted, or never saved.
State = Literal["same", "changed", "ahead", "gone"]


@dataclass(frozen=True)
class Canvas:
    """The workflow that is open. `path` is its file, if it has one, and `modified` says that the two differ.

    `tab_id` is the browser's own name for that workflow tab, which no other tab ever gets.
    """

    workflow: Json
    prompt: Json
    path: str | None
    modified: bool
    tab_id: str | None = None


@dataclass(frozen=True)
class WorkflowLink:
    """An app and its workflow. `file` is None if no file is surely that one, and then `lookalikes` may be."""

    app: LocalApp
    followed: Trace | None
    file: Trace | None
    lookalikes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class LinkStatus:
    """What an app's page says of its workflow. `canvas_is_alike` is for a canvas that may be it, but is not surely."""

    path: str | None
    state: State
    is_open: bool
    lookalikes: list[str]
    canvas_is_alike: bool


class Saved:
    """A ComfyUI's saved workflows, each read at most once."""

    def __init__(self, comfyui: ComfyUI) -> None:
        self.comfyui = comfyui
        self._traces: dict[str, Trace | None] = {}

    async def trace(self, path: str) -> Trace | None:
        if path not in self._traces:
            try:
                self._traces[path] = await asyncio.to_thread(trace_of, await files.saved_workflow(self.comfyui, path))
            except ComfyUIError:
                raise
            except AppError:  # gone, or no workflow
                self._traces[path] = None
        return self._traces[path]

    async def traces(self) -> dict[str, Trace]:
        found = {path: await self.trace(path) for path in await files.saved_workflows(self.comfyui)}
        return {path: trace for path, trace in found.items() if trace}


async def find_links(store: AppStore, saved: Saved, only: LocalApp | None = None) -> list[WorkflowLink]:
    """The link of each app that was made here, or of the `only` one. A file that was just renamed is recorded."""
    apps = [app for app in await asyncio.to_thread(store.apps) if not is_from_registry(app)]
    # The apps of one file move together, or the first to move would take it from the others.
    wanted = [app for app in apps if only is None or app.saved_workflow == only.saved_workflow]
    links = [await _link_as_recorded(app, saved) for app in wanted]
    lost = {link.app.id for link in links if link.file is None}
    taken = {app.saved_workflow for app in apps if app.id not in lost}
    links = [await _search(store, saved, link, taken) if link.file is None else link for link in links]
    return [link for link in links if only is None or link.app.id == only.id]


async def _link_as_recorded(app: LocalApp, saved: Saved) -> WorkflowLink:
    followed = await asyncio.to_thread(followed_by, app)
    file = await saved.trace(app.saved_workflow) if app.saved_workflow else None
    if followed and file and not followed.could_have_become(file):
        file = None  # another workflow has taken its file's name
    return WorkflowLink(app, followed, file)


async def _search(store: AppStore, saved: Saved, link: WorkflowLink, taken: set[str | None]) -> WorkflowLink:
    app = link.app
    followed = link.followed
    if followed is None:
        return link
    traces = await saved.traces()
    same = [path for path, trace in traces.items() if path not in taken and followed.has_content_of(trace)]
    if len(same) == 1:
        moved = await asyncio.to_thread(app_folders.change, store.root, app.id, state={"saved_workflow": same[0]})
        return WorkflowLink(moved, followed, traces[same[0]])
    lookalikes = [path for path, trace in traces.items() if path == app.saved_workflow or followed.looks_like(trace)]
    return WorkflowLink(app, followed, None, lookalikes)


def is_on_canvas(link: WorkflowLink, canvas: Canvas, shown: Trace) -> bool:
    """Whether the open workflow, of which `shown` is the trace, is surely the app's."""
    if canvas.path:
        return link.file is not None and link.app.saved_workflow == canvas.path
    if link.app.saved_workflow or link.followed is None:
        return False
    if link.followed.has_content_of(shown):
        return True
    is_same_tab = canvas.tab_id is not None and canvas.tab_id == link.followed.tab_id
    return is_same_tab and link.followed.has_nodes_of(shown)


def may_be_on_canvas(link: WorkflowLink, canvas: Canvas, shown: Trace) -> bool:
    """Whether the open workflow is the app's, or looks like the one that it has lost."""
    if is_on_canvas(link, canvas, shown):
        return True
    if link.file is not None or link.followed is None:
        return False
    return canvas.path in link.lookalikes or link.followed.looks_like(shown)


async def status_of(store: AppStore, link: WorkflowLink, canvas: Canvas) -> LinkStatus:
    shown = await asyncio.to_thread(trace_of, canvas.workflow)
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
        app_folders.change(store.root, link.app.id, state={"follows": followed.model_dump()})


def state_of_file(link: WorkflowLink) -> State:
    if link.file is None:
        return "gone"
    if link.followed is None or not link.followed.has_content_of(link.file):
        return "changed"
    return "same" if link.file.content == link.followed.content else "ahead"


def record(path: str | None, trace: Trace) -> Json:
    """For the state of an app that has just been made of a workflow. With `packed`, hand edits can be told."""
    return {"saved_workflow": path, "follows": trace.model_dump(), "packed": {}}


async def record_of(canvas: Canvas, comfyui: ComfyUI) -> Json:
    file = None
    if canvas.path:
        with suppress(AppError):
            file = await files.saved_workflow(comfyui, canvas.path)
    # A canvas writes a file anew in its own way, so an untouched one is known by its file.
    sources = (file,) if file is not None and not canvas.modified else (canvas.workflow, file)
    trace = await asyncio.to_thread(trace_of, *sources)
    return record(canvas.path, trace.model_copy(update={"tab_id": canvas.tab_id}))


async def classes_of(canvas: Canvas, comfyui: ComfyUI) -> Json:
    return await comfyui.object_info(str(member(canvas.prompt, key).get("class_type")) for key in canvas.prompt)
