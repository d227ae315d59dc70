"""What is known of a run. ComfyUI forgets its own history when it restarts."""

import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from ...bundle.fields import is_number
from ...bundle.jsonio import Json, member
from ...bundle.model import Form, FormOutput
from ...comfyui.jobs import History, Job
from ...comfyui.outputs import Output, read_outputs

RunState = Literal["pending", "running", "done", "failed", "cancelled", "lost"]
Source = Literal["given", "drawn", "default"]

LOST = "it was taken off the queue, or ComfyUI has restarted"


@dataclass(frozen=True)
class Used:
    """One input's value in a run. What is `drawn` was chosen for it: a seed, an expanded text, a sample."""

    key: str
    label: str
    value: Any
    source: Source
    masked: bool = False

    def as_json(self) -> Json:
        """A number is text, since JavaScript would round a large seed."""
        value = str(self.value) if is_number(self.value) else self.value
        return {"key": self.key, "label": self.label, "value": value, "masked": self.masked}


@dataclass(frozen=True)
class Fingerprint:
    """One output file, as it was when its run ended."""

    sha256: str | None = None  # None if it was gone, or another job's, before anyone looked
    etag: str | None = None
    # What to overwrite in order to hide credentials. None if all of its metadata must go.
    patches: list[tuple[int, str]] | None = field(default_factory=list)


def file_key(output: Output) -> str:
    return f"{output.type}/{output.subfolder}/{output.filename}"


def now() -> int:
    return time.time_ns() // 1_000_000


@dataclass
class Record:
    prompt_id: str  # of its first job, by which it is known
    app_id: str | None  # None for a job that we did not queue
    root: Path | None = None  # the folder of apps whose history has it, if one does
    app_name: str = ""
    version: int | None = None
    folder: str | None = None  # of an app that is not in the store
    comfyui: str | None = None  # the address at which it was queued
    used: list[Used] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    output_nodes: list[int] = field(default_factory=list)  # those that the form had then
    wiring_digest: str | None = None  # both of the app's prompt, as it was then
    content_digest: str | None = None
    batch: str | None = None
    item: str | None = None
    report: bool = False  # whether whoever sees it succeed tells the registry
    started_at: int = field(default_factory=now)  # both in ms since the epoch
    ended_at: int | None = None
    state: RunState = "pending"
    second_job: str | None = None  # queued when ComfyUI's cache named files that are gone
    history: History | None = None
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)  # by `file_key`
    # Only whoever started it has these. They are never stored.
    number: int | None = None
    values: Json = field(default_factory=dict, repr=False)
    login: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def job(self) -> Job:
        return Job(self.second_job or self.prompt_id, client_id=self.prompt_id)

    @property
    def is_unfinished(self) -> bool:
        return self.state in ("pending", "running")

    @property
    def failure(self) -> str | None:
        return self.history.failure if self.history else LOST if self.state == "lost" else None

    @property
    def form(self) -> Form:
        """As far as it chooses among the outputs."""
        return Form(outputs=[FormOutput(node_id=node, kind="images") for node in self.output_nodes])

    @property
    def outputs(self) -> list[Output]:
        return read_outputs(self.history, self.form) if self.history else []

    def end(self, seen: History) -> None:
        self.history, self.ended_at = _without_values(seen), seen.ended_at or now()
        self.state = "cancelled" if seen.was_interrupted else "failed" if seen.failure else "done"

    def as_json(self) -> Json:
        """As the history shows it."""
        facts = (
            "app_id",
            "app_name",
            "version",
            "started_at",
            "ended_at",
            "state",
            "failure",
            "notes",
            "batch",
            "item",
        )
        return {
            "id": self.prompt_id,
            **{name: getattr(self, name) for name in facts},
            "values": [used.as_json() for used in self.used],
            "outputs": list(map(asdict, self.outputs)),
        }

    def as_queued(self) -> Json:
        """As the panel reports that a run is queued, with `values` and `notes` added if there are any."""
        return {"ok": True, "prompt_id": self.prompt_id, "number": self.number} | self.news

    @property
    def news(self) -> Json:
        return {name: value for name, value in (("values", self.values), ("notes", self.notes)) if value}


def _without_values(history: History) -> History:
    """Enough to name the outputs and a failure."""
    nodes = {key: {"class_type": "Node", **member(history.prompt, key), "inputs": {}} for key in history.nodes_named}
    for node in nodes.values():
        node.pop("is_changed", None)  # it can be NaN
    return History(history.outputs, history.status, nodes)
