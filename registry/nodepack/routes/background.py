"""Work that goes on when the page is left."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

from ...bundle.errors import AppError, Conflict
from ...bundle.jsonio import Json
from ...client.permission import require_user
from ...comfyui.jobs import Progress
from .handlers import describe_failure, log

Work = Callable[[Progress], Coroutine[Any, Any, Json]]


@dataclass
class _BackgroundJob:
    task: asyncio.Task[Json] = field(init=False)
    progress: dict[str, tuple[int, int | None]] = field(default_factory=dict)

    def report(self, activity: str, done: int, total: int | None) -> None:
        self.progress[activity] = done, total


class BackgroundJobs:
    """BackgroundJobs holds at most one job for each app, and keeps its outcome until the next.

    A job acts with this machine's keys and tokens, so only its user may start or cancel one.
    """

    def __init__(self, participle: str) -> None:
        self._participle = participle  # such as "published"
        self._jobs: dict[str, _BackgroundJob] = {}

    def start(self, app_id: str, work: Work) -> None:
        require_user()
        previous = self._jobs.get(app_id)
        if previous and not previous.task.done():
            raise Conflict(f"this app is being {self._participle} already")
        job = _BackgroundJob()
        job.task = asyncio.create_task(_outcome(work, job.report))
        self._jobs[app_id] = job

    def state(self, app_id: str) -> Json:
        """Return a running job's `progress`, or an ended one's result, `failure` or `cancelled`."""
        job = self._jobs.get(app_id)
        if job is None:
            return {}
        if not job.task.done():
            steps = [{"activity": name, "done": done, "total": total} for name, (done, total) in job.progress.items()]
            return {"progress": steps}
        if job.task.cancelled():
            return {"cancelled": True}
        return job.task.result()

    def stop(self, app_id: str) -> None:
        """Cancel a job that has lost its purpose, on nobody's request."""
        self._jobs[app_id].task.cancel()

    async def cancel(self, app_id: str) -> None:
        require_user()
        job = self._jobs.get(app_id)
        if job:
            job.task.cancel()
            await asyncio.wait([job.task])


async def _outcome(work: Work, report: Progress) -> Json:
    try:
        return await work(report)
    except AppError as error:
        return {"failure": str(error)}
    except Exception as error:
        log.exception("[comfy-apps] Work in the background failed")
        return {"failure": describe_failure(error)}
