"""Gives an admin command its registry."""

import asyncio
import functools
import signal
import sys
from collections.abc import Callable, Coroutine
from typing import Any

import click

from ...services.context import connect, open_registry, with_database
from ...services.settings import Settings, cautions, load_settings
from ...storage.errors import SetupError, Unavailable
from .. import options, output

ACTOR = "command line"
_Job = Callable[..., Coroutine[Any, Any, None]]


def admin_command(name: str, migrate: bool = True, create: bool = False) -> Callable[[_Job], click.Command]:
    """Return a decorator for an admin command, which is called with the registry, then its options and `as_json`.

    Only with `create` may the command make a registry where there is none.
    """
    open_connection = open_registry if migrate else connect

    def decorate(job: _Job) -> click.Command:
        async def run(settings: Settings, arguments: dict[str, Any]) -> None:
            async with open_connection(settings, create=create) as registry:
                await job(registry, **arguments)

        @functools.wraps(job)
        def command(**arguments: Any) -> None:
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that an embedded database is stopped
            try:
                configured = load_settings()
                output.warn(cautions(configured))
                with with_database(configured, create) as settings:
                    asyncio.run(run(settings, arguments))
            except Unavailable as error:
                detail = f" ({error.detail})" if error.detail else ""
                raise SetupError(f"{error}{detail}") from None

        return click.command(name)(options.data_dir(options.as_json(command)))

    return decorate


def confirm(question: str, yes: bool) -> None:
    """Stop the command unless the user agrees, on a terminal or by --yes."""
    if yes:
        return
    if not output.can_ask():
        raise click.ClickException("there is no terminal to ask on: add --yes")
    output.confirm(question)
