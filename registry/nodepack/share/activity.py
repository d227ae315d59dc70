"""What the share server holds in memory: the progress of runs, the latest cleaned files, and whose turn it is."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web

from ...bundle.errors import AppError
from ...bundle.jsonio import Json
from ...bundle.limits import MIB
from ...comfyui import jobs
from ...comfyui.account import ComfyAccount
from ...comfyui.outputs import Output
from ...local import ComfyUI
from ...local.history.records import RunRecord, file_key
from ...local.runs import run_status
from ...local.sharing import shown_runs

_CACHE_BYTES = 128 * MIB


class Activity:
    def __init__(self, connect: Callable[[], ComfyUI], account: ComfyAccount) -> None:
        self.account = account
        # A device starts one run and sends one upload at a time, so that its limits hold.
        self.run_turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.upload_turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.progress: dict[str, Json] = {}  # by run
        self._connect = connect
        self._followers: dict[str, asyncio.Task[None]] = {}
        self._files: dict[tuple[str, str], bytes] = {}
        self._cleaning = asyncio.Lock()

    def follow(self, record: RunRecord) -> None:
        """Follow a run to its end, which is then recorded though its phone is asleep."""
        if record.is_unfinished and record.prompt_id not in self._followers:
            self._followers[record.prompt_id] = asyncio.create_task(self._follow(record))

    async def _follow(self, record: RunRecord) -> None:
        def note(title: str, done: int, total: int | None) -> None:
            self.progress[record.prompt_id] = {"title": title, "done": done, "total": total}

        try:
            with suppress(AppError):  # the next request for the run gets the same error
                async with self._connect() as comfyui:
                    prompt = await jobs.prompt_of(comfyui, record.job.prompt_id)
                    await run_status.wait(record, comfyui, prompt, note)
        finally:
            self.progress.pop(record.prompt_id, None)
            del self._followers[record.prompt_id]

    async def bare_file(self, comfyui: ComfyUI, record: RunRecord, output: Output) -> bytes:
        """Return an output without its metadata. It is kept a while, since a phone asks for a video in many ranges."""
        await shown_runs.check_file(comfyui, record, output)
        key = (record.prompt_id, file_key(output))
        async with self._cleaning:
            content = self._files.pop(key, None) or await shown_runs.bare_file(comfyui, record, output)
            while self._files and sum(map(len, self._files.values())) + len(content) > _CACHE_BYTES:
                del self._files[next(iter(self._files))]
            self._files[key] = content
        return content

    async def close(self) -> None:
        followers = list(self._followers.values())
        for follower in followers:
            follower.cancel()
        await asyncio.gather(*followers, return_exceptions=True)


ACTIVITY = web.AppKey("comfy_apps_activity", Activity)
