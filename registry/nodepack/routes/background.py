"""Work that goes on when the page is left."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

from ...bundle.errors import AppError, Conflict
from ...bundle.jsonio import Json
from ...client.permission import require_user
from ...comfyui.jobs import Progress
from .handlers import in_words, log

Work = Callable[[Progress], Coroutine[Any, Any, Json]]


@dataclass
class _Job:
    task: asyncio.Task[Json] = field(init=False)
    progress: dict[str, tuple[int, int | None]] = field(default_factory=dict)

    def report(self, activity: str, done: int, total: int | None) -> None:
        self.progress[activity] = done, total


class Jobs:
    """An app has at most one job, whose outcome stays until the next.

    A job acts with this machine's keys and tokens, so only its user may start or cancel one.
    """

    def __init__(self, doing: str) -> None:
        self._doing, self._jobs = doing, dict[str, _Job]()

    def start(self, app_id: str, work: Work) -> None:
        require_user()
        if app_id in self._jobs and not self._jobs[app_id].task.done():
            raise Conflict(f"this app is being {self._doing} already")
        job = self._jobs[app_id] = _Job()
        job.task = asyncio.create_task(_outcome(work, job.report))

    def state(self, app_id: str) -> Json:
        """Its `progress`; or its result, `failure` or `cancelled`; or nothing."""
        if (job := self._jobs.get(app_id)) is None:
            return {}
        if not job.task.done():
            steps = [{"activity": name, "done": done, "total": total} for name, (done, total) in job.progress.items()]
            return {"progress": steps}
        return {"cancelled": True} if job.task.cancelled() else job.task.result()

    def forget(self, app_id: str) -> None:
        self._jobs.pop(app_id, None)

    async def cancel(self, app_id: str) -> None:
        require_user()
        if job := self._jobs.get(app_id):
            job.task.cancel()
            await asyncio.wait([job.task])


async def _outcome(work: Work, report: Progress) -> Json:
    try:
        return await work(report)
    except AppError as error:
        return {"failure": str(error)}
    except Exception as error:
        log.exception("[comfy-apps] Work in the background failed")
        return {"failure": in_words(error)}
