"""These decorators let a command be a coroutine function."""

import asyncio
import functools
import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec

import click

_P = ParamSpec("_P")


def asynchronous(command: Callable[_P, Coroutine[Any, Any, None]]) -> Callable[_P, None]:
    """Wrap a coroutine function, so that click can call it."""

    @functools.wraps(command)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> None:
        asyncio.run(command(*args, **kwargs))

    return run


def stoppable(command: Callable[_P, Coroutine[Any, Any, None]]) -> Callable[_P, None]:
    """Wrap a command like `asynchronous`, and treat `kill` and a closed terminal as Ctrl-C, so that it can clean up."""

    @functools.wraps(command)
    async def run(*args: _P.args, **kwargs: _P.kwargs) -> None:
        work = asyncio.create_task(command(*args, **kwargs))

        def stop() -> None:
            if not work.cancelling():  # a hang-up comes twice, and the second must not end the cleaning up
                work.cancel()

        with _on_stop_signals(work.get_loop(), stop):
            try:
                await work
            except asyncio.CancelledError:
                raise click.Abort from None

    return asynchronous(run)


@contextmanager
def _on_stop_signals(loop: asyncio.AbstractEventLoop, stop: Callable[[], None]) -> Iterator[None]:
    stop_signals = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
    handled = [number for number in stop_signals if signal.getsignal(number) == signal.SIG_DFL]  # nohup ignores one
    for number in handled:
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
