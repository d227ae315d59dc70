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
    task: asyncio.Task[None] | None = None
    has_news: bool = True  # a run was queued since it last looked


_watches: dict[Path, _Watch] = {}


def start(request: web.Request) -> None:
    """Call it after queueing. One task watches all of a store's runs, until none is unfinished."""
    watch = _watches.setdefault(root := store_of(request).root, _Watch())
    watch.has_news = True
    if watch.task is None or watch.task.done():
        watch.task = asyncio.create_task(_watch(watch, root, comfyui_of(request)))


async def _watch(watch: _Watch, root: Path, comfyui: ComfyUI) -> None:
    async with comfyui:
        with suppress(AppError):  # whoever looks next is told
            unfinished = True
            while unfinished or watch.has_news:
                await asyncio.sleep(_PAUSE_SECONDS)
                watch.has_news = False
                unfinished = await run_status.catch_up(root, comfyui)
        watch.task = None  # now, since a run may be queued while the connection closes
