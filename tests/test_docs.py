"""The docs name all that there is, and nothing that there is not."""

import re

import click
import pytest

from registry import client, local
from registry.agent.server import TOOLS
from registry.api import openapi
from registry.cli import comfy_apps
from registry.services.settings import PREFIX, Settings
from tests.support.shared import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def commands(group=comfy_apps, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name


def test_settings():
    variable = r"\bCOMFY(?:_APPS|UI)_[A-Z0-9_]+"
    quoted = {
        name for file in ROOT.glob("registry/**/*.py") for name in re.findall(f'"({variable})"', file.read_text())
    }
    client_side = quoted - {"COMFYUI_DIR", "COMFY_APPS_VERSION"}  # an argument's name, and a file's
    server_side = {PREFIX + name.upper() for name in Settings.model_fields}
    assert set(re.findall(variable, page("settings.md"))) == client_side | server_side


def test_commands():
    rows = re.findall(r"^\| `((?:admin (?:token )?|key )?[a-z-]+)", page("cli.md"), re.MULTILINE)
    assert sorted(rows) == sorted(commands())


def test_routes():
    served = {f"{method.upper()} {path}" for path, methods in openapi.document()["paths"].items() for method in methods}
    assert set(re.findall(r"`((?:GET|POST|DELETE) /[^`?]*)`", page("api.md"))) == served


def test_tools():
    assert [name for name in TOOLS if f"`{name}`" not in page("agents.md")] == []


def test_python_names():
    assert [name for name in client.__all__ + local.__all__ if not re.search(f"`{name}[`(]", page("client.md"))] == []


def test_the_readme_lists_every_page():
    assert [file.name for file in PAGES[1:] if f"(docs/{file.name})" not in PAGES[0].read_text()] == []


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", file.read_text()):
        target = file.parent / path if path else file
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
