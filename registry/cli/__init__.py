"""The `comfy-apps` command. Internal. `commands.py` lists its commands."""

import gc
import io
import os
import re
import sys

import click

from .. import disk, pack_files
from ..bundle.errors import AppError
from ..bundle.fields import one_line
from ..protocol.access import REGISTRY_VARIABLE, TOKEN_IN_PATH
from . import options
from .commands import LazyGroup

_TOKEN_IN_URL = re.compile(rf"(://\S+?){TOKEN_IN_PATH.pattern}")  # as in an argument that was not expected


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="comfy-app-registry")
@options.registry
def comfy_apps() -> None:
    """Publish, find, install and run ComfyUI apps, or host a registry of them."""
    if not gc.isenabled():  # as `main` left it, and by now the command is imported
        gc.freeze()  # what was imported stays, and walking it at each collection and at exit is slow
        gc.enable()


def main() -> None:
    """Run the command line, and turn every failure into one sentence and an exit status."""
    gc.disable()  # imports leave little garbage, and looking for it is a fifth of their time
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # or it reads every installed package to find some
    for stream in (sys.stdout, sys.stderr):  # a pipe on Windows would get a code page that lacks most letters
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    home_registry = pack_files.home_registry()
    if home_registry and not os.environ.get(REGISTRY_VARIABLE):
        os.environ[REGISTRY_VARIABLE] = home_registry
    try:
        status = comfy_apps.main(prog_name="comfy-apps", standalone_mode=False, windows_expand_args=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = error.exit_code
    except click.ClickException as error:
        status = _fail(error.format_message(), error.exit_code)
    except click.Abort:
        status = _fail("interrupted", 130)
    except AppError as error:
        status = _fail(str(error))
    except OSError as error:
        status = _fail(disk.describe_error(error))
    except Exception as error:
        if os.environ.get("COMFY_APPS_DEBUG"):
            raise
        status = _fail(f"unexpected {type(error).__name__}: {error} (COMFY_APPS_DEBUG=1 shows where)")
    sys.exit(status)


def _fail(sentence: str, status: int = 1) -> int:
    without_token = _TOKEN_IN_URL.sub(r"\1", sentence)
    click.echo(f"Error: {one_line(without_token)}", err=True)
    return status
