"""The file beside a batch's outputs, by which the same command goes on where it stopped."""

from dataclasses import dataclass
from pathlib import Path

from ...comfyui.jobs import PROMPT_ID


@dataclass(frozen=True)
class Journal:
    """It has `ITEM@JOB` for each job that is about to be queued, and `ITEM` for each item that has been saved."""

    path: Path

    def finished(self) -> set[str]:
        return {entry for entry in self._entries() if "@" not in entry}

    def jobs(self) -> dict[str, str]:
        """Returns the id of each item's latest job."""
        found = {}
        for entry in self._entries():
            item, _, prompt_id = entry.partition("@")
            if PROMPT_ID.fullmatch(prompt_id):
                found[item] = prompt_id
        return found

    def note_job(self, item: str, prompt_id: str) -> None:
        self._append(f"{item}@{prompt_id}")

    def note_finished(self, item: str) -> None:
        self._append(item)

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)

    def _entries(self) -> list[str]:
        if not self.path.is_file():
            return []
        return self.path.read_text("ascii", "replace").split()

    def _append(self, entry: str) -> None:
        with self.path.open("a", encoding="ascii", errors="replace") as file:
            file.write(f"{entry}\n")
