"""One prompt in ComfyUI's queue, from submitting it to its verdict."""

import asyncio
import re
import time
import uuid
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from ..bundle import jsonio
from ..bundle.errors import InvalidApp, NotFound
from ..bundle.fields import excerpt
from ..bundle.graphs.node_names import NodeName, name_in_prompt
from ..bundle.jsonio import Json, member, objects
from ..bundle.model import Form
from . import account, canvas_ids
from .connection import ComfyUI, ComfyUIError, Unreachable

# Told what is happening, and a node's step and number of steps if it has them.
Progress = Callable[[str, int, int | None], None]
State = Literal["pending", "running", "done", "unknown"]

PROMPT_ID = re.compile(r"[0-9a-zA-Z-]{1,64}")
CANCEL_SECONDS = 5
PATIENCE_SECONDS = 15  # for a connection that drops during a long run


@dataclass(frozen=True)
class Job:
    """Its events go to `client_id`, under which anyone can follow them."""

    prompt_id: str
    client_id: str
    number: int | None = None


@dataclass(frozen=True)
class History:
    """ComfyUI's account of a job that has ended, in whatever way."""

    outputs: Json
    status: Json
    prompt: Json
    embedded: Json = field(default_factory=dict)  # as in its `Submission`

    @property
    def failure(self) -> str | None:
        """A crash and an interrupt have the same status, and only the messages tell them apart."""
        for kind, facts in self.status.get("messages") or ():
            if kind not in ("execution_error", "execution_interrupted"):
                continue
            node = _named(str(facts.get("node_id")), facts.get("node_type"), self.prompt)
            if kind == "execution_error":
                cause = excerpt(facts.get("exception_message") or facts.get("exception_type"), 600)
                return f"{node} failed: {cause}" + (f" ({account.ADVICE})" if "login first" in cause else "")
            return f"the run was interrupted at {node}"
        return self.status.get("cause", "the run failed") if self.status.get("status_str") == "error" else None

    def as_failed(self, cause: str) -> "History":
        return replace(self, outputs={}, status=self.status | {"status_str": "error", "cause": cause})

    @property
    def was_interrupted(self) -> bool:
        return any(kind == "execution_interrupted" for kind, _ in self.status.get("messages") or ())

    @property
    def started_at(self) -> int | None:
        return min(self._times(), default=None)

    @property
    def ended_at(self) -> int | None:
        return max(self._times(), default=None)

    def _times(self) -> list[int]:
        """In ms since the epoch."""
        times = (facts.get("timestamp") for _, facts in self.status.get("messages") or ())
        return [time for time in times if isinstance(time, int)]

    @property
    def nodes_named(self) -> set[str]:
        """Those that made an output or ended the run."""
        return {
            *self.outputs,
            *(str(facts["node_id"]) for _, facts in self.status.get("messages") or () if "node_id" in facts),
        }

    @property
    def cached_nodes(self) -> set[str]:
        messages = self.status.get("messages") or ()
        return {node for kind, facts in messages if kind == "execution_cached" for node in facts.get("nodes", ())}


def checked_id(prompt_id: str, what: str = "a prompt id") -> str:
    if not PROMPT_ID.fullmatch(prompt_id):
        raise InvalidApp(f"{what} is 1 to 64 letters, digits or dashes")
    return prompt_id


@dataclass(frozen=True)
class Submission:
    prompt: Json
    embedded: Json = field(default_factory=dict)  # `extra_pnginfo`: what nodes can read, and outputs carry
    form: Form = field(default_factory=Form)  # for a refusal to name an input by its label
    login: dict[str, str] = field(default_factory=dict, repr=False)


def new_id() -> str:
    """Ours to choose, so that a job can be named and cancelled even before ComfyUI has answered."""
    return str(uuid.uuid4())


async def submit(comfyui: ComfyUI, what: Submission, prompt_id: str, client_id: str | None = None) -> Job:
    """Never retried: ComfyUI would run it twice."""
    ids = canvas_ids.of(what.prompt) if what.embedded else {}
    extra = {"extra_pnginfo": what.embedded, canvas_ids.KEY: ids, **what.login}
    body = jsonio.dumps(
        {
            "prompt": canvas_ids.renamed(what.prompt, {own: path for path, own in ids.items()}),
            "prompt_id": prompt_id,
            "client_id": client_id or prompt_id,
            "extra_data": {name: value for name, value in extra.items() if value},
        }
    )
    sending = asyncio.ensure_future(
        comfyui._object("POST", "/prompt", content=body, headers={"content-type": "application/json"}, also=400)
    )
    try:
        reply = await asyncio.shield(sending)
    except asyncio.CancelledError:
        with suppress(ComfyUIError, TimeoutError):
            await cancel(comfyui, str((await asyncio.wait_for(sending, 5)).get("prompt_id", prompt_id)))
        raise
    if "prompt_id" in reply and reply.get("node_errors"):  # it would run the valid outputs and call that success
        await cancel(comfyui, str(reply["prompt_id"]))
    if "prompt_id" not in reply or reply.get("node_errors"):
        reply["node_errors"] = canvas_ids.by_own_ids(member(reply, "node_errors"), ids)
        raise ComfyUIError(f"ComfyUI refused the prompt: {_refusal(reply, what.prompt, what.form)}", reply)
    return Job(str(reply["prompt_id"]), client_id or prompt_id, reply.get("number"))


async def cancel(comfyui: ComfyUI, prompt_id: str) -> None:
    """As `stop`, for when another error is the one to tell."""
    with suppress(ComfyUIError, TimeoutError):
        async with asyncio.timeout(CANCEL_SECONDS):
            await stop(comfyui, [prompt_id])


async def stop(comfyui: ComfyUI, prompt_ids: Sequence[str]) -> set[str]:
    """Takes these jobs off the queue, and interrupts the one that is running. Returns those that were there."""
    if found := (await _queue(comfyui)).keys() & prompt_ids:
        await comfyui._request("POST", "/queue", json={"delete": sorted(found)})
        # An older ComfyUI interrupts whatever is running, whichever id it is given.
        for prompt_id, place in (await _queue(comfyui)).items():
            if prompt_id in found and place == "running":
                await comfyui._request("POST", "/interrupt", json={"prompt_id": prompt_id})
    return found


async def look(comfyui: ComfyUI, prompt_id: str) -> State | History:
    return await _history(comfyui, checked_id(prompt_id)) or (await look_at_all(comfyui, [prompt_id]))[0]


async def look_at_all(comfyui: ComfyUI, prompt_ids: Sequence[str]) -> list[State | History]:
    # The queue comes first: a job that has left it is in the history by then.
    queue = await _queue(comfyui) if prompt_ids else {}
    gone, latest = [one for one in prompt_ids if one not in queue], Json()
    if len(gone) > 2:  # most are among the last that ended, and one request is much cheaper than many
        latest = await comfyui._object("GET", "/history", params={"max_items": min(len(gone) + 8, 500)}, absent={})
    ended = {one: _read_history(member(latest, one)) or await _history(comfyui, checked_id(one)) for one in gone}
    return [queue.get(one) or ended[one] or "unknown" for one in prompt_ids]


async def prompt_of(comfyui: ComfyUI, prompt_id: str) -> Json:
    """Returns the prompt of a job that is queued or has ended, and nothing for any other."""
    queue = await comfyui._object("GET", "/queue")
    queued = [job for job in (*queue.get("queue_running", ()), *queue.get("queue_pending", ())) if job[1] == prompt_id]
    found = _read_history({"prompt": queued[0]}) if queued else await _history(comfyui, checked_id(prompt_id))
    return found.prompt if found else {}


async def ended_since(comfyui: ComfyUI, prompt_ids: Collection[str]) -> dict[str, History]:
    """Returns the latest jobs in the order that they ended, at least as far back as these."""
    count = len(prompt_ids)
    while True:
        latest = await comfyui._object("GET", "/history", params={"max_items": count}, absent={})
        has_them_all = all(prompt_id in latest for prompt_id in prompt_ids)
        if has_them_all or len(latest) != count:
            break
        count *= 4
    histories = {prompt_id: _read_history(member(latest, prompt_id)) for prompt_id in latest}
    return {prompt_id: history for prompt_id, history in histories.items() if history}


async def wait(comfyui: ComfyUI, job: Job, prompt: Json, progress: Progress | None = None) -> History:
    """Only the history is believed; events tell when to look. `prompt` has the titles for `progress`."""
    ended, progress = asyncio.Event(), progress or (lambda *_: None)
    listening = asyncio.create_task(_listen(comfyui, job.client_id, prompt, progress, ended))
    try:
        last_answer, pause = time.monotonic(), 0.05
        last_state: State | None = None
        while True:
            try:
                state, last_answer = await look(comfyui, job.prompt_id), time.monotonic()
            except Unreachable:
                if not last_state or time.monotonic() - last_answer > PATIENCE_SECONDS:
                    raise
                state = last_state
            if isinstance(state, History):
                return state
            if state == "unknown":
                raise NotFound(
                    f"ComfyUI has no job {job.prompt_id}: it was taken off the queue, or ComfyUI has restarted"
                )
            if state != last_state:
                progress("Waiting in the queue" if state == "pending" else "Running", 0, None)
            last_state, pause = state, min(pause * 1.5, 1)
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), pause)
                ended.clear()
                pause = 0.03  # the event comes just before the history is written
    finally:
        listening.cancel()
        await asyncio.wait([listening])


async def _history(comfyui: ComfyUI, prompt_id: str) -> History | None:
    return _read_history(member(await comfyui._object("GET", f"/history/{prompt_id}"), prompt_id))


def _read_history(entry: Json) -> History | None:
    if not entry:
        return None
    prompt, extra = [*objects(entry.get("prompt")), {}, {}][:2]  # after its number and id
    ids, status = member(extra, canvas_ids.KEY), member(entry, "status")
    prompt = canvas_ids.renamed(prompt, ids)
    if messages := status.get("messages"):
        status["messages"] = [[kind, _shown(canvas_ids.in_message(facts, ids), prompt)] for kind, facts in messages]
    return History(canvas_ids.by_own_ids(member(entry, "outputs"), ids), status, prompt, member(extra, "extra_pnginfo"))


def _shown(facts: Json, prompt: Json) -> Json:
    """The report of a crash has the node's hidden inputs too, such as the account's key."""
    own = member(member(prompt, str(facts.get("node_id"))), "inputs")
    inputs = {name: value for name, value in member(facts, "current_inputs").items() if name in own}
    return facts | {"current_inputs": inputs} if "current_inputs" in facts else facts


async def _queue(comfyui: ComfyUI) -> dict[str, State]:
    """From the list of jobs where ComfyUI has one, since /queue comes with every job's whole workflow."""
    listed = await comfyui._object("GET", "/api/jobs", params={"status": "pending,in_progress"}, absent={})
    if "jobs" in listed:
        return {job["id"]: "pending" if job["status"] == "pending" else "running" for job in objects(listed["jobs"])}
    queue = await comfyui._object("GET", "/queue")
    places: tuple[State, ...] = ("pending", "running")
    return {job[1]: place for place in places for job in queue.get(f"queue_{place}", ())}


async def _listen(comfyui: ComfyUI, client_id: str, prompt: Json, progress: Progress, ended: asyncio.Event) -> None:
    titles = node_titles(prompt)
    async for event in comfyui._events(client_id):
        kind, data = event.get("type"), member(event, "data")
        if kind in ("execution_success", "execution_error", "execution_interrupted"):
            ended.set()
        elif kind in ("executing", "progress") and (title := titles.get(str(data.get("node")))):
            progress(f"Running {title}", int(data.get("value", 0)), data.get("max"))


def node_titles(prompt: Json) -> dict[str, str]:
    """By each id that an event may give."""
    titles = {key: excerpt(member(node, "_meta").get("title") or node["class_type"]) for key, node in prompt.items()}
    return titles | {path: titles[own] for path, own in canvas_ids.of(prompt).items()}


def _named(node_id: str, class_type: object, prompt: Json) -> NodeName:
    return name_in_prompt(node_id, {**member(prompt, node_id), "class_type": class_type})


def _refusal(reply: Json, prompt: Json, form: Form) -> str:
    labels = {item.key: item.label for item in form.inputs}

    def cause(error: Json) -> str:
        return excerpt(": ".join(str(error[part]) for part in ("message", "details") if error.get(part)), 300)

    def on_form(node_id: str, error: Json) -> str:
        label = labels.get(f"{node_id}.{member(error, 'extra_info').get('input_name')}")
        ask = "give a file for the " if re.search(r"Invalid \w+ file", str(error.get("details"))) else ""
        return f', {ask}field "{excerpt(label)}"' if label else ""

    causes = [
        f"{_named(node_id, node.get('class_type'), prompt)}{on_form(node_id, error)}: {cause(error)}"
        for node_id, node in member(reply, "node_errors").items()
        for error in objects(node.get("errors"))
    ]
    return "; ".join(causes[:10]) or cause(member(reply, "error")) or excerpt(reply.get("error"), 300)
