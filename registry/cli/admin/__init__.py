"""The operator's commands, `serve` and `admin`. Those of `admin` load on demand, since they import the server."""

import importlib

import click

from .. import options
from .server import require_server_system, serve

_MODULES = ("operations", "moderation", "tokens")


class _Admin(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._commands())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self._commands().get(cmd_name)

    def _commands(self) -> dict[str, click.Command]:
        require_server_system()
        modules = (importlib.import_module(f".{name}", __package__) for name in _MODULES)
        return {command.name: command for module in modules for command in module.COMMANDS}


@click.group(cls=_Admin)
@options.data_dir
def admin() -> None:
    """Operate and moderate a registry, straight on its database and blobs. It reads the same settings as serve."""


COMMANDS = [serve, admin]
