import pytest

from tests.support.tab import comfyui_page


@pytest.fixture
def page(comfy):
    with comfyui_page(comfy) as page:
        yield page
