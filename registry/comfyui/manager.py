"""ComfyUI-Manager's API, as of its version 4. Node packs are code, so Manager installs them, under its own rules."""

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
_QUEUE, _CLIENT = "/v2/manager/queue", "comfy-apps"
_LOOK_SECONDS = 0.5


async def is_there(comfyui: ComfyUI) -> bool:
    return (await comfyui._request("GET", "/v2/manager/version")).status_code == 200


def can_name(pack: NodePack) -> bool:
    return bool(_NAME.fullmatch(pack.name))


def release_of(pack: NodePack) -> str | None:
    """Neither Manager nor comfy-cli installs a commit."""
    return pack.version if pack.registry_id and _RELEASE.fullmatch(pack.version or "") else None


def command(packs: list[NodePack]) -> str:
    """For comfy-cli."""
    names = [pack.page if pack.repository else "@".join(filter(None, (pack.name, release_of(pack)))) for pack in packs]
    return shlex.join(["comfy", "node", "install", *names])


async def install(comfyui: ComfyUI, pack: NodePack) -> None:
    """Of a pack in Comfy's registry. Manager finds a repository by its last part alone, which two can share."""
    selected, task_id = release_of(pack) or "latest", str(uuid.uuid4())
    params = {"id": pack.name, "version": selected, "selected_version": selected, "mode": "cache", "channel": "default"}
    await _post(comfyui, "task", {"ui_id": task_id, "client_id": _CLIENT, "kind": "install", "params": params})
    await _post(comfyui, "start", {})
    was_idle = False
    while not (
        ended := member(await comfyui._object("GET", f"{_QUEUE}/history", params={"ui_id": task_id}), "history")
    ):
        status = await comfyui._object("GET", f"{_QUEUE}/status", params={"client_id": _CLIENT})
        is_idle = not status.get("pending_count") and not status.get("in_progress_count")
        if is_idle and was_idle:
            raise ComfyUIError("ComfyUI-Manager no longer has the task: its queue was reset, or ComfyUI has restarted")
        if not status.get("is_processing"):  # its worker may have been ending as the task came
            await _post(comfyui, "start", {})
        was_idle = is_idle
        await asyncio.sleep(_LOOK_SECONDS)
    if ended.get("result") != "success":
        raise ComfyUIError(f"ComfyUI-Manager says: {excerpt(ended.get('result'), 300)} (ComfyUI's log has more)")


async def _post(comfyui: ComfyUI, action: str, body: Json) -> None:
    if not (reply := await comfyui._request("POST", f"{_QUEUE}/{action}", json=body)).is_success:
        raise ComfyUIError(f"ComfyUI-Manager refused it with status {reply.status_code}: {excerpt(reply.text, 200)}")
