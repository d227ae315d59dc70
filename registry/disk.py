"""Files get names that every system allows, and writes that leave the old content or the new, never a part."""

import errno
import os
import re
import secrets
import time
from pathlib import Path, PurePosixPath

WINDOWS = os.name == "nt"

_LINE_BREAKS = re.compile(r"[\t\n\r\u2028\u2029]+")
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORBIDDEN_ON_WINDOWS = re.compile(r'[<>:"|?*]')
_DEVICE_NAME = re.compile(r"(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)
_STEM_BYTES = 180
_SUFFIX_CHARACTERS = 16
# Windows allows a folder 247 characters. The rest is room for the drafts and files that we make inside one.
_SHORT_PATH = 130
_BUSY_PAUSES = (0.01, 0.05, 0.1, 0.2, 0.4, 0.8)


def safe_name(given: str) -> str:
    """Return the last part of a path as a name that every system takes for an ordinary file. A safe one stays."""
    name = re.split(r"[/\\]", given)[-1]
    name = _LINE_BREAKS.sub(" ", name)
    name = _INVISIBLE.sub("", name)
    name = _FORBIDDEN_ON_WINDOWS.sub("_", name)
    path = PurePosixPath(name.strip(". "))
    stem = path.stem.encode()[:_STEM_BYTES].decode(errors="ignore")
    name = (stem + path.suffix[:_SUFFIX_CHARACTERS]).rstrip(". ")
    if _DEVICE_NAME.fullmatch(name):
        return f"_{name}"
    return name or "output"


def long_path(path: Path) -> Path:
    """Return the same place. On Windows a deep one gets the prefix that lifts the limit of 260 characters."""
    if not WINDOWS:
        return path
    absolute = os.path.abspath(path)  # noqa: PTH100 (behind the prefix, `..` is not understood)
    length = len(absolute.encode("utf-16-le", "surrogatepass")) // 2
    has_prefix = absolute.startswith(("\\\\?\\", "\\\\.\\"))
    if length <= _SHORT_PATH or has_prefix:
        return path
    is_on_network = absolute.startswith("\\\\")
    if is_on_network:
        return Path(f"\\\\?\\UNC{absolute[1:]}")
    return Path(f"\\\\?\\{absolute}")


def move(source: Path, target: Path, *, replace: bool = False) -> None:
    """Rename a file or folder.

    Windows moves nothing that is open, and its virus scanner opens each new file for a moment, so there this waits.
    """
    rename = source.replace if replace else source.rename
    if WINDOWS:
        for pause in _BUSY_PAUSES:
            try:
                rename(target)
                return
            except PermissionError:
                time.sleep(pause)
    rename(target)


def write_file(path: Path, data: bytes, *, private: bool = False, replace: bool = True) -> None:
    """Write a file whole or not at all.

    A `private` file is its owner's alone. Without `replace`, this raises `FileExistsError` if one is there.
    """
    path = long_path(path)
    draft = path.with_name(f".draft-{secrets.token_hex(8)}")
    mode = 0o600 if private else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if replace or WINDOWS:  # where a rename never replaces, and a disk may have no links
            move(draft, path, replace=replace)
        else:
            path.hardlink_to(draft)  # unlike a rename, it cannot replace what another process just made
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def describe_error(error: OSError) -> str:
    """Return what went wrong, as one sentence for a user."""
    cause = error.strerror or str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        cause = "the disk is full"
    if error.filename:
        return f"{cause}: {error.filename}"
    return cause


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, to the disk."""
    if WINDOWS:  # it cannot open a folder, and NTFS journals renames
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
