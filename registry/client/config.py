"""This user's config folder holds their keys, and the records that no app's folder can be trusted with."""

from pathlib import Path

import platformdirs

from ..disk import WINDOWS, long_path, write_file


def config_file(name: str) -> Path:
    return long_path(platformdirs.user_config_path("comfy-apps", appauthor=False)) / name


def write_config(path: Path, data: bytes, replace: bool = True) -> None:
    """Write a file in the config folder, which only this user can read."""
    # On Windows the profile is private already, and 0o700 from an administrator's prompt would shut the user out.
    config_file("").mkdir(mode=0o777 if WINDOWS else 0o700, parents=True, exist_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_file(path, data, private=True, replace=replace)
