"""The docs name all that there is, and nothing that there is not."""

import re

import pytest

from registry import client, local
from registry.agent.server import TOOLS
from registry.services.settings import PREFIX, Settings
from scripts import reference
from tests.support.shared import ROOT

README = ROOT / "README.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def reference_page(name):
    return (reference.FOLDER / name).read_text()


def test_the_generated_pages_are_current():
    for path, text in reference.current_pages().items():
        assert path.read_text() == text, f"{path.name} is out of date: run `make docs`"


def test_settings():
    variable = r"\bCOMFY(?:_APPS|UI)_[A-Z0-9_]+"
    quoted = set()
    for file in ROOT.glob("registry/**/*.py"):
        quoted.update(re.findall(f'"({variable})"', file.read_text()))
    client_side = quoted - {"COMFYUI_DIR", "COMFY_APPS_VERSION"}  # an argument's name, and a file's
    server_side = {PREFIX + name.upper() for name in Settings.model_fields}
    assert set(re.findall(variable, reference_page("settings.md"))) == client_side | server_side


def test_tools():
    assert [name for name in TOOLS if f"`{name}`" not in reference_page("mcp-tools.md")] == []


def test_python_names():
    page = reference_page("python.md")
    assert [name for name in client.__all__ + local.__all__ if not re.search(f"`{name}[`(]", page)] == []


def test_the_readme_lists_every_page():
    links = [f"({file.relative_to(ROOT)})" for file in PAGES if file != README]
    assert [link for link in links if link not in README.read_text()] == []


@pytest.mark.parametrize("name", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_the_source_files_that_a_page_names_exist(name):
    paths = re.findall(r"`((?:\w+/)+(?:\w+\.\w+)?)`", (ROOT / name).read_text())
    assert paths
    assert [path for path in paths if not (ROOT / path).exists() and not (ROOT / "registry" / path).exists()] == []


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", file.read_text()):
        target = file.parent / path if path else file
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
