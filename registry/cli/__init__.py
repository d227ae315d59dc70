"""The `comfy-apps` command. Internal. The server is imported only by the commands that need it."""

import gc
import io
import os
import re
import sys

import click

from .. import disk, pack_files
from ..bundle.errors import AppError
from ..bundle.fields import one_line
from ..client.allowlist import REGISTRY_VARIABLE
from ..protocol.access import TOKEN_IN_PATH
from . import (
    access,
    account,
    admin,
    agents,
    audit,
    browse,
    collections,
    desk,
    diff,
    disk_use,
    examples,
    history,
    keys,
    local_apps,
    locks,
    options,
    own_apps,
    publishing,
    runs,
    setup,
    share,
)

_TOKEN_IN_URL = re.compile(rf"(://\S+?){TOKEN_IN_PATH.pattern}")  # as in an argument that was not expected


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="comfy-app-registry")
@options.registry
def comfy_apps() -> None:
    """Publish, find, install and run ComfyUI apps, or host a registry of them."""


_REGISTRY_MODULES = (browse, publishing, collections, examples, own_apps, keys, account, access)
_LOCAL_MODULES = (local_apps, desk, diff, audit, runs, history, setup, locks, disk_use, share, agents)
for module in (*_REGISTRY_MODULES, *_LOCAL_MODULES, admin):
    for command in module.COMMANDS:
        comfy_apps.add_command(command)


def main() -> None:
    """Run the command line, and turn every failure into one sentence and an exit status."""
    gc.freeze()  # what was imported stays, and walking it at each collection and at exit is slow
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
