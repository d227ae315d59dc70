"""Helper processes, for work that would stall every request if it held this process's GIL."""

import os
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from anyio import CapacityLimiter, to_process

_T = TypeVar("_T")


class Helper:
    """One process a worker. More would take the cores that requests need, and each can hold 200 MB."""

    def __init__(self) -> None:
        self._turn = CapacityLimiter(1)

    async def __call__(self, work: Callable[[], _T], /) -> _T:
        return await to_process.run_sync(_in_background, work, limiter=self._turn)


def _in_background(work: Callable[[], _T]) -> _T:
    _yield_to_requests()
    return work()


@cache
def _yield_to_requests() -> None:
    os.nice(5)
