"""Work for helpers, and ways to see the helpers from outside. A helper imports this module, so it stays light."""

import os
import re
import sys
from pathlib import Path


def own_id(_):
    return os.getpid()


def backwards(raw):
    return raw[::-1]


def divide(raw):
    return 1 / len(raw)


def spin(raw):
    """Without end, inside one C call that heeds no signal. `raw` may name a file for the process's id."""
    if raw:
        Path(raw.decode()).write_text(str(os.getpid()))
    sum(range(sys.maxsize))


def sleep(_):
    os.read(os.pipe()[0], 1)


def hoard(raw):
    return len(bytearray(int(raw) << 20))


def run_out_of_memory(*_):
    return hoard(b"100000")


def state(pid):
    """R while it works, S while it waits, and None once it has ended."""
    try:
        letter = re.search(r"State:\s+(\w)", Path(f"/proc/{pid}/status").read_text())[1]
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if letter in "ZX" else letter


def children(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            found += [int(stat.parent.name)] * (int(stat.read_text().rpartition(")")[2].split()[1]) == pid)
        except (FileNotFoundError, ProcessLookupError):
            continue
    return [child for child in found if state(child)]


def fork_server_of(pid):
    [found] = [child for child in children(pid) if b"fork_server" in Path(f"/proc/{child}/cmdline").read_bytes()]
    return found


def check_or_spin(raw):
    """In place of a publish's check. A body that is a path makes it spin."""
    from registry.services.publishing.submissions import _check

    return spin(raw) if raw.startswith(b"/") else _check(raw)
