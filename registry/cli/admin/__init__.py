"""The operator's commands, `serve` and `admin`. Those of `admin` load on demand, since they import the server."""

import importlib

import click

from .. import options
from .server import require_server_system

_MODULES = ("operations", "moderation", "marks", "waves", "tokens")


class _LazyAdminGroup(click.Group):
    """A _LazyAdminGroup imports its commands only when they are asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._commands())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self._commands().get(cmd_name)

    def _commands(self) -> dict[str, click.Command]:
        require_server_system()
        commands = {}
        for name in _MODULES:
            module = importlib.import_module(f".{name}", __package__)
            for command in module.COMMANDS:
                commands[command.name] = command
        return commands


@click.group(cls=_LazyAdminGroup)
@options.data_dir
def admin() -> None:
    """Operate and moderate a registry, straight on its database and blobs. It reads the same settings as serve."""
