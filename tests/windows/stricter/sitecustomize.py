"""Runs first in the Windows Python, and adds the limit on a path's length, which Wine lacks."""

import _winapi
import errno
import os
import sys

# By audit event, how many of its arguments are paths.
PATHS = {"open": 1, "os.listdir": 1, "os.scandir": 1, "os.mkdir": 1, "os.remove": 1, "os.rmdir": 1, "os.rename": 2}


def refuse_long_paths(event, arguments):
    for path in arguments[: PATHS.get(event, 0)]:
        if isinstance(path, str | os.PathLike):
            full = os.path.abspath(path)  # noqa: PTH100
            if len(full) > (247 if event == "os.mkdir" else 259) and not full.startswith("\\\\?\\"):
                raise OSError(errno.ENOENT, "The filename or extension is too long", full, 206)


sys.addaudithook(refuse_long_paths)
del _winapi.CopyFile2  # Wine 8 aborts on it, and shutil does without
