"""Keeps CPU work off the event loop."""

import asyncio
import os
from collections.abc import Callable
from functools import cache
from typing import TypeVar, TypeVarTuple

from anyio import CapacityLimiter, to_process
from anyio.lowlevel import RunVar

LIGHT_BYTES = 256 * 1024

_LIMITER = RunVar[CapacityLimiter]("offload")
_T = TypeVar("_T")
_Arguments = TypeVarTuple("_Arguments")


async def run(heavy: bool, work: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T:
    """Heavy work goes to another process: parsing holds the GIL, so on a thread it would stall every request."""
    if heavy:
        return await to_process.run_sync(_in_background, work, *arguments, limiter=_processes())
    return await asyncio.to_thread(work, *arguments)


def _processes() -> CapacityLimiter:
    """One a worker. More would take the cores that requests need, and each can hold 200 MB."""
    if (limiter := _LIMITER.get(None)) is None:
        _LIMITER.set(limiter := CapacityLimiter(1))
    return limiter


def _in_background(work: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T:
    _yield_to_requests()
    return work(*arguments)


@cache
def _yield_to_requests() -> None:
    os.nice(5)
