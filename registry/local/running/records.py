"""What is known of a run. ComfyUI forgets its history when it restarts, so a record can be kept beside the apps."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...bundle import jsonio
from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json, member
from ...comfyui.jobs import History, Job, checked_id
from ...disk import write_file
from ..store.folder import read_json

_KEPT = 500


@dataclass
class Record:
    prompt_id: str  # of its first job, by which it is known
    app_id: str | None  # None for a job that we did not queue
    root: Path | None = None  # the folder of apps that keeps it, if one does
    second_job: str | None = None  # queued when ComfyUI's cache named files that are gone
    history: History | None = None
    number: int | None = None
    values: Json = field(default_factory=dict)  # for whoever started it: they are not kept

    @property
    def job(self) -> Job:
        return Job(self.second_job or self.prompt_id, client_id=self.prompt_id)

    def as_json(self) -> Json:
        """As the panel reports that a run is queued, with `values` added if any were set."""
        reply = {"ok": True, "prompt_id": self.prompt_id, "number": self.number}
        return reply | ({"values": self.values} if self.values else {})


def load(root: Path, prompt_id: str) -> Record:
    file = _file(root, prompt_id)
    try:
        saved = read_json(file)
    except InvalidApp:
        return Record(prompt_id, None)
    ended = member(saved, "history")
    history = History(*(member(ended, part) for part in ("outputs", "status", "nodes"))) if ended else None
    return Record(prompt_id, saved.get("app_id"), root, saved.get("second_job"), history)


def keep(record: Record) -> None:
    """A run is not failed because it could not be remembered."""
    if record.root is None:
        return
    saved: Json = {"app_id": record.app_id, "second_job": record.second_job}
    if history := record.history:
        saved["history"] = {"outputs": history.outputs, "status": history.status, "nodes": history.prompt}
    with suppress(OSError, InvalidApp):
        (file := _file(record.root, record.prompt_id)).parent.mkdir(exist_ok=True)
        write_file(file, jsonio.dumps(saved), private=True)
        for old in sorted(file.parent.iterdir(), key=lambda path: path.stat().st_mtime)[:-_KEPT]:
            old.unlink()


def without_values(history: History) -> History:
    """Enough to name the outputs and a failure. What the user typed is not kept."""
    nodes = {key: {"class_type": "Node", **member(history.prompt, key), "inputs": {}} for key in history.nodes_named}
    for node in nodes.values():
        node.pop("is_changed", None)  # it can be NaN
    return History(history.outputs, history.status, nodes)


def _file(root: Path, prompt_id: str) -> Path:
    return root / ".comfy-apps-runs" / f"run-{checked_id(prompt_id)}.json"
