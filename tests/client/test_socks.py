import os
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress

import pytest
import websockets

from registry.client import transport
from registry.client.transport import proxy_for
from tests.support.processes import as_json, failure

# On loopback, but not a name for it that skips the proxy. Nothing listens there: only the proxy knows the way.
FAR = "127.0.0.2:1"


class Socks(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.recv(257)
        self.request.sendall(self.server.greeting)
        if not (asked := self.request.recv(262)):
            return
        self.server.asked.append(f"{socket.inet_ntoa(asked[4:8])}:{int.from_bytes(asked[8:10])}")
        with socket.create_connection(("127.0.0.1", self.server.onward)) as far, suppress(ConnectionError):
            self.request.sendall(b"\5\0\0\1" + bytes(6))
            other = {self.request: far, far: self.request}
            while (ready := select.select(list(other), [], [], 30)[0]) and (data := ready[0].recv(65536)):
                other[ready[0]].sendall(data)


@pytest.fixture
def proxy(monkeypatch):
    """Sets ALL_PROXY to a SOCKS 5 proxy that takes every connection to one port on loopback."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    @contextmanager
    def proxy(url, greeting=b"\5\0"):
        with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as server:
            server.onward, server.asked, server.greeting = int(url.rpartition(":")[2]), [], greeting
            server.daemon_threads = True
            monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{server.server_address[1]}")
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            try:
                yield server
            finally:
                server.shutdown()

    return proxy


def test_a_registry_is_reached_through_the_proxy_and_loopback_is_not(site, proxy):
    app_id = site.publish()["id"]
    with proxy(site.url) as server:
        for url, asked in ((site.url, []), (f"http://{FAR}", [FAR])):
            assert [app["id"] for app in as_json("search", "portrait", "--registry", url)["apps"]] == [app_id]
            assert server.asked == asked


@pytest.mark.anyio
async def test_a_websocket_takes_the_same_way(comfy, proxy, monkeypatch):
    with proxy(comfy.url) as server:
        async with websockets.connect(f"ws://{FAR}/ws?clientId=a", proxy=proxy_for(f"http://{FAR}")):
            assert server.asked == [FAR]
        assert proxy_for(comfy.url) is None
        monkeypatch.setenv("NO_PROXY", "127.0.0.2")
        assert proxy_for(f"http://{FAR}") is None


def test_a_proxy_that_cannot_be_used_is_one_sentence(proxy, monkeypatch):
    with proxy(FAR, greeting=b"HTTP/1.1 400 Bad Request\r\n\r\n"):
        assert "cannot reach the registry" in failure("search", "a", "--registry", f"http://{FAR}")
    monkeypatch.setenv("ALL_PROXY", f"socks4://ada:hunter2@{FAR}")
    sentence = failure("search", "a", "--registry", f"http://{FAR}")
    assert "socks5://" in sentence and "hunter2" not in sentence


@pytest.mark.parametrize(
    ("base", "through_proxy", "has_certificates"),
    [("http://127.0.0.1:1", False, False), ("https://127.0.0.1:1", False, True), ("http://studio.test", True, True)],
)
def test_certificates_are_loaded_only_where_tls_may_be_spoken(base, through_proxy, has_certificates):
    context = transport._tls_for(base, through_proxy)
    assert (context is transport.certificates()) == has_certificates
    assert context.verify_mode == ssl.CERT_REQUIRED and context.check_hostname
