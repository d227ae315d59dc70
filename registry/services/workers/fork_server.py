"""The fork server is a process that has done the imports and forks workers, so that a new one costs milliseconds.

multiprocessing's own would run the program's main module again in each worker, and needs the temporary folder.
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
from typing import NamedTuple

from . import worker
from .messages import FORK_REQUEST_BYTES


class _ForkServer(NamedTuple):
    process: subprocess.Popen[bytes]
    requests: socket.socket


_lock = threading.Lock()
_running: _ForkServer | None = None


def fork(module: str, channel: int, lifeline: int) -> None:
    """Ask for a worker that has `module` imported. If none comes, the channel's other end reads as closed."""
    global _running
    with _lock:
        if _running is not None and _running.process.poll() is not None:  # it has died
            _running.requests.close()
            _running = None
        if _running is None:
            _running = _start()
        request = module.encode().ljust(FORK_REQUEST_BYTES)
        socket.send_fds(_running.requests, [request], [channel, lifeline])


def _start() -> _ForkServer:
    our_end, their_end = socket.socketpair()
    our_end.setblocking(False)
    with their_end:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=their_end.fileno(),
            stdout=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C lets open requests finish, and they need their workers
        )
    return _ForkServer(process, our_end)


def _serve() -> None:
    """Fork a worker for each request, until the server process closes its end, as it does by dying."""
    requests = socket.socket(fileno=0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        module, descriptors, _, _ = socket.recv_fds(requests, FORK_REQUEST_BYTES, 2)
        if not module:
            os._exit(0)
        importlib.import_module(module.decode().strip())
        gc.freeze()  # or each worker's collector would copy all that it shares with this process
        with suppress(OSError):
            if os.fork() == 0:
                requests.close()
                _become_worker(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _become_worker(channel: int, lifeline: int) -> None:
    try:
        with suppress(EOFError, ConnectionError):
            worker.serve(socket.socket(fileno=channel), lifeline)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve()
