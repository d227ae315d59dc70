import json

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_an_nsfw_apps_links_and_files_are_shown_once_the_visitor_has_agreed(shared_site, visit):
    model = {"name": "figure.safetensors", "url": "https://models.example/figure", "directory": "loras"}
    slug = shared_site.publish("Figure Study", nsfw=True, deps={"models": [model]})["slug"]
    page = visit(shared_site)
    page.goto("/models/figure.safetensors")
    assert slug not in page.content() and model["url"] not in page.content()
    page.goto(f"/apps/{slug}/graph.svg")
    expect(page.get_by_role("heading", name="This app is marked NSFW")).to_be_visible()

    page.goto(f"/apps/{slug}/workflow.json")
    with page.expect_download() as download:
        page.get_by_role("button", name="Show it").click()
    assert json.loads(download.value.path().read_bytes())["nodes"]
    page.goto("/models/figure.safetensors")
    expect(page.get_by_role("link", name=slug)).to_be_visible()
    page.goto(f"/apps/{slug}/graph")
    assert page.locator("#pan img").evaluate("picture => picture.naturalWidth") > 0
