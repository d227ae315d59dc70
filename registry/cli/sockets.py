"""The listening socket of `serve` and `mcp --http`."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

import click

from ..disk import WINDOWS


@contextmanager
def bind(host: str, port: int) -> Iterator[tuple[socket.socket, str]]:
    """Yield a bound socket and its URL. Binding comes first, so that a busy port is refused before any other work."""
    is_ipv6 = ":" in host
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    with socket.socket(family, proto=socket.IPPROTO_TCP) as listener:
        if not WINDOWS:  # where it would share a port that is in use
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, port))
        except OSError as error:
            raise click.ClickException(f"cannot listen on {host} port {port}: {error.strerror}") from None
        url_host = f"[{host}]" if is_ipv6 else host
        bound_port = listener.getsockname()[1]
        yield listener, f"http://{url_host}:{bound_port}"
