import socket
from collections.abc import Iterator
from contextlib import contextmanager

import click

from ..disk import WINDOWS


@contextmanager
def bind(host: str, port: int) -> Iterator[tuple[socket.socket, str]]:
    """A bound socket and its URL. Binding comes first, so that a busy port is one sentence before any other work."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP) as listener:
        if not WINDOWS:  # where it would share a port that is in use
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, port))
        except OSError as error:
            raise click.ClickException(f"cannot listen on {host} port {port}: {error.strerror}") from None
        yield listener, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
