import pytest

from registry.agent.url_uploads import fetch
from registry.client import InvalidApp
from registry.client.addresses import is_public
from tests.support.mock_server import mock_server

pytestmark = pytest.mark.anyio
PRIVATE = """0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.9.9.9 169.254.169.254 172.16.0.1 192.0.0.192 192.168.1.1
    224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 fc00::1 fe80::1 fec0::1 ff02::1
    64:ff9b::7f00:1 2002:7f00:1::"""


def test_the_address_rule():
    """A pure function: none of these is contacted."""
    assert [address for address in PRIVATE.split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "2606:4700::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"])
async def test_no_spelling_of_a_private_address_is_fetched(host):
    with mock_server({"/x": b"secret"}) as server, pytest.raises(InvalidApp):
        await fetch(f"http://{host}:{server.server_port}/x", 2**20, is_public)
    assert server.seen == []


async def test_each_redirect_is_held_to_the_rule_and_the_size_is_bounded():
    with mock_server({"/image": b"bytes", "/big": bytes(2**20 + 1)}) as server:
        server.routes["/moved"] = lambda h: h.reply(b"", 302, location="/image")
        server.routes["/loop"] = lambda h: h.reply(b"", 302, location="/loop")
        assert await fetch(f"{server.url}/moved", 2**20, lambda _: True) == b"bytes"
        server.seen.clear()
        verdicts = iter([True, False])
        with pytest.raises(InvalidApp, match="private address"):
            await fetch(f"{server.url}/moved", 2**20, lambda _: next(verdicts))
        assert server.seen == ["/moved"]
        for path, cause in (("/loop", "redirects"), ("/big", "larger than 1 MiB"), ("/none", "404")):
            with pytest.raises(InvalidApp, match=cause):
                await fetch(server.url + path, 2**20, None)
