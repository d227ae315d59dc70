"""One prompt in ComfyUI's queue, from submitting it to its verdict."""

import asyncio
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ..bundle.errors import NotFound
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json, member, objects
from ._comfyui import ComfyUI, ComfyUIError, Unreachable

# Told what is happening, and a node's step and number of steps if it has them.
Progress = Callable[[str, int, int | None], None]

_PATIENCE_SECONDS = 15  # for a connection that drops during a long run


@dataclass(frozen=True)
class Job:
    prompt_id: str
    number: int | None


async def submit(comfyui: ComfyUI, prompt: Json) -> Job:
    prompt_id = str(uuid.uuid4())  # chosen here, so that the job can be cancelled even before ComfyUI has answered
    sending = asyncio.ensure_future(comfyui._submit(prompt, prompt_id))
    try:
        reply = await asyncio.shield(sending)
    except asyncio.CancelledError:
        with suppress(ComfyUIError, TimeoutError):
            await cancel(comfyui, str((await asyncio.wait_for(sending, 5)).get("prompt_id", prompt_id)))
        raise
    if "prompt_id" in reply and reply.get("node_errors"):  # it would run the valid outputs and call that success
        await cancel(comfyui, str(reply["prompt_id"]))
    if "prompt_id" not in reply or reply.get("node_errors"):
        raise ComfyUIError(f"ComfyUI refused the prompt: {_refusal(reply)}", reply)
    return Job(str(reply["prompt_id"]), reply.get("number"))


async def cancel(comfyui: ComfyUI, prompt_id: str) -> None:
    with suppress(ComfyUIError, TimeoutError):
        await asyncio.wait_for(comfyui._cancel(prompt_id), 5)


async def wait(comfyui: ComfyUI, prompt_id: str, prompt: Json, progress: Progress | None = None) -> Json:
    """The job's history, once it has ended in whatever way. Only the history is believed; events tell when to look."""
    ended, progress = asyncio.Event(), progress or (lambda *_: None)
    listening = asyncio.create_task(_listen(comfyui, prompt_id, prompt, progress, ended))
    try:
        last_answer, pause, last_state = time.monotonic(), 0.05, ""
        while True:
            try:
                state, history = await comfyui._state(prompt_id)
                last_answer = time.monotonic()
            except Unreachable:
                if not last_state or time.monotonic() - last_answer > _PATIENCE_SECONDS:
                    raise
                state = last_state
            if state == "done":
                return history
            if state == "unknown":
                raise NotFound(f"ComfyUI has no job {prompt_id}: it was taken off the queue, or ComfyUI has restarted")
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


def failure(history: Json) -> str | None:
    """A crash and an interrupt have the same status, and only the messages tell them apart."""
    status = member(history, "status")
    for kind, facts in status.get("messages") or ():
        node = f"node {excerpt(facts.get('node_id'))} ({excerpt(facts.get('node_type'))})"
        if kind == "execution_error":
            return f"{node} failed: {excerpt(facts.get('exception_message') or facts.get('exception_type'), 600)}"
        if kind == "execution_interrupted":
            return f"the run was interrupted at {node}"
    return "the run failed" if status.get("status_str") == "error" else None


def cached_nodes(history: Json) -> set[str]:
    messages = member(history, "status").get("messages") or ()
    return {node for kind, facts in messages if kind == "execution_cached" for node in facts.get("nodes", ())}


async def _listen(comfyui: ComfyUI, prompt_id: str, prompt: Json, progress: Progress, ended: asyncio.Event) -> None:
    async for event in comfyui._events(prompt_id):
        kind, data = event.get("type"), member(event, "data")
        if kind in ("execution_success", "execution_error", "execution_interrupted"):
            ended.set()
        elif kind in ("executing", "progress") and (node := member(prompt, str(data.get("node")))):
            name = excerpt(member(node, "_meta").get("title") or node["class_type"])
            progress(f"Running {name}", int(data.get("value", 0)), data.get("max"))


def _refusal(reply: Json) -> str:
    def cause(error: Json) -> str:
        return excerpt(": ".join(str(error[part]) for part in ("message", "details") if error.get(part)), 300)

    causes = [
        f"node {excerpt(node_id)} ({excerpt(node.get('class_type'))}): {cause(error)}"
        for node_id, node in member(reply, "node_errors").items()
        for error in objects(node.get("errors"))
    ]
    return "; ".join(causes[:10]) or cause(member(reply, "error")) or excerpt(reply.get("error"), 300)
