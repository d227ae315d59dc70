"""Changing a published app from the command line, without its files."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.builders import ADA, picture
from tests.support.processes import as_json, comfy_apps, failure


@pytest.fixture
def app(site, monkeypatch):
    monkeypatch.setenv("COMFY_APPS_CREATOR_KEY", ADA)
    return site.publish(description="Old")["id"]


def test_two_commands_that_add_examples_at_once_both_count(site, app, tmp_path):
    files = [tmp_path / f"{colour}.png" for colour in ("red", "green", "blue")]
    for file in files:
        file.write_bytes(picture((900, 900), file.stem))
    with ThreadPoolExecutor(len(files)) as threads:
        list(threads.map(lambda file: comfy_apps("examples", app, "--add", file), files))
    first, second, third = (example["id"] for example in site.app(app)["examples"])
    changed = as_json("examples", app, "--first", 3, "--remove", 1)["examples"]
    assert [example["id"] for example in changed] == [third, second] and first not in (second, third)
    assert "there is no example 3" in failure("examples", app, "--remove", 3)


def test_a_thumbnail_a_name_and_a_keys_name_change(site, app, tmp_path):
    (tmp_path / "a.png").write_bytes(picture())
    comfy_apps("thumbnail", "ada/portrait-studio", tmp_path / "a.png")
    comfy_apps("thumbnail", app, ok=False)
    assert site.app(app)["has_thumbnail"]
    comfy_apps("thumbnail", app, "--remove")
    assert as_json("describe", app, "--name", "Faces")["slug"] == "ada/faces"
    assert site.app(app).items() >= {"has_thumbnail": False, "description": "Old", "version": 2}.items()
    comfy_apps("key", "add", "--name", "Laptop")
    assert "Laptop" in comfy_apps("key", "list").stdout
