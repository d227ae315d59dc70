"""The runs that earlier releases remembered, one file each. They stay, since such a release may share the folder."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...bundle import fields
from ...bundle.errors import AppError
from ...bundle.jsonio import member
from ...comfyui.jobs import History, checked_id
from ..store.folder import read_json
from .credential_masks import without_credentials
from .records import Record

_FOLDER = ".comfy-apps-runs"


def changed_at(root: Path) -> int | None:
    with suppress(OSError):
        return (root / _FOLDER).stat().st_mtime_ns
    return None


def read(root: Path) -> Iterator[Record]:
    for file in root.glob(f"{_FOLDER}/run-*.json"):
        with suppress(AppError, OSError, TypeError, ValueError, AttributeError):  # a damaged one hides no other
            yield _record(root, file)


def delete(root: Path, prompt_id: str) -> None:
    (root / _FOLDER / f"run-{checked_id(prompt_id)}.json").unlink(missing_ok=True)


def _record(root: Path, file: Path) -> Record:
    saved, written = read_json(file), file.stat().st_mtime_ns // 1_000_000
    record = Record(checked_id(file.stem.removeprefix("run-")), fields.app_id(saved.get("app_id")), root, report=True)
    record.second_job = checked_id(saved["second_job"]) if saved.get("second_job") else None
    record.started_at = written
    if ended := member(saved, "history"):
        history = History(*(member(ended, part) for part in ("outputs", "status", "nodes")))
        record.end(without_credentials(history, []))
        record.started_at, record.ended_at = history.started_at or written, history.ended_at or written
    return record
