"""Options and decorators that commands share."""

import asyncio
import functools
import os
import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import click

_P = ParamSpec("_P")
_F = TypeVar("_F", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def _setting(
    flag: str, variable: str, metavar: str, description: str, choose: Callable[[str], None] | None = None
) -> Callable[[_F], _F]:
    """Return a flag that overrides a variable for this process, so that the library has one place to look."""

    def override(_context: click.Context, _option: click.Parameter, value: str | None) -> None:
        if not value:
            return
        if choose:
            choose(value)
        else:
            os.environ[variable] = value

    return click.option(
        flag, metavar=metavar, callback=override, expose_value=False, help=f"{description} [{variable}]"
    )


def _choose_registry(url: str) -> None:
    from ..client import tokens  # with the HTTP client, which many commands do without

    tokens.choose_registry(url)


registry = _setting("--registry", "COMFY_APPS_REGISTRY", "URL", "The registry.", _choose_registry)
apps_dir = _setting("--apps-dir", "COMFYUI_MCP_APPS_DIR", "D", "The folder of local apps.")
comfyui = _setting("--comfyui", "COMFYUI_URL", "URL", "ComfyUI's address.")
data_dir = _setting("--data-dir", "COMFY_APPS_DATA_DIR", "D", "The folder of the embedded database and the blobs.")
token = _setting("--token", "COMFY_APPS_MCP_TOKEN", "T", "With --http, a bearer token that clients must send.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask.")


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
