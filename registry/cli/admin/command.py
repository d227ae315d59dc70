"""Gives an admin command its registry."""

import asyncio
import functools
import signal
import sys
from collections.abc import Callable, Coroutine
from typing import Any

import click

from ...services.context import connect, open_registry, with_database
from ...services.settings import cautions, load_settings
from ...storage.errors import SetupError, Unavailable
from .. import options, output

ACTOR = "command line"
_Job = Callable[..., Coroutine[Any, Any, None]]


def admin_command(name: str, migrate: bool = True, create: bool = False) -> Callable[[_Job], click.Command]:
    """A command that is called with the registry, then its options, `as_json` among them.

    Only with `create` may it make a registry where there is none.
    """

    def decorate(job: _Job) -> click.Command:
        @functools.wraps(job)
        def command(**arguments: Any) -> None:
            async def run() -> None:
                async with (open_registry if migrate else connect)(settings, create=create) as registry:
                    await job(registry, **arguments)

            signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that an embedded database is stopped
            try:
                output.warn(cautions(given := load_settings()))
                with with_database(given, create) as settings:
                    asyncio.run(run())
            except Unavailable as error:
                raise SetupError(f"{error} ({error.detail})" if error.detail else str(error)) from None

        return click.command(name)(options.data_dir(options.as_json(command)))

    return decorate


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not output.can_ask():
        raise click.ClickException("there is no terminal to ask on: add --yes")
    output.confirm(question)
