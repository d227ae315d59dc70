"""A folder of apps may hold runs as one file each. The history imports those files, and then removes them."""

from contextlib import suppress
from pathlib import Path

from ...bundle import fields
from ...bundle.errors import AppError
from ...bundle.jsonio import member
from ...comfyui.jobs import JobHistory, checked_id
from ..store.folder import read_json
from .credential_masks import without_credentials
from .records import RunRecord

_FOLDER = ".comfy-apps-runs"


def exist(root: Path) -> bool:
    return (root / _FOLDER).is_dir()


def read_all(root: Path) -> list[RunRecord]:
    """Return the run of each file that can be read. A damaged file hides no other."""
    records = []
    for file in root.glob(f"{_FOLDER}/run-*.json"):
        with suppress(AppError, OSError, TypeError, ValueError, AttributeError):
            records.append(_read(root, file))
    return records


def remove(root: Path, prompt_id: str) -> None:
    (root / _FOLDER / f"run-{checked_id(prompt_id)}.json").unlink(missing_ok=True)


def remove_imported(root: Path, records: list[RunRecord]) -> None:
    """Remove the files of these runs, and their folder if that leaves it empty. What cannot be removed stays."""
    for record in records:
        with suppress(OSError):
            remove(root, record.prompt_id)
    with suppress(OSError):
        (root / _FOLDER).rmdir()


def _read(root: Path, file: Path) -> RunRecord:
    saved = read_json(file)
    written_at = file.stat().st_mtime_ns // 1_000_000
    prompt_id = checked_id(file.stem.removeprefix("run-"))
    record = RunRecord(prompt_id, fields.app_id(saved.get("app_id")), root, report=True, started_at=written_at)
    if saved.get("second_job"):
        record.second_job = checked_id(saved["second_job"])
    ending = member(saved, "history")
    if ending:
        history = JobHistory(member(ending, "outputs"), member(ending, "status"), member(ending, "nodes"))
        record.end(without_credentials(history, []))
        record.started_at = history.started_at or written_at
        record.ended_at = history.ended_at or written_at
    return record
