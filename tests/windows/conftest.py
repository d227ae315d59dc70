import pytest

from tests.support import comfyui
from tests.windows.wine import Windows, waiting


@pytest.fixture(scope="session")
def wine():
    with waiting("serve"):
        yield


@pytest.fixture
def windows(wine, tmp_path_factory):
    return Windows(tmp_path_factory.mktemp("Иван Петров"))


@pytest.fixture(scope="module")
def real_comfyui(shared_site, tmp_path_factory):
    with comfyui.serving(True, tmp_path_factory.mktemp("comfyui"), shared_site) as server:
        yield server


@pytest.fixture
def registry(shared_site, monkeypatch):
    monkeypatch.setenv("COMFY_APPS_REGISTRY", shared_site.url)
    return shared_site


@pytest.fixture
def comfy(real_comfyui, registry, monkeypatch):
    monkeypatch.setenv("COMFYUI_URL", real_comfyui.url)
    return real_comfyui
