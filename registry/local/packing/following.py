"""Which workflow each app follows. A rename happens in ComfyUI without a word to us, so it is found afterwards."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from ...bundle.errors import AppError
from ...bundle.jsonio import Json, member
from ...comfyui import files
from ...comfyui.connection import ComfyUI, ComfyUIError
from ..store import shelf
from ..store.app_store import AppStore
from ..store.folder import LocalApp, is_from_registry
from .traces import Trace, fingerprint, followed_by, likeness, trace_of

# `ahead`: the app has changes from the canvas that the file never got. `gone`: it was deleted, or never saved.
State = Literal["same", "changed", "ahead", "gone"]


@dataclass(frozen=True)
class Canvas:
    """The workflow that is open. `path` is its file, if it has one, and `modified` says that the two differ."""

    workflow: Json
    prompt: Json
    path: str | None
    modified: bool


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


async def find_renamed(store: AppStore, saved: Saved, only: str | None = None) -> list[LocalApp]:
    """The apps that were made here, each with the path that its workflow has now. `only` is the one that matters."""
    apps = {app.id: app for app in await asyncio.to_thread(store.apps) if not is_from_registry(app)}
    astray: dict[str, Trace] = {}
    for app in apps.values():
        if only in (None, app.id) and (followed := await asyncio.to_thread(followed_by, app)):
            there = await saved.trace(app.saved_workflow) if app.saved_workflow else None
            if there is None or (followed.id and there.id != followed.id):
                astray[app.id] = followed
    taken = {app.saved_workflow for app in apps.values() if app.id not in astray}
    paths = await files.saved_workflows(saved.comfyui) if astray else []
    found = {path: trace for path in paths if (trace := await saved.trace(path))}
    for app_id, followed in astray.items():
        # A file that has an app of its own is shared only with one that is surely of it too.
        ranks = {path: likeness(followed, trace) for path, trace in found.items()}
        fitting = [path for path, rank in ranks.items() if rank >= (3 if path in taken else 1)]
        if fitting:
            best = max(fitting, key=lambda path: (path not in taken, ranks[path]))
            apps[app_id] = await asyncio.to_thread(shelf.change, store.root, app_id, state={"saved_workflow": best})
    return list(apps.values())


def of_canvas(apps: Sequence[LocalApp], canvas: Canvas) -> list[LocalApp]:
    """The apps that follow the open workflow."""
    if canvas.path:
        return [app for app in apps if app.saved_workflow == canvas.path]
    trace = trace_of(canvas.workflow)
    return [app for app in apps if not app.saved_workflow and (old := followed_by(app)) and likeness(old, trace)]


async def state_of(app: LocalApp, saved: Saved, canvas: Canvas | None = None) -> State:
    """`canvas` is given if it shows the app's workflow."""
    followed = await asyncio.to_thread(followed_by, app)
    if canvas and (canvas.modified or not canvas.path):
        return (
            "same"
            if followed and await asyncio.to_thread(fingerprint, canvas.workflow) == followed.content
            else "changed"
        )
    if not app.saved_workflow or (there := await saved.trace(app.saved_workflow)) is None:
        return "gone"
    if followed is None or there.content not in (followed.content, followed.saved):
        return "changed"
    return "same" if there.content == followed.content else "ahead"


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
    return record(canvas.path, await asyncio.to_thread(trace_of, *sources))


async def classes_of(canvas: Canvas, comfyui: ComfyUI) -> Json:
    return await comfyui.object_info(str(member(canvas.prompt, key).get("class_type")) for key in canvas.prompt)
