"""Options that commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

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
