"""A job is one prompt in ComfyUI's queue. This module submits it, follows it, stops it and reads how it ended."""

import asyncio
import re
import time
import uuid
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import dropwhile
from typing import Literal

from ..bundle import jsonio
from ..bundle.errors import InvalidApp, NotFound
from ..bundle.fields import excerpt
from ..bundle.graphs.node_names import NodeName, name_in_prompt
from ..bundle.jsonio import Json, member, objects
from ..bundle.model import Form
from . import account, canvas_ids
from .connection import ComfyUI, ComfyUIError, Unreachable

# It is called with what is happening, and with a node's step and number of steps if it has them.
Progress = Callable[[str, int, int | None], None]
State = Literal["pending", "running", "done", "unknown"]

PROMPT_ID = re.compile(r"[0-9a-zA-Z-]{1,64}")
CANCEL_SECONDS = 5
PATIENCE_SECONDS = 15  # for a connection that drops during a long run


@dataclass(frozen=True)
class PromptSubmission:
    """A PromptSubmission is all that goes to ComfyUI to start a job."""

    prompt: Json
    embedded: Json = field(default_factory=dict)  # `extra_pnginfo`: what nodes can read, and outputs carry
    form: Form = field(default_factory=Form)  # for a refusal to name an input by its label
    login: dict[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class QueuedJob:
    """A QueuedJob is one that ComfyUI has accepted. Its events go to `client_id`, where anyone can follow them."""

    prompt_id: str
    client_id: str
    number: int | None = None


@dataclass(frozen=True)
class JobHistory:
    """A JobHistory is ComfyUI's account of a job that has ended, in whatever way."""

    outputs: Json
    status: Json
    prompt: Json
    embedded: Json = field(default_factory=dict)  # as in its `PromptSubmission`

    @property
    def failure(self) -> str | None:
        """Why the job failed, if it did. Only the messages tell a crash from an interrupt."""
        for kind, details in self._messages():
            if kind == "execution_error":
                return self._describe_crash(details)
            if kind == "execution_interrupted":
                return f"the run was interrupted at {self._node_in(details)}"
        if self.status.get("status_str") != "error":
            return None
        cause: str = self.status.get("cause", "the run failed")
        return cause

    def as_failed(self, cause: str) -> "JobHistory":
        """Return a copy that has no outputs and has failed for this cause."""
        return replace(self, outputs={}, status={**self.status, "status_str": "error", "cause": cause})

    @property
    def was_interrupted(self) -> bool:
        return any(kind == "execution_interrupted" for kind, _ in self._messages())

    @property
    def started_at(self) -> int | None:
        return min(self._timestamps(), default=None)

    @property
    def ended_at(self) -> int | None:
        return max(self._timestamps(), default=None)

    @property
    def nodes_named(self) -> set[str]:
        """The nodes that made an output or ended the run."""
        in_messages = {str(details["node_id"]) for _, details in self._messages() if "node_id" in details}
        return set(self.outputs) | in_messages

    @property
    def cached_nodes(self) -> set[str]:
        nodes: set[str] = set()
        for kind, details in self._messages():
            if kind == "execution_cached":
                nodes.update(details.get("nodes", ()))
        return nodes

    def _messages(self) -> list[tuple[str, Json]]:
        return self.status.get("messages") or []

    def _timestamps(self) -> list[int]:
        """Return the times of the messages, in ms since the epoch."""
        timestamps = [details.get("timestamp") for _, details in self._messages()]
        return [timestamp for timestamp in timestamps if isinstance(timestamp, int)]

    def _node_in(self, details: Json) -> NodeName:
        return _node_name(str(details.get("node_id")), details.get("node_type"), self.prompt)

    def _describe_crash(self, details: Json) -> str:
        cause = excerpt(details.get("exception_message") or details.get("exception_type"), 600)
        message = f"{self._node_in(details)} failed: {cause}"
        if "login first" in cause:
            message += f" ({account.ADVICE})"
        return message


def checked_id(prompt_id: str, what: str = "a prompt id") -> str:
    if not PROMPT_ID.fullmatch(prompt_id):
        raise InvalidApp(f"{what} is 1 to 64 letters, digits or dashes")
    return prompt_id


def new_id() -> str:
    """Return a prompt id. We choose it, so that a job can be named and cancelled even before ComfyUI has answered."""
    return str(uuid.uuid4())


async def submit(
    comfyui: ComfyUI, submission: PromptSubmission, prompt_id: str, client_id: str | None = None
) -> QueuedJob:
    """Queue a prompt. This is never retried, since ComfyUI would run it twice."""
    client_id = client_id or prompt_id
    app_ids = canvas_ids.app_ids_by_canvas_id(submission.prompt) if submission.embedded else {}
    ids_on_canvas = {app_id: canvas_id for canvas_id, app_id in app_ids.items()}
    extra_data = {"extra_pnginfo": submission.embedded, canvas_ids.KEY: app_ids, **submission.login}
    body = {
        "prompt": canvas_ids.rename_nodes(submission.prompt, ids_on_canvas),
        "prompt_id": prompt_id,
        "client_id": client_id,
        "extra_data": {name: value for name, value in extra_data.items() if value},
    }
    reply = await _post_prompt(comfyui, jsonio.dumps(body), prompt_id)

    if "prompt_id" in reply:
        if not reply.get("node_errors"):
            return QueuedJob(str(reply["prompt_id"]), client_id, reply.get("number"))
        await cancel(comfyui, str(reply["prompt_id"]))  # it would run the valid outputs and call that success
    reply["node_errors"] = canvas_ids.rename_keys(member(reply, "node_errors"), app_ids)
    raise ComfyUIError(f"ComfyUI refused the prompt: {_describe_refusal(reply, submission)}", reply)


async def _post_prompt(comfyui: ComfyUI, body: bytes, prompt_id: str) -> Json:
    """If the caller is cancelled meanwhile, the request is seen through so that its job can be cancelled too."""
    headers = {"content-type": "application/json"}
    request = comfyui._request_object("POST", "/prompt", content=body, headers=headers, also_accept=400)
    sending = asyncio.ensure_future(request)
    try:
        return await asyncio.shield(sending)
    except asyncio.CancelledError:
        with suppress(ComfyUIError, TimeoutError):
            reply = await asyncio.wait_for(sending, 5)
            await cancel(comfyui, str(reply.get("prompt_id", prompt_id)))
        raise


def _describe_refusal(reply: Json, submission: PromptSubmission) -> str:
    labels = {item.key: item.label for item in submission.form.inputs}
    causes = []
    for node_id, node in member(reply, "node_errors").items():
        name = _node_name(node_id, node.get("class_type"), submission.prompt)
        for error in objects(node.get("errors")):
            causes.append(f"{name}{_field_hint(node_id, error, labels)}: {_describe_error(error)}")
    if causes:
        return "; ".join(causes[:10])
    return _describe_error(member(reply, "error")) or excerpt(reply.get("error"), 300)


def _describe_error(error: Json) -> str:
    parts = [str(error[key]) for key in ("message", "details") if error.get(key)]
    return excerpt(": ".join(parts), 300)


def _field_hint(node_id: str, error: Json, labels: dict[str, str]) -> str:
    """Return words that point to the form's field, if the error is about an input that has one."""
    input_name = member(error, "extra_info").get("input_name")
    label = labels.get(f"{node_id}.{input_name}")
    if not label:
        return ""
    if re.search(r"Invalid \w+ file", str(error.get("details"))):
        return f', give a file for the field "{excerpt(label)}"'
    return f', field "{excerpt(label)}"'


def _node_name(node_id: str, class_type: object, prompt: Json) -> NodeName:
    return name_in_prompt(node_id, {**member(prompt, node_id), "class_type": class_type})


async def cancel(comfyui: ComfyUI, prompt_id: str) -> None:
    """Stop a job and ignore any failure to, for when another error is the one to report."""
    with suppress(ComfyUIError, TimeoutError):
        async with asyncio.timeout(CANCEL_SECONDS):
            await stop(comfyui, [prompt_id])


async def stop(comfyui: ComfyUI, prompt_ids: Sequence[str]) -> set[str]:
    """Take these jobs off the queue, and interrupt the one that is running. Return those that were there."""
    queue = await _fetch_queue(comfyui)
    queued = set(queue).intersection(prompt_ids)
    if not queued:
        return queued
    await comfyui._request("POST", "/queue", json={"delete": sorted(queued)})
    # An older ComfyUI interrupts whatever is running, whichever id it is given.
    queue = await _fetch_queue(comfyui)
    for prompt_id, state in queue.items():
        if prompt_id in queued and state == "running":
            await comfyui._request("POST", "/interrupt", json={"prompt_id": prompt_id})
    return queued


async def fetch_status(comfyui: ComfyUI, prompt_id: str) -> State | JobHistory:
    """Return a job's history if it has ended, or else its state."""
    history = await _fetch_history(comfyui, prompt_id)
    if history:
        return history
    statuses = await fetch_statuses(comfyui, [prompt_id])
    return statuses[0]


async def fetch_statuses(comfyui: ComfyUI, prompt_ids: Sequence[str]) -> list[State | JobHistory]:
    """Return what `fetch_status` would for each job, in few requests."""
    if not prompt_ids:
        return []
    # The queue comes first: a job that has left it is in the history by then.
    queue = await _fetch_queue(comfyui)
    ended = [prompt_id for prompt_id in prompt_ids if prompt_id not in queue]
    latest: Json = {}
    if len(ended) > 2:  # most are among the last that ended, and one request is much cheaper than many
        latest = await _fetch_latest_entries(comfyui, min(_entries_for(len(ended)), 500))

    statuses: dict[str, State | JobHistory] = dict(queue)
    for prompt_id in ended:
        history = _read_history(member(latest, prompt_id)) or await _fetch_history(comfyui, prompt_id)
        statuses[prompt_id] = history or "unknown"
    return [statuses[prompt_id] for prompt_id in prompt_ids]


async def prompt_of(comfyui: ComfyUI, prompt_id: str) -> Json:
    """Return the prompt of a job that is queued or has ended, and nothing for any other."""
    queue = await comfyui._request_object("GET", "/queue")
    rows = [*queue.get("queue_running", ()), *queue.get("queue_pending", ())]
    row = next((row for row in rows if row[1] == prompt_id), None)
    if row:
        history = _read_history({"prompt": row})
    else:
        history = await _fetch_history(comfyui, prompt_id)
    return history.prompt if history else {}


async def ended_since(comfyui: ComfyUI, prompt_ids: Collection[str]) -> dict[str, JobHistory]:
    """Return the jobs that have ended since the first of these did, and that one, in the order that they ended."""
    count = _entries_for(len(prompt_ids))
    while True:
        latest = await _fetch_latest_entries(comfyui, count)
        has_them_all = all(prompt_id in latest for prompt_id in prompt_ids)
        if has_them_all or len(latest) != count:
            break
        count *= 4
    since_first = dropwhile(lambda prompt_id: prompt_id not in prompt_ids, latest)
    histories = {prompt_id: _read_history(member(latest, prompt_id)) for prompt_id in since_first}
    return {prompt_id: history for prompt_id, history in histories.items() if history}


async def wait(comfyui: ComfyUI, job: QueuedJob, prompt: Json, progress: Progress | None = None) -> JobHistory:
    """Wait until a job has ended. `prompt` has the titles for `progress`.

    Only the history is believed. Events merely say when it is worth asking.
    """
    progress = progress or _ignore_progress
    ended = asyncio.Event()
    listening = asyncio.create_task(_listen(comfyui, job.client_id, prompt, progress, ended))
    try:
        return await _poll(comfyui, job, progress, ended)
    finally:
        listening.cancel()
        await asyncio.wait([listening])


def _ignore_progress(message: str, step: int, steps: int | None) -> None:
    pass


async def _poll(comfyui: ComfyUI, job: QueuedJob, progress: Progress, ended: asyncio.Event) -> JobHistory:
    last_answer = time.monotonic()
    last_state: State | None = None
    pause = 0.05
    while True:
        try:
            status = await fetch_status(comfyui, job.prompt_id)
            last_answer = time.monotonic()
        except Unreachable:
            if last_state is None or time.monotonic() - last_answer > PATIENCE_SECONDS:
                raise
            status = last_state
        if isinstance(status, JobHistory):
            return status
        if status == "unknown":
            raise NotFound(f"ComfyUI has no job {job.prompt_id}: it was taken off the queue, or ComfyUI has restarted")
        if status != last_state:
            progress("Waiting in the queue" if status == "pending" else "Running", 0, None)
        last_state = status
        pause = min(pause * 1.5, 1)
        with suppress(TimeoutError):
            await asyncio.wait_for(ended.wait(), pause)
            ended.clear()
            pause = 0.03  # the event comes just before the history is written


async def _listen(comfyui: ComfyUI, client_id: str, prompt: Json, progress: Progress, ended: asyncio.Event) -> None:
    titles = node_titles(prompt)
    async for event in comfyui._events(client_id):
        kind = event.get("type")
        data = member(event, "data")
        title = titles.get(str(data.get("node")))
        if kind in ("execution_success", "execution_error", "execution_interrupted"):
            ended.set()
        elif kind in ("executing", "progress") and title:
            progress(f"Running {title}", int(data.get("value", 0)), data.get("max"))


def node_titles(prompt: Json) -> dict[str, str]:
    """Return the nodes' titles, under each id that an event may give."""
    titles = {}
    for node_id, node in prompt.items():
        titles[node_id] = excerpt(member(node, "_meta").get("title") or node["class_type"])
    for canvas_id, app_id in canvas_ids.app_ids_by_canvas_id(prompt).items():
        titles[canvas_id] = titles[app_id]
    return titles


async def waiting_ids(comfyui: ComfyUI) -> list[str]:
    """Return the jobs that have not begun, in the order that they will run."""
    queue = await _fetch_queue(comfyui)
    return [prompt_id for prompt_id, state in queue.items() if state == "pending"]


async def _fetch_queue(comfyui: ComfyUI) -> dict[str, State]:
    """Return each queued job's state, in turn. /api/jobs comes first, since /queue sends every job's workflow."""
    states: dict[str, State] = {}
    reply = await comfyui._request_object("GET", "/api/jobs", params={"status": "pending,in_progress"}, if_missing={})
    if "jobs" in reply:
        for job in sorted(objects(reply["jobs"]), key=lambda job: job.get("priority") or 0):
            states[job["id"]] = "pending" if job["status"] == "pending" else "running"
        return states
    queue = await comfyui._request_object("GET", "/queue")
    for row in sorted(queue.get("queue_pending", ()), key=lambda row: row[0]):
        states[row[1]] = "pending"
    for row in queue.get("queue_running", ()):
        states[row[1]] = "running"
    return states


def _entries_for(count: int) -> int:
    """Return how many of the history's latest entries to ask for, to find `count` jobs after which more are ending."""
    return 2 * count + 8


async def _fetch_latest_entries(comfyui: ComfyUI, count: int) -> Json:
    return await comfyui._request_object("GET", "/history", params={"max_items": count}, if_missing={})


async def _fetch_history(comfyui: ComfyUI, prompt_id: str) -> JobHistory | None:
    reply = await comfyui._request_object("GET", f"/history/{checked_id(prompt_id)}")
    return _read_history(member(reply, prompt_id))


def _read_history(entry: Json) -> JobHistory | None:
    """Return an entry of ComfyUI's history, with its nodes under the app's ids."""
    if not entry:
        return None
    # The entry's "prompt" is its row in the queue: a number, an id, the prompt and the extra data.
    documents = iter(objects(entry.get("prompt")))
    queued_prompt = next(documents, {})
    extra_data = next(documents, {})
    app_ids = member(extra_data, canvas_ids.KEY)
    prompt = canvas_ids.rename_nodes(queued_prompt, app_ids)

    status = member(entry, "status")
    if status.get("messages"):
        status["messages"] = [
            [kind, _without_hidden_inputs(canvas_ids.rename_in_message(details, app_ids), prompt)]
            for kind, details in status["messages"]
        ]
    outputs = canvas_ids.rename_keys(member(entry, "outputs"), app_ids)
    return JobHistory(outputs, status, prompt, member(extra_data, "extra_pnginfo"))


def _without_hidden_inputs(details: Json, prompt: Json) -> Json:
    """The report of a crash has the node's hidden inputs too, such as the account's key."""
    if "current_inputs" not in details:
        return details
    node = member(prompt, str(details.get("node_id")))
    in_prompt = member(node, "inputs")
    inputs = {name: value for name, value in member(details, "current_inputs").items() if name in in_prompt}
    return {**details, "current_inputs": inputs}
