"""Files on every system: names that all allow, and writes that leave the old content or the new, never a part."""

import errno
import os
import re
import secrets
import time
from pathlib import Path, PurePosixPath

WINDOWS = os.name == "nt"

_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_DEVICE = re.compile(r"(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)
_STEM_BYTES, _SUFFIX_CHARACTERS = 180, 16
# Windows allows a folder 247 characters. The rest is room for the drafts and files that we make inside one.
_SHORT_PATH = 130
_BUSY_PAUSES = (0.01, 0.05, 0.1, 0.2, 0.4, 0.8)


def safe_name(given: str) -> str:
    """The last part of a path, as a name that every system takes for an ordinary file. A safe one is unchanged."""
    name = _UNSEEN.sub("", re.sub(r"[\t\n\r\u2028\u2029]+", " ", re.split(r"[/\\]", given)[-1]))
    path = PurePosixPath(re.sub(r'[<>:"|?*]', "_", name).strip(". "))
    name = path.stem.encode()[:_STEM_BYTES].decode(errors="ignore") + path.suffix[:_SUFFIX_CHARACTERS]
    name = name.rstrip(". ") or "output"
    return f"_{name}" if _DEVICE.fullmatch(name) else name


def long_path(path: Path) -> Path:
    """The same place. On Windows a deep one gets the prefix that lifts the limit of 260 characters."""
    if not WINDOWS:
        return path
    full = os.path.abspath(path)  # noqa: PTH100 (behind the prefix, `..` is not understood)
    if len(full.encode("utf-16-le", "surrogatepass")) // 2 <= _SHORT_PATH or full.startswith(("\\\\?\\", "\\\\.\\")):
        return path
    return Path(f"\\\\?\\UNC{full[1:]}" if full.startswith("\\\\") else f"\\\\?\\{full}")


def move(source: Path, target: Path, *, replace: bool = False) -> None:
    """Windows moves nothing that is open, and its virus scanner opens each new file for a moment. So this waits."""
    rename = source.replace if replace else source.rename
    for pause in _BUSY_PAUSES if WINDOWS else ():
        try:
            rename(target)
            return
        except PermissionError:
            time.sleep(pause)
    rename(target)


def write_file(path: Path, data: bytes, *, private: bool = False, replace: bool = True) -> None:
    """A `private` file is its owner's alone. Without `replace`, raises `FileExistsError` if one is there."""
    path = long_path(path)
    draft = path.with_name(f".draft-{secrets.token_hex(8)}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if private else 0o666)) as file:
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


def in_words(error: OSError) -> str:
    """Returns what went wrong, as one sentence for a user."""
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
