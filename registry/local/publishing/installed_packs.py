"""Which pack a folder in custom_nodes is."""

import configparser
import re
import tomllib
from contextlib import suppress
from pathlib import Path

from ...bundle.jsonio import Json, member
from ...comfyui.folders import Folders

_GITHUB = re.compile(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$")


def describe(folder_name: str, places: Folders) -> Json:
    """An entry for `deps`. With only the folder's name to go by, it is marked as a guess."""
    roots = places.paths.get("custom_nodes", []) if places.is_here else []
    folder = next((path for root in roots if (path := Path(root, folder_name)).is_dir()), None)
    project, repository = (_registry_project(folder), _repository(folder)) if folder else ({}, None)
    if isinstance(name := project.get("name"), str):
        found = {"pack": name.lower(), "version": project.get("version"), "repository": repository}
    elif folder and repository:
        found = {"pack": repository, "version": _commit(folder)}
    else:
        return {"pack": folder_name, "guess": True}
    return {key: value for key, value in found.items() if isinstance(value, str)}


def _registry_project(folder: Path) -> Json:
    with suppress(OSError, ValueError):
        settings = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8-sig"))
        if member(member(settings, "tool"), "comfy").get("PublisherId"):
            return member(settings, "project")
    return {}


def _repository(folder: Path) -> str | None:
    """Only `owner/name`, since the address may hold a token."""
    config = configparser.ConfigParser(strict=False, interpolation=None, allow_no_value=True)
    with suppress(configparser.Error, ValueError):
        config.read(folder / ".git/config", encoding="utf-8")
    found = _GITHUB.search(config.get('remote "origin"', "url", fallback="") or "")
    return found[1] if found else None


def _commit(folder: Path) -> str | None:
    with suppress(OSError, ValueError):
        head = (folder / ".git/HEAD").read_text(encoding="utf-8").strip()
        if head.startswith("ref: "):
            loose, name = folder / ".git" / head[5:], head[5:]
            lines = (loose if loose.exists() else folder / ".git/packed-refs").read_text(encoding="utf-8").splitlines()
            head = next((line[:40] for line in lines if line.split()[1:] in ([], [name])), "")
        return head if re.fullmatch("[0-9a-f]{40}", head) else None
    return None
