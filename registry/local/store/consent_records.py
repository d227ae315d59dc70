"""Keeps what the user has allowed, and what was made here.

Anyone may have written an app's folder, so nothing in it is proof. The records are in the config folder, under the
place of the app's folder, which a stranger cannot choose as they can an id.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from ...bundle import jsonio
from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json
from ...client.config import config_file, write_config
from ...disk import long_path


def allowed_in(folder: Path) -> set[str]:
    """Return the identities of what the app in a folder is allowed to do."""
    try:
        record = jsonio.loads_object(_file_of(folder).read_bytes(), "the record")
    except (FileNotFoundError, NotADirectoryError, InvalidApp):
        return set()
    return set(record)


def replace(folder: Path, identities: Iterable[str]) -> None:
    """Record that these identities are all that the app in a folder is allowed."""
    record = dict.fromkeys(sorted(identities), True)
    if record:
        write_config(_file_of(folder), jsonio.dumps(record))
    elif _file_of(folder).exists():
        _file_of(folder).unlink()


def add(folder: Path, identities: Iterable[str]) -> None:
    replace(folder, allowed_in(folder).union(identities))


def note_made_here(prompt: Json) -> None:
    """Record a prompt by its digest, so that it is known again wherever its app is stored or moved."""
    write_config(_mark_of(prompt), b"")


def was_made_here(prompt: Json) -> bool:
    return _mark_of(prompt).exists()


def place_of(folder: Path) -> str:
    """Return a digest of where a folder is, however its path is spelled."""
    # Wine resolves no path past 260 characters, and an app's folder may be past them where its store is not.
    absolute = Path(os.path.abspath(folder))  # noqa: PTH100 (it also takes out `..`)
    place = absolute.parent.resolve() / absolute.name
    path = os.path.normcase(long_path(place))
    return hashlib.sha256(os.fsencode(path)).hexdigest()


def _file_of(folder: Path) -> Path:
    return config_file("consent") / f"{place_of(folder)}.json"


def _mark_of(prompt: Json) -> Path:
    digest = hashlib.sha256(json.dumps(prompt, sort_keys=True).encode()).hexdigest()
    return config_file("made-here") / digest
