"""A record holds what is known of one run. ComfyUI forgets its own history when it restarts."""

import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from ...bundle.fields import is_number
from ...bundle.jsonio import Json, member
from ...bundle.model import Form, FormOutput
from ...comfyui.jobs import JobHistory, QueuedJob
from ...comfyui.outputs import Output, read_outputs

RunState = Literal["pending", "running", "done", "failed", "cancelled", "lost"]
# A value is `drawn` if it was chosen for the run: a seed, an expanded text, or a sample.
ValueSource = Literal["given", "drawn", "default"]

LOST = "it was taken off the queue, or ComfyUI has restarted"


@dataclass(frozen=True)
class UsedValue:
    """A UsedValue is the value that one input had in a run. The history stores its fields in this order."""

    key: str
    label: str
    value: Any
    source: ValueSource
    masked: bool = False

    def as_json(self) -> Json:
        value = self.value
        if is_number(value):
            value = str(value)  # JavaScript would round a large seed
        return {"key": self.key, "label": self.label, "value": value, "masked": self.masked}


@dataclass(frozen=True)
class FileFingerprint:
    """A FileFingerprint identifies an output file as its run left it. The history stores its fields in this order."""

    sha256: str | None = None  # None if the file was gone, or another job's, before anyone looked
    etag: str | None = None
    # What to overwrite in order to hide credentials. None if all of the file's metadata must go.
    patches: list[tuple[int, str]] | None = field(default_factory=list)


def file_key(output: Output) -> str:
    """Return the key under which a record keeps the fingerprint of an output file."""
    return f"{output.type}/{output.subfolder}/{output.filename}"


def now() -> int:
    """Return the time in milliseconds since the epoch."""
    return time.time_ns() // 1_000_000


@dataclass
class RunRecord:
    """A RunRecord says which app ran with which values, how the run stands, and what it made."""

    prompt_id: str  # of its first job, by which the run is known
    app_id: str | None  # None for a job that we did not queue
    root: Path | None = None  # the folder of apps whose history has the run, if one does
    app_name: str = ""
    version: int | None = None
    folder: str | None = None  # of an app that is not in the store
    comfyui: str | None = None  # the address at which the run was queued
    used: list[UsedValue] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    output_nodes: list[int] = field(default_factory=list)  # those that the form had then
    wiring_digest: str | None = None  # both digests are of the app's prompt, as it was then
    content_digest: str | None = None
    batch: str | None = None
    item: str | None = None
    report: bool = False  # whether whoever sees the run succeed tells the registry
    started_at: int = field(default_factory=now)  # both times are in ms since the epoch
    ended_at: int | None = None
    state: RunState = "pending"
    second_job: str | None = None  # queued when ComfyUI's cache named files that are gone
    history: JobHistory | None = None
    fingerprints: dict[str, FileFingerprint] = field(default_factory=dict)  # by `file_key`
    # Only whoever started the run has these. They are never stored.
    number: int | None = None
    values: Json = field(default_factory=dict, repr=False)
    login: dict[str, str] = field(default_factory=dict, repr=False)
    # Small output files by their digest, for a caller that will save them. With None, none is kept.
    kept_files: dict[str, bytes] | None = field(default=None, repr=False, compare=False)

    @property
    def job(self) -> QueuedJob:
        """The job is the run's latest one in ComfyUI."""
        return QueuedJob(self.second_job or self.prompt_id, client_id=self.prompt_id)

    @property
    def is_unfinished(self) -> bool:
        return self.state in ("pending", "running")

    @property
    def failure(self) -> str | None:
        if self.history:
            return self.history.failure
        if self.state == "lost":
            return LOST
        return None

    @property
    def form(self) -> Form:
        """The form has only what it takes to choose among the outputs."""
        return Form(outputs=[FormOutput(node_id=node, kind="images") for node in self.output_nodes])

    @property
    def outputs(self) -> list[Output]:
        if self.history is None:
            return []
        return read_outputs(self.history, self.form)

    def end(self, history: JobHistory) -> None:
        """End the run as ComfyUI's history says that it ended."""
        self.history = _without_values(history)
        self.ended_at = history.ended_at or now()
        if history.was_interrupted:
            self.state = "cancelled"
        elif history.failure:
            self.state = "failed"
        else:
            self.state = "done"

    def as_json(self) -> Json:
        """Return the run as the history shows it."""
        return {
            "id": self.prompt_id,
            "app_id": self.app_id,
            "app_name": self.app_name,
            "version": self.version,
            "started_at": self.started_at,
            "ended_at": self.ended_at,
            "state": self.state,
            "failure": self.failure,
            "notes": self.notes,
            "batch": self.batch,
            "item": self.item,
            "values": [used.as_json() for used in self.used],
            "outputs": [asdict(output) for output in self.outputs],
        }

    def as_queued(self) -> Json:
        """Return the panel's reply for a run that has been queued, with its values and notes added."""
        return {"ok": True, "prompt_id": self.prompt_id, "number": self.number, **self.values_and_notes()}

    def values_and_notes(self) -> Json:
        """Return `values` and `notes` for a reply, each only if there are any."""
        reply: Json = {}
        if self.values:
            reply["values"] = self.values
        if self.notes:
            reply["notes"] = self.notes
        return reply


def _without_values(history: JobHistory) -> JobHistory:
    """Return a history with only enough of its prompt to name the outputs and a failure."""
    nodes = {}
    for node_id in history.nodes_named:
        node = {"class_type": "Node", **member(history.prompt, node_id), "inputs": {}}
        node.pop("is_changed", None)  # it can be NaN
        nodes[node_id] = node
    return JobHistory(history.outputs, history.status, nodes)
