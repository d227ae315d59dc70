"""This module finds what names a model. It reads every text of a document, so no kind of node or form can hide one."""

import asyncio
import json
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ...bundle.errors import AppError
from ...comfyui import user_documents
from ...comfyui.connection import ComfyUI
from ...comfyui.folders import Folders
from ..store import home, records
from ..store.folder import MANIFEST, PREVIOUS, PROMPT, STATE, WORKFLOW, read_file
from .model_files import ModelFile

_DIGEST_MARK = re.compile(r"\.[0-9a-f]{8}(?=\.\w+$)")  # of a file that was put beside a namesake


class Texts:
    """Texts are all the strings of some JSON, in one case and with one kind of slash."""

    def __init__(self, document: object) -> None:
        self._strings: set[str] = set()
        pending = [document]
        while pending:
            value = pending.pop()
            if isinstance(value, dict):
                pending.extend(value.values())
                pending.extend(key for key in value if "." in key)  # some packs key their settings by file
            elif isinstance(value, list):
                pending.extend(value)
            elif isinstance(value, str):
                self._strings.add(_plain(value))
                pending.extend(_inner_json(value))
        self._text = "\n".join(self._strings)

    def name(self, file: ModelFile) -> bool:
        """Say whether they name a file: by its digest, by its name in any folder, or as a prompt's text does."""
        if file.sha256 and file.sha256 in self._text:
            return True
        for path in _spellings(file):
            if self._has(path.name, before=r"(?<![\w.-])"):
                return True
            if self._has(path.stem, before=r"(embedding:|<lora:)([^\n:<>]*/)?", after=r"(?![\w-])"):
                return True
        return False

    def may_mean(self, file: ModelFile) -> bool:
        """Say whether they could mean a file. Some nodes take a name without its ending, or a whole subfolder."""
        for path in _spellings(file):
            if path.name in self._text or self._has(path.stem, before=r"(?<![a-z0-9])"):
                return True
            subfolders = {*path.parent.parts, *(str(parent) for parent in path.parents[:-1])}
            if subfolders & self._strings:
                return True
        return self.name(file)

    def _has(self, word: str, before: str, after: str = r"(?![a-z0-9])") -> bool:
        return word in self._text and bool(re.search(before + re.escape(word) + after, self._text))


@dataclass(frozen=True)
class AppTexts:
    id: str
    name: str
    folder: Path
    texts: Texts


@dataclass
class Mentions:
    """Mentions hold all that could name a model. `doubts` say what could not be read."""

    apps: list[AppTexts] = field(default_factory=list)
    workflows: list[Texts] = field(default_factory=list)
    queue: Texts = field(default_factory=lambda: Texts(None))
    doubts: list[str] = field(default_factory=list)


async def of_comfyui(comfyui: ComfyUI) -> Mentions:
    """Read every user's saved workflows and subgraphs, and the queue."""
    mentions = Mentions()
    try:
        async for path, content in user_documents.saved_graphs(comfyui):
            try:
                document = await asyncio.to_thread(json.loads, content)
            except (ValueError, RecursionError):
                mentions.doubts.append(f"the saved workflow {path} cannot be read")
                continue
            mentions.workflows.append(await asyncio.to_thread(Texts, document))
        mentions.queue = Texts(await user_documents.queued_jobs(comfyui))
    except AppError as error:
        mentions.doubts.append(str(error))
    return mentions


def apps_folders(root: Path, model_folders: Folders) -> list[Path]:
    """Return this folder of apps, and every other that is known on this machine."""
    roots = [root, home.terminal_folder(), home.default_folder(), *records.apps_folders()]
    # The panel, or a ComfyUI that runs as another user, leaves no record of ours.
    roots += [base / "user" / "comfyui-mcp-panel" / "apps" for base in model_folders.homes()]
    return sorted({folder.resolve() for folder in roots})


def add_apps(mentions: Mentions, roots: list[Path]) -> None:
    """Read the apps in these folders, also those that are too damaged to be listed."""
    for root in roots:
        try:
            folders = [folder for folder in sorted(root.iterdir()) if not folder.name.startswith(".")]
        except FileNotFoundError:
            continue
        except OSError:
            mentions.doubts.append(f"the apps in {root} cannot be read")
            continue
        for folder in folders:
            try:
                _add_app(mentions, folder)
            except (AppError, OSError, ValueError, RecursionError):
                mentions.doubts.append(f"the app in {folder} cannot be read")


def _add_app(mentions: Mentions, folder: Path) -> None:
    documents = {}
    for name in (MANIFEST, PROMPT, WORKFLOW, STATE, PREVIOUS):
        if (folder / name).exists():
            documents[name] = json.loads(read_file(folder / name))
    if not documents:
        return
    manifest = documents.get(MANIFEST)
    title = manifest.get("name") if isinstance(manifest, dict) else None
    texts = Texts(list(documents.values()))
    mentions.apps.append(AppTexts(folder.name, str(title or folder.name), folder, texts))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold().replace("\\", "/")


def _inner_json(text: str) -> list[object]:
    """Some widgets keep their state as JSON in a string, where a name's letters may be escaped."""
    if not text.startswith(("{", "[")):
        return []
    try:
        return [json.loads(text)]
    except (ValueError, RecursionError):
        return []


def _spellings(file: ModelFile) -> set[PurePosixPath]:
    names = {_plain(name) for name in file.names}
    names |= {_DIGEST_MARK.sub("", name) for name in names}
    return {PurePosixPath(name) for name in names}
