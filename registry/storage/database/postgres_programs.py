"""Finds the machine's own Postgres."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from ..errors import SetupError

_OLDEST = 15
_USUAL_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "usr/pgsql-*/bin",
)


def find_programs(setting: Path | None, cluster_version: int | None = None) -> Path:
    """Return the folder with initdb and pg_ctl: that of `cluster_version`, or else the first that is new enough."""
    folders = [setting] if setting else _candidates()
    for folder in folders:
        version = _major_version(folder)
        if version == cluster_version:
            return folder
        if cluster_version is None and version >= _OLDEST:
            return folder
    if cluster_version:
        raise SetupError(
            f"the data folder was made by Postgres {cluster_version}, whose programs were not found: install that "
            "version or name its folder in COMFY_APPS_POSTGRES_BIN, then move to a newer one with "
            "`comfy-apps admin backup` and `admin restore`"
        )
    if setting:
        raise SetupError(f"COMFY_APPS_POSTGRES_BIN ({setting}) holds no Postgres {_OLDEST} or later")
    raise SetupError(f"Postgres {_OLDEST} or later was not found: install it with `{_install_command()}`")


def _candidates() -> Iterator[Path]:
    on_path = shutil.which("postgres")
    if on_path:
        yield Path(on_path).resolve().parent
    pg_config = shutil.which("pg_config")
    if pg_config:
        yield Path(_output(pg_config, "--bindir"))
    for pattern in _USUAL_FOLDERS:
        yield from sorted(Path("/").glob(pattern), reverse=True)


def _major_version(folder: Path) -> int:
    """Return the version of the Postgres in a folder, or 0 if there is none."""
    if not all((folder / name).is_file() for name in ("postgres", "initdb", "pg_ctl")):
        return 0
    number = re.search(r"\d+", _output(folder / "postgres", "--version"))
    return int(number[0]) if number else 0


def _output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def _install_command() -> str:
    if shutil.which("apt-get"):
        return "sudo apt-get install postgresql"
    if sys.platform == "darwin":
        return "brew install postgresql@17"
    return "conda install -c conda-forge postgresql"
