"""Records how runs end while no page asks, since ComfyUI forgets that when it stops."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web

from ...bundle.errors import AppError
from ...local import ComfyUI
from ...local.runs import run_status
from .handlers import comfyui_of, store_of

_PAUSE_SECONDS = 2


@dataclass
class _Watch:
    """A _Watch is the task that follows one store's runs."""

    task: asyncio.Task[None] | None = None
    has_new_run: bool = True  # a run was queued since the last check


_watches: dict[Path, _Watch] = {}


def start(request: web.Request) -> None:
    """Start watching, after a run was queued. One task watches all of a store's runs, until none is unfinished."""
    root = store_of(request).root
    watch = _watches.setdefault(root, _Watch())
    watch.has_new_run = True
    if watch.task is None or watch.task.done():
        watch.task = asyncio.create_task(_watch(watch, root, comfyui_of(request)))


async def _watch(watch: _Watch, root: Path, comfyui: ComfyUI) -> None:
    async with comfyui:
        with suppress(AppError):  # the next request for a run gets the same error
            unfinished = True
            while unfinished or watch.has_new_run:
                await asyncio.sleep(_PAUSE_SECONDS)
                watch.has_new_run = False
                unfinished = await run_status.catch_up(root, comfyui)
        watch.task = None  # now, since a run may be queued while the connection closes
