"""A process that has done the imports and forks helpers, so that a new one costs milliseconds.

multiprocessing's own would run the program's main module again in each helper, and needs the temporary folder.
"""

import gc
import importlib
import os
import signal
import socket
import subprocess
import sys
import threading
import traceback
from contextlib import suppress

from . import worker
from .messages import FORK_REQUEST_BYTES

_lock = threading.Lock()
_running: tuple[subprocess.Popen[bytes], socket.socket] | None = None


def fork(module: str, channel: int, lifeline: int) -> None:
    """Ask for a helper that has `module` imported. If none comes, the channel's other end reads as closed."""
    global _running
    with _lock:
        if _running and _running[0].poll() is not None:
            _running[1].close()
            _running = None
        _running = _running or _start()
        socket.send_fds(_running[1], [module.encode().ljust(FORK_REQUEST_BYTES)], [channel, lifeline])


def _start() -> tuple[subprocess.Popen[bytes], socket.socket]:
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C lets open requests finish, and they need their helpers
        )
    return process, ours


def _serve() -> None:
    """Until the server process closes its end, as it does by dying."""
    requests = socket.socket(fileno=0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        module, descriptors, _, _ = socket.recv_fds(requests, FORK_REQUEST_BYTES, 2)
        if not module:
            os._exit(0)
        importlib.import_module(module.decode().strip())
        gc.freeze()  # or each helper's collector would copy all that it shares with this process
        with suppress(OSError):
            if os.fork() == 0:
                requests.close()
                _become_helper(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _become_helper(channel: int, lifeline: int) -> None:
    try:
        with suppress(EOFError, ConnectionError):
            worker.serve(socket.socket(fileno=channel), lifeline)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve()
