"""What reaches the pack when a proxy has put its own target into Host."""

import pytest

from tests.support.comfyui import painter

POD, LAN = "https://pod-8188.proxy.example", "http://studio.example:8080"
TARGET = "100.65.18.228:8188"  # only a header: the request goes to loopback


@pytest.mark.parametrize(
    ("host", "origin", "site", "listed", "allowed"),
    [
        (TARGET, POD, "same-origin", "", True),
        (TARGET, "http://localhost:9000", "same-origin", "", True),
        (TARGET, POD, "same-site", "", False),
        (TARGET, POD, "cross-site", POD, False),
        (TARGET, POD, None, "", False),
        (TARGET, "null", "same-origin", "", False),
        # Over plain HTTP a browser does not say whose page it is, and a rebound name looks like any other.
        (TARGET, LAN, None, "", False),
        (TARGET, LAN, "same-origin", "", False),
        (TARGET, LAN, None, f"{LAN}/", True),
        (TARGET, "http://studio.example:9000", None, f"{LAN},studio.example", False),
        ("studio.example:8080", LAN, None, LAN, True),
        ("rebound.example", "https://rebound.example", "same-origin", "", False),
    ],
)
def test_only_the_pages_own_requests_pass(comfy, monkeypatch, host, origin, site, listed, allowed):
    if comfy.real and listed:  # that one is a process of its own, with nothing listed
        allowed = False
    monkeypatch.setenv("COMFY_APPS_ALLOWED_HOSTS", listed)
    app = comfy.add_painter()
    headers = {"host": host, "origin": origin} | ({"sec-fetch-site": site} if site else {})
    reply = comfy.http.delete(f"/comfy_apps/apps/{app.id}", headers=headers)
    assert (reply.status_code, comfy.store.apps()) == ((200, []) if allowed else (403, [app]))


def test_links_to_outputs_name_the_proxy(comfy):
    comfy.add("Painter", painter())
    call = {"name": "run_template", "arguments": {"name": "Painter"}}
    headers = {"host": TARGET, "x-forwarded-host": POD.removeprefix("https://"), "x-forwarded-proto": "https"}
    headers["accept"] = "application/json, text/event-stream"
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    assert f"{POD}/view?" in comfy.http.post("/app-mcp", json=body, headers=headers).text
