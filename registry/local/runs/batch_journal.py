"""A batch keeps a progress file beside its outputs, by which the same command goes on where it stopped.

The file's name and its items' keys are digests. A change to what they cover orphans the files that users have.
"""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...bundle import jsonio
from ...bundle.jsonio import Json
from ...comfyui.jobs import PROMPT_ID
from ...disk import long_path
from .batch_inputs import BatchItem


@dataclass(frozen=True)
class Journal:
    """A Journal has `KEY@JOB` for each job that is about to be queued, and `KEY` for each item that has been saved."""

    path: Path

    def finished(self) -> set[str]:
        """Return the keys of the items that have been saved."""
        return {entry for entry in self._entries() if "@" not in entry}

    def jobs(self) -> dict[str, str]:
        """Return the id of each item's latest job, by the item's key."""
        job_ids = {}
        for entry in self._entries():
            key, _, prompt_id = entry.partition("@")
            if PROMPT_ID.fullmatch(prompt_id):
                job_ids[key] = prompt_id
        return job_ids

    def note_job(self, key: str, prompt_id: str) -> None:
        self._append(f"{key}@{prompt_id}")

    def note_finished(self, key: str) -> None:
        self._append(key)

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)

    def _entries(self) -> list[str]:
        if not self.path.is_file():
            return []
        return self.path.read_text("ascii", "replace").split()

    def _append(self, entry: str) -> None:
        with self.path.open("a", encoding="ascii", errors="replace") as file:
            file.write(f"{entry}\n")


def journal_for(out: Path, app_id: str, prompt: Json, values: Mapping[str, Any], varied: Mapping[str, Any]) -> Journal:
    """Return a batch's journal. Batches share one if their app, their values and the keys of `varied` are the same."""
    identity = _digest([prompt, app_id, _comparable(values), sorted(varied)])
    return Journal(long_path(out) / f".comfy-apps-batch-{identity}")


def item_keys(items: list[BatchItem]) -> list[str]:
    """Return each item's key in the journal. Equal items are numbered, since a list may say `random` many times."""
    repeats: Counter[str] = Counter()
    keys = []
    for item in items:
        digest = _digest(_comparable(item.values))
        repeats[digest] += 1
        keys.append(f"{digest}-{repeats[digest]}")
    return keys


def _comparable(values: Mapping[str, Any]) -> Json:
    """Return values as JSON, in which a file counts as the same until it is changed."""
    comparable = {}
    for key, value in sorted(values.items()):
        if isinstance(value, Path):
            changed_at = value.stat().st_mtime_ns if value.is_file() else None
            comparable[key] = ascii([str(value.resolve()), changed_at])
        else:
            comparable[key] = value
    return comparable


def _digest(value: Any) -> str:
    return hashlib.sha256(jsonio.dumps(value)).hexdigest()[:16]
