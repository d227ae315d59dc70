"""Gives an admin command its registry."""

import asyncio
import functools
import signal
import sys
from collections.abc import Callable, Coroutine
from typing import Any

import click

from ...services.context import connect, open_registry, with_database
from ...services.settings import load_settings
from ...storage.errors import SetupError, Unavailable
from .. import options

ACTOR = "command line"
_Job = Callable[..., Coroutine[Any, Any, None]]


def admin_command(name: str, migrate: bool = True) -> Callable[[_Job], click.Command]:
    """A command that is called with the registry, then its options, `as_json` among them."""

    def decorate(job: _Job) -> click.Command:
        @functools.wraps(job)
        def command(**arguments: Any) -> None:
            async def run() -> None:
                async with (open_registry if migrate else connect)(settings) as registry:
                    await job(registry, **arguments)

            signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that an embedded database is stopped
            try:
                with with_database(load_settings()) as settings:
                    asyncio.run(run())
            except Unavailable as error:
                raise SetupError(f"{error} ({error.detail})" if error.detail else str(error)) from None

        return click.command(name)(options.data_dir(options.as_json(command)))

    return decorate
