"""One prompt in ComfyUI's queue, from submitting it to its verdict."""

import asyncio
import re
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from ..bundle import jsonio
from ..bundle.errors import InvalidApp, NotFound
from ..bundle.fields import excerpt
from ..bundle.graphs.naming import NodeName, name_in_prompt
from ..bundle.jsonio import Json, member, objects
from ..bundle.model import Form
from .connection import ComfyUI, ComfyUIError, Unreachable

# Told what is happening, and a node's step and number of steps if it has them.
Progress = Callable[[str, int, int | None], None]
State = Literal["pending", "running", "done", "unknown"]

PROMPT_ID = re.compile(r"[0-9a-zA-Z-]{1,64}")
_PATIENCE_SECONDS = 15  # for a connection that drops during a long run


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
    workflow: Json | None = None  # that was sent with it

    @property
    def failure(self) -> str | None:
        """A crash and an interrupt have the same status, and only the messages tell them apart."""
        for kind, facts in self.status.get("messages") or ():
            node = _named(str(facts.get("node_id")), facts.get("node_type"), self.prompt)
            if kind == "execution_error":
                return f"{node} failed: {excerpt(facts.get('exception_message') or facts.get('exception_type'), 600)}"
            if kind == "execution_interrupted":
                return f"the run was interrupted at {node}"
        return "the run failed" if self.status.get("status_str") == "error" else None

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


def checked_id(prompt_id: str) -> str:
    if not PROMPT_ID.fullmatch(prompt_id):
        raise InvalidApp("a prompt id is 1 to 64 letters, digits or dashes")
    return prompt_id


async def submit(
    comfyui: ComfyUI, prompt: Json, workflow: Json | None, client_id: str | None = None, form: Form | None = None
) -> Job:
    """Never retried: ComfyUI would run it twice. A refusal names an input of the `form` by its label."""
    prompt_id = str(uuid.uuid4())  # chosen here, so that the job can be cancelled even before ComfyUI has answered
    extra = {"extra_data": {"extra_pnginfo": {"workflow": workflow}}} if workflow else {}
    body = jsonio.dumps({"prompt": prompt, "prompt_id": prompt_id, "client_id": client_id or prompt_id, **extra})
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
        raise ComfyUIError(f"ComfyUI refused the prompt: {_refusal(reply, prompt, form or Form())}", reply)
    return Job(str(reply["prompt_id"]), client_id or prompt_id, reply.get("number"))


async def cancel(comfyui: ComfyUI, prompt_id: str) -> None:
    with suppress(ComfyUIError, TimeoutError):
        async with asyncio.timeout(5):
            await comfyui._request("POST", "/queue", json={"delete": [prompt_id]})
            # An older ComfyUI interrupts whatever is running, whichever id it is given.
            if await _place_in_queue(comfyui, prompt_id) == "running":
                await comfyui._request("POST", "/interrupt", json={"prompt_id": prompt_id})


async def look(comfyui: ComfyUI, prompt_id: str) -> State | History:
    # A job can finish between a look at the history and one at the queue, so the history is read again.
    return (
        await _history(comfyui, checked_id(prompt_id))
        or await _place_in_queue(comfyui, prompt_id)
        or await _history(comfyui, prompt_id)
        or "unknown"
    )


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
                if not last_state or time.monotonic() - last_answer > _PATIENCE_SECONDS:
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
    if not (entry := member(await comfyui._object("GET", f"/history/{prompt_id}"), prompt_id)):
        return None
    prompt, extra = [*objects(entry.get("prompt")), {}, {}][:2]  # after its number and id
    workflow = member(member(extra, "extra_pnginfo"), "workflow") or None
    return History(member(entry, "outputs"), member(entry, "status"), prompt, workflow)


async def _place_in_queue(comfyui: ComfyUI, prompt_id: str) -> State | None:
    queue = await comfyui._object("GET", "/queue")
    places: tuple[State, ...] = ("running", "pending")
    return next((p for p in places if any(job[1] == prompt_id for job in queue.get(f"queue_{p}", ()))), None)


async def _listen(comfyui: ComfyUI, client_id: str, prompt: Json, progress: Progress, ended: asyncio.Event) -> None:
    async for event in comfyui._events(client_id):
        kind, data = event.get("type"), member(event, "data")
        if kind in ("execution_success", "execution_error", "execution_interrupted"):
            ended.set()
        elif kind in ("executing", "progress") and (node := member(prompt, str(data.get("node")))):
            name = excerpt(member(node, "_meta").get("title") or node["class_type"])
            progress(f"Running {name}", int(data.get("value", 0)), data.get("max"))


def _named(node_id: str, class_type: object, prompt: Json) -> NodeName:
    return name_in_prompt(node_id, {**member(prompt, node_id), "class_type": class_type})


def _refusal(reply: Json, prompt: Json, form: Form) -> str:
    labels = {item.key: item.label for item in form.inputs}

    def cause(error: Json) -> str:
        return excerpt(": ".join(str(error[part]) for part in ("message", "details") if error.get(part)), 300)

    def field(node_id: str, error: Json) -> str:
        label = labels.get(f"{node_id}.{member(error, 'extra_info').get('input_name')}")
        return f', field "{excerpt(label)}"' if label else ""

    causes = [
        f"{_named(node_id, node.get('class_type'), prompt)}{field(node_id, error)}: {cause(error)}"
        for node_id, node in member(reply, "node_errors").items()
        for error in objects(node.get("errors"))
    ]
    return "; ".join(causes[:10]) or cause(member(reply, "error")) or excerpt(reply.get("error"), 300)
