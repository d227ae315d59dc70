import pytest

from registry.client import NotAllowed, refs


@pytest.fixture(autouse=True)
def two_registries(monkeypatch):
    """Neither is connected to."""
    monkeypatch.setenv("COMFY_APPS_REGISTRY", "http://127.0.0.1:1")
    monkeypatch.setenv("COMFYUI_MCP_REGISTRY_URLS", "http://localhost:2/shelf/t/listed")


@pytest.mark.parametrize(
    ("start", "registry"),
    [
        ("http://localhost:1", "http://127.0.0.1:1"),
        ("http://[::1]:1/t/own", "http://127.0.0.1:1/t/own"),
        ("http://127.0.0.1:2/shelf", "http://localhost:2/shelf"),
    ],
)
def test_a_link_may_call_this_machine_by_another_name(start, registry):
    assert refs.locate(f"{start}/apps/ada/portrait@2") == (registry, "ada/portrait@2")


@pytest.mark.parametrize("start", ["http://localhost:3", "http://localhost:2", "http://localhost.example:1"])
def test_another_port_path_or_host_is_another_registry(start):
    with pytest.raises(NotAllowed):
        refs.locate(f"{start}/apps/ada/portrait")
