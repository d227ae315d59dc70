"""The table of commands. A command's module is imported when it is called, since imports are most of a start."""

import ast
import importlib
from functools import cache
from pathlib import Path
from typing import Any

import click

# By name, the module and the function.
_COMMANDS = {
    "account": ".account:account_group",
    "admin": ".admin:admin",
    "audit": ".audit:audit",
    "describe": ".own_apps:describe",
    "desk": ".desk:desk",
    "diff": ".diff:diff_versions",
    "disk": ".disk_use:show_disk",
    "examples": ".examples:examples",
    "history": ".history:history",
    "install": ".local_apps:install",
    "key": ".keys:key_group",
    "list": ".listing:list_apps",
    "lock": ".locks:lock",
    "login": ".access:login",
    "logout": ".access:logout",
    "mcp": ".agents:serve_mcp",
    "mine": ".own_apps:mine",
    "node-pack": ".agents:node_pack",
    "pack": ".publishing:pack_folder",
    "promote": ".access:promote",
    "prune": ".disk_use:prune_models",
    "publish": ".publishing:publish_app",
    "publish-all": ".collections:publish_all",
    "remove": ".local_apps:remove",
    "rerun": ".history:rerun",
    "run": ".runs:run_app",
    "search": ".browse:search",
    "serve": ".admin.server:serve",
    "setup": ".setup:set_up",
    "share": ".share:share",
    "show": ".browse:show",
    "star": ".browse:star",
    "sync": ".locks:sync",
    "tasks": ".browse:tasks",
    "thumbnail": ".own_apps:thumbnail",
    "unpublish": ".own_apps:unpublish",
    "update": ".local_apps:update",
    "yank": ".own_apps:yank",
}


class LazyGroup(click.Group):
    """A LazyGroup has the commands of the table, and lists them without importing any."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # click lists the names in `commands`, and suggests one of them for a misspelt name.
        self.commands = {name: click.Command(name) for name in _COMMANDS}

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, function = _COMMANDS[cmd_name].split(":")
        command: click.Command = getattr(importlib.import_module(module, __package__), function)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        outlines = []
        for name, place in _COMMANDS.items():
            module, function = place.split(":")
            outlines.append(click.Command(name, help=_docstrings(module)[function]))
        click.Group(commands=outlines).format_commands(ctx, formatter)


@cache
def _docstrings(module: str) -> dict[str, str | None]:
    """Return the docstrings of a module's functions by name, read from its source."""
    path = Path(__file__).parent.joinpath(*module.split("."))
    source = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    statements = ast.parse(source.read_bytes()).body
    functions = [node for node in statements if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    return {function.name: ast.get_docstring(function) for function in functions}
