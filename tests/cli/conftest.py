import pytest


@pytest.fixture
def site(site, monkeypatch, tmp_path):
    monkeypatch.setenv("COMFY_APPS_REGISTRY", site.url)
    monkeypatch.setenv("COMFYUI_MCP_APPS_DIR", str(tmp_path / "apps"))
    return site
