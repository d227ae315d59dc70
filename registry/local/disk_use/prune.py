"""This module deletes the files that the user has agreed to, after checking each of them again."""

import asyncio
import os
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import filelock

from ...comfyui.connection import ComfyUI
from ...comfyui.folders import Folders
from ...comfyui.jobs import Progress
from ...disk import describe_error
from ..setup import digests
from ..store import lock, records
from ..store.app_store import AppStore
from . import mentions, report
from .mentions import Mentions
from .model_files import ModelFile
from .report import REASONS, FileUse

_CHANGED = "it has changed or gone"


@dataclass
class Outcome:
    deleted: list[FileUse] = field(default_factory=list)
    kept: list[tuple[FileUse, str]] = field(default_factory=list)  # each with why
    failed: list[tuple[FileUse, str]] = field(default_factory=list)


async def delete(store: AppStore, comfyui: ComfyUI, agreed: list[FileUse], progress: Progress | None = None) -> Outcome:
    """Delete those of the `agreed` files that are still unchanged and unneeded, and no others."""
    outcome = Outcome()
    unchanged = []
    for use in agreed:
        if use.file.is_partial or await _has_its_digest(use.file, progress):
            unchanged.append(use)
        else:
            outcome.kept.append((use, _CHANGED))
    # Reading the files can take minutes, so who needs them is asked afterwards.
    model_folders = await report.local_folders(comfyui)
    named = await mentions.of_comfyui(comfyui)
    await asyncio.to_thread(_delete_unneeded, store, model_folders, named, unchanged, outcome)
    return outcome


async def _has_its_digest(file: ModelFile, progress: Progress | None) -> bool:
    """Read the whole file, since a program can change one and keep its size and time."""

    def show(done: int) -> None:
        if progress:
            progress(f"Checking {file.names[0]}", done, file.status.st_size)

    try:
        digest = await digests.hash_file(file.path, show)
    except OSError:
        return False
    if digest.hexdigest() == file.brought_digest:
        return True
    records.forget_brought(file.path, file.status)
    return False


def _delete_unneeded(
    store: AppStore, model_folders: Folders, named: Mentions, agreed: list[FileUse], outcome: Outcome
) -> None:
    roots = mentions.apps_folders(store.root, model_folders)
    with ExitStack() as locks:  # no app is installed or changed until the files are gone
        for root in roots:
            if root == store.root.resolve() or lock.guards(root):
                locks.enter_context(lock.writing(root))
        mentions.add_apps(named, roots)
        reasons = {use.file.path: use.kept for use in report.build(model_folders, named).files}
        for use in agreed:
            reason = reasons.get(use.file.path)
            if reason:
                outcome.kept.append((use, REASONS[reason]))
            elif use.file.path not in reasons:
                outcome.kept.append((use, _CHANGED))
            else:
                _delete_one(use, outcome)


def _delete_one(use: FileUse, outcome: Outcome) -> None:
    file = use.file
    try:
        if file.is_partial:
            is_deleted = _delete_partial(file)
        else:
            is_deleted = _unlink_if_untouched(file)
    except filelock.Timeout:
        outcome.kept.append((use, REASONS["downloading"]))
        return
    except OSError as error:
        outcome.failed.append((use, describe_error(error)))
        return
    if not is_deleted:
        outcome.kept.append((use, _CHANGED))
        return
    outcome.deleted.append(use)
    with suppress(OSError):
        records.forget_brought(file.path, file.status)


def _delete_partial(file: ModelFile) -> bool:
    with filelock.FileLock(file.path.with_suffix(".lock"), timeout=0):  # which a download holds
        is_deleted = _unlink_if_untouched(file)
        if is_deleted:
            file.path.with_suffix(".etag").unlink(missing_ok=True)
    return is_deleted


def _unlink_if_untouched(file: ModelFile) -> bool:
    if _stamp(file.path.lstat()) != _stamp(file.status):
        return False
    file.path.unlink()
    return True


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_nlink
