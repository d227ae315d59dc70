"""Tells which node pack a folder in custom_nodes is."""

import configparser
import re
import tomllib
from contextlib import suppress
from pathlib import Path

from ...bundle.dependencies.deps import PackEntry
from ...bundle.jsonio import Json, member
from ...comfyui.folders import Folders

_GITHUB = re.compile(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$")


def describe(folder_name: str, places: Folders) -> PackEntry:
    """Return an entry for `deps`. With only the folder's name to go by, it is marked as a guess."""
    folder = _find(folder_name, places)
    if folder is None:
        return PackEntry.of(folder_name, is_guess=True)
    project = _registry_project(folder)
    repository = _repository(folder)
    if isinstance(project.get("name"), str):
        version = project["version"] if isinstance(project.get("version"), str) else None
        return PackEntry.of(project["name"].lower(), version, repository)
    if repository:
        return PackEntry.of(repository, _commit(folder))
    return PackEntry.of(folder_name, is_guess=True)


def _find(folder_name: str, places: Folders) -> Path | None:
    if not places.is_here:
        return None
    for root in places.paths.get("custom_nodes", []):
        folder = Path(root, folder_name)
        if folder.is_dir():
            return folder
    return None


def _registry_project(folder: Path) -> Json:
    """Return the `project` of a pack that is published on Comfy's registry."""
    try:
        settings = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}
    if not member(member(settings, "tool"), "comfy").get("PublisherId"):
        return {}
    return member(settings, "project")


def _repository(folder: Path) -> str | None:
    """Return only `owner/name`, since the remote's address may hold a token."""
    config = configparser.ConfigParser(strict=False, interpolation=None, allow_no_value=True)
    with suppress(configparser.Error, ValueError):
        config.read(folder / ".git/config", encoding="utf-8")
    url = config.get('remote "origin"', "url", fallback="") or ""
    on_github = _GITHUB.search(url)
    return on_github[1] if on_github else None


def _commit(folder: Path) -> str | None:
    git = folder / ".git"
    try:
        head = (git / "HEAD").read_text(encoding="utf-8").strip()
        if head.startswith("ref: "):
            head = _resolve_ref(git, head.removeprefix("ref: "))
    except (OSError, ValueError):
        return None
    return head if re.fullmatch("[0-9a-f]{40}", head) else None


def _resolve_ref(git: Path, ref: str) -> str:
    if (git / ref).exists():
        return (git / ref).read_text(encoding="utf-8").strip()
    for line in (git / "packed-refs").read_text(encoding="utf-8").splitlines():
        commit, _, name = line.partition(" ")
        if name.strip() == ref:
            return commit
    return ""
