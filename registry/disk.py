"""Writes files so that a crash or a power cut leaves the old content or the new, never a part."""

import os
import secrets
from pathlib import Path


def write_file(path: Path, data: bytes, *, private: bool = False, replace: bool = True) -> None:
    """A `private` file is its owner's alone. Without `replace`, raises `FileExistsError` if one is there."""
    draft = path.with_name(f".draft-{secrets.token_hex(8)}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if private else 0o666)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if replace:
            draft.replace(path)
        else:
            path.hardlink_to(draft)  # unlike a rename, it cannot replace what another process just made
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, to the disk."""
    if os.name == "nt":  # it cannot open a folder, and NTFS journals renames
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
