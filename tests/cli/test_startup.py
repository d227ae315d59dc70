"""Imports are most of a command's start, so these tests say what the quick commands do without. Nothing is timed."""

import ast
import importlib
import inspect
import subprocess
import sys

import click
import pytest

from registry import client, local
from registry.cli import comfy_apps as group
from registry.local import AppStore
from tests.support.comfyui import painter
from tests.support.processes import failure

NEVER_AT_START = {"aiohttp", "av", "litestar", "mcp", "sqlalchemy"}
FOR_RUNS = {"asyncio", "httpx", "PIL", "websockets", "rich.progress", "registry.client.client", "registry.local.runs"}


@pytest.mark.parametrize(
    ("arguments", "shown", "absent"),
    [
        (["--help"], "Star an app.", FOR_RUNS | {"pydantic", "rich", "registry.local"}),
        (["list", "--offline"], "Painter", FOR_RUNS),
        (["run", "--help"], "--each", {"registry.local.publishing.publish", "registry.local.setup.installer"}),
    ],
)
def test_what_a_command_does_not_import(arguments, shown, absent, tmp_path, monkeypatch):
    monkeypatch.setenv("COMFYUI_MCP_APPS_DIR", str(tmp_path / "apps"))
    manifest = {"id": "123e4567-e89b-42d3-a456-426614174000", "name": "Painter", "hideWorkflow": True}
    AppStore().add(client.make_bundle(manifest, painter()))
    program = (
        "import atexit, sys; from registry.cli import main\n"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main()"
    )
    result = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=True)
    imported = set(result.stderr.split())
    assert shown in result.stdout and "click" in imported
    assert not imported & (NEVER_AT_START | absent)


def test_the_list_of_commands_is_the_one_that_the_imported_commands_give():
    context = click.Context(group, **group.context_settings)
    commands = [group.get_command(context, name) for name in group.list_commands(context)]
    imported = click.Group(commands=commands, params=group.params, help=group.help)
    assert group.get_help(context) == imported.get_help(context)


def test_a_command_that_does_not_exist():
    assert "No such command 'instal'" in failure("instal")


def test_the_collector_runs_again_once_a_command_is_imported(tmp_path):
    program = "import atexit, gc; from registry.cli import main; atexit.register(lambda: print(gc.isenabled())); main()"
    arguments = ["list", "--offline", "--apps-dir", tmp_path]
    assert subprocess.check_output([sys.executable, "-c", program, *arguments], text=True).endswith("True\n")


@pytest.mark.parametrize("package", [client, local])
def test_a_public_name_is_what_type_checkers_are_told(package):
    [block] = [node for node in ast.parse(inspect.getsource(package)).body if isinstance(node, ast.If)]
    told = {}
    for statement in block.body:
        module = importlib.import_module("." * statement.level + statement.module, package.__name__)
        told |= {alias.name: getattr(module, alias.name) for alias in statement.names}
    assert told == {name: getattr(package, name) for name in package.__all__}
    assert set(told) <= set(dir(package)) and not hasattr(package, "absent")
