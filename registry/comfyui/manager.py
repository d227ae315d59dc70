"""Node packs are code, so ComfyUI-Manager installs them, under its own rules. This speaks its API of version 4."""

import asyncio
import re
import shlex
import uuid

from ..bundle.dependencies.requirements import NodePack
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json, member
from .connection import ComfyUI, ComfyUIError

_NAME = re.compile(r"[A-Za-z0-9][\w.-]*(/[A-Za-z0-9][\w.-]*)?", re.ASCII)
_RELEASE = re.compile(r"[0-9]+\.[0-9]+\.[0-9]+[\w.+-]{0,30}", re.ASCII)
_QUEUE = "/v2/manager/queue"
_CLIENT_ID = "comfy-apps"
_POLL_SECONDS = 0.5


async def is_installed(comfyui: ComfyUI) -> bool:
    """Say whether this ComfyUI has Manager."""
    reply = await comfyui._request("GET", "/v2/manager/version")
    return reply.status_code == 200


def can_name(pack: NodePack) -> bool:
    """Say whether the pack's name is safe to give to Manager or to put into a command."""
    return bool(_NAME.fullmatch(pack.name))


def release_of(pack: NodePack) -> str | None:
    """Return the pack's version if that is a release in Comfy's registry. Neither tool installs a commit."""
    if pack.registry_id and _RELEASE.fullmatch(pack.version or ""):
        return pack.version
    return None


def install_command(packs: list[NodePack]) -> str:
    """Return the comfy-cli command that installs these packs."""
    return shlex.join(["comfy", "node", "install", *(_name_for_cli(pack) for pack in packs)])


def _name_for_cli(pack: NodePack) -> str:
    if pack.repository:
        return pack.page
    release = release_of(pack)
    return f"{pack.name}@{release}" if release else pack.name


async def install(comfyui: ComfyUI, pack: NodePack) -> None:
    """Install a pack that is in Comfy's registry.

    A repository will not do: Manager finds one by the last part of its address alone, which two can share.
    """
    version = release_of(pack) or "latest"
    task_id = str(uuid.uuid4())
    params = {"id": pack.name, "version": version, "selected_version": version, "mode": "cache", "channel": "default"}
    await _post(comfyui, "task", {"ui_id": task_id, "client_id": _CLIENT_ID, "kind": "install", "params": params})
    await _post(comfyui, "start", {})
    ended_task = await _wait_for_task(comfyui, task_id)
    result = ended_task.get("result")
    if result != "success":
        raise ComfyUIError(f"ComfyUI-Manager says: {excerpt(result, 300)} (ComfyUI's log has more)")


async def _wait_for_task(comfyui: ComfyUI, task_id: str) -> Json:
    was_idle = False
    while True:
        reply = await comfyui._request_object("GET", f"{_QUEUE}/history", params={"ui_id": task_id})
        ended_task = member(reply, "history")
        if ended_task:
            return ended_task
        status = await comfyui._request_object("GET", f"{_QUEUE}/status", params={"client_id": _CLIENT_ID})
        is_idle = not status.get("pending_count") and not status.get("in_progress_count")
        if is_idle and was_idle:
            raise ComfyUIError("ComfyUI-Manager no longer has the task: its queue was reset, or ComfyUI has restarted")
        if not status.get("is_processing"):  # its worker may have been ending as the task came
            await _post(comfyui, "start", {})
        was_idle = is_idle
        await asyncio.sleep(_POLL_SECONDS)


async def _post(comfyui: ComfyUI, action: str, body: Json) -> None:
    reply = await comfyui._request("POST", f"{_QUEUE}/{action}", json=body)
    if not reply.is_success:
        raise ComfyUIError(f"ComfyUI-Manager refused it with status {reply.status_code}: {excerpt(reply.text, 200)}")
