"""Node packs are code, so ComfyUI-Manager installs them, under its own rules.

Versions 3 and 4 tell what is installed. Only 4 is asked to install, since 3 reports the outcome to its own page alone.
"""

import asyncio
import re
import uuid
from dataclasses import dataclass
from typing import Any

import httpx

from ..bundle.dependencies.requirements import NodePack, file_name
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json, member, objects
from .connection import ComfyUI, ComfyUIError

_NAME = re.compile(r"[A-Za-z0-9][\w.-]*(/[A-Za-z0-9][\w.-]*)?", re.ASCII)
_RELEASE = re.compile(r"[0-9]+\.[0-9]+\.[0-9]+[\w.+-]{0,30}", re.ASCII)
_EXCEPTION_LINE = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)
_VERSION_4 = "/v2"
_VERSION_3 = ""
_QUEUE = "/v2/manager/queue"
_CLIENT_ID = "comfy-apps"
_POLL_SECONDS = 0.5
_REFUSED = (
    "ComfyUI-Manager refused it, as it does when its security level forbids installing: see ComfyUI's log. To allow "
    "it, set security_level = normal in user/__manager/config.ini, and network_mode = personal_cloud if ComfyUI "
    "listens beyond its machine; then restart ComfyUI and set up again"
)
_FAILED_WITHOUT_CAUSE = (
    "ComfyUI-Manager failed, and only ComfyUI's log says why. Installing takes security_level = normal in "
    "user/__manager/config.ini; if that is set, try it in Manager's own window"
)
_TASK_IS_LOST = "ComfyUI-Manager has lost the task, to a reset of its queue or a restart: set up again"


@dataclass(frozen=True)
class InstalledPack:
    """An InstalledPack is a folder in custom_nodes, as Manager sees it."""

    folder: str
    version: str  # a release, or a commit
    registry_id: str
    repository: str
    is_enabled: bool

    def is_named(self, name: str) -> bool:
        return name.lower() in (self.registry_id.lower(), self.repository.lower())


@dataclass(frozen=True)
class Manager:
    """A Manager is the ComfyUI-Manager of one ComfyUI, with the packs that it listed when it was found."""

    comfyui: ComfyUI
    prefix: str
    packs: list[InstalledPack]
    packs_at_start: list[InstalledPack]

    @property
    def can_install(self) -> bool:
        return self.prefix == _VERSION_4

    def installed(self, pack: NodePack) -> InstalledPack | None:
        """Return the installed copy of a pack, an enabled one if there are several."""
        copies = [copy for copy in self.packs if copy.is_named(pack.name)]
        if not copies:  # a clone does not know its id in Comfy's registry
            copies = [copy for copy in self.packs if copy.folder.lower() == file_name(pack.name).lower()]
        return max(copies, key=lambda copy: copy.is_enabled, default=None)

    def awaits_restart(self, pack: InstalledPack) -> bool:
        return pack not in self.packs_at_start

    async def import_error(self, pack: InstalledPack) -> str | None:
        """Return the error with which a pack failed to import when ComfyUI started, if it did."""
        body = {"cnr_id": pack.registry_id}
        if not pack.registry_id:
            body = {"url": f"https://github.com/{pack.repository}"}
        reply = await self.comfyui._request("POST", f"{self.prefix}/customnode/import_fail_info", json=body)
        logged = str(_json_of(reply).get("msg") or "").strip()
        if not logged:
            return None
        lines = _EXCEPTION_LINE.findall(logged) or logged.splitlines()
        return excerpt(lines[-1], 300)


async def find(comfyui: ComfyUI) -> Manager | None:
    """Return this ComfyUI's Manager, or None if none is running."""
    for prefix in (_VERSION_4, _VERSION_3):
        path = f"{prefix}/customnode/installed"
        now = await comfyui._request("GET", path)
        if now.status_code == 200:
            at_start = await comfyui._request("GET", path, params={"mode": "imported"})
            return Manager(comfyui, prefix, _read_packs(now), _read_packs(at_start))
    return None


def _read_packs(reply: httpx.Response) -> list[InstalledPack]:
    listed = _json_of(reply)
    packs = []
    for folder in listed:
        entry = member(listed, folder)
        pack = InstalledPack(
            folder=folder,
            version=str(entry.get("ver") or "unknown"),
            registry_id=str(entry.get("cnr_id") or ""),
            repository=str(entry.get("aux_id") or ""),
            is_enabled=entry.get("enabled") is not False,
        )
        packs.append(pack)
    return packs


def _json_of(reply: httpx.Response) -> Json:
    """Return a reply's object. Manager says that it has nothing with a 400, which gives an empty one."""
    if not reply.is_success:
        return {}
    try:
        body = reply.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def can_name(pack: NodePack) -> bool:
    """Say whether the pack's name is safe to give to Manager or to put into a command."""
    return bool(_NAME.fullmatch(pack.name))


def release_of(pack: NodePack) -> str | None:
    """Return the pack's version if that is a release in Comfy's registry. Manager installs no commit."""
    if pack.registry_id and _RELEASE.fullmatch(pack.version or ""):
        return pack.version
    return None


async def install(comfyui: ComfyUI, pack: NodePack, may_replace: bool) -> None:
    """Install a pack that is in Comfy's registry. Call this for one pack at a time.

    A repository will not do: Manager finds one by the last part of its address alone, which two can share.
    """
    manager = await find(comfyui)
    if manager is None or not manager.can_install:
        raise ComfyUIError("ComfyUI-Manager 4 is not running: start ComfyUI with --enable-manager, and set up again")
    if manager.installed(pack) and not may_replace:  # Manager would change its version without a word
        raise ComfyUIError("it was installed after the plan was made, and is left as it is: set up again")

    version = release_of(pack) or "latest"
    task_id = str(uuid.uuid4())
    params = {"id": pack.name, "version": version, "selected_version": version, "mode": "cache", "channel": "default"}
    task = {"ui_id": task_id, "client_id": _CLIENT_ID, "kind": "install", "params": params}
    reply = await comfyui._request("POST", f"{_QUEUE}/task", json=task)
    has_legacy_interface = reply.status_code in (404, 405)
    if has_legacy_interface:
        result = await _run_as_batch(comfyui, task_id, params)
    else:
        _require_success(reply)
        result = await _run_task(comfyui, task_id)

    if result == "failed" or "security" in str(result):
        raise ComfyUIError(_REFUSED)
    if result != "success":
        raise ComfyUIError(
            f"ComfyUI-Manager says: {excerpt(result, 300)}. ComfyUI's log has more; "
            f"try it in Manager's own window, or see {pack.page}"
        )


async def _run_task(comfyui: ComfyUI, task_id: str) -> Any:
    """Return the result of a task that is queued."""
    was_idle = False
    while True:
        reply = await comfyui._request("GET", f"{_QUEUE}/history", params={"ui_id": task_id})
        if reply.status_code == 400:  # 4.1 cannot write out a task that has ended
            return await _result_in_records(comfyui, task_id)
        ended_task = member(_json_of(reply), "history")
        if ended_task:
            return ended_task.get("result")
        status = await comfyui._request_object("GET", f"{_QUEUE}/status", params={"client_id": _CLIENT_ID})
        is_idle = not status.get("pending_count") and not status.get("in_progress_count")
        if is_idle and was_idle:
            raise ComfyUIError(_TASK_IS_LOST)
        if not status.get("is_processing"):  # asked each time, since its worker may have been ending as the task came
            await _start_queue(comfyui)
        was_idle = is_idle
        await asyncio.sleep(_POLL_SECONDS)


async def _result_in_records(comfyui: ComfyUI, task_id: str) -> str:
    """Return an ended task's result from the record that Manager writes when its queue runs empty."""
    while (await comfyui._request_object("GET", f"{_QUEUE}/status")).get("is_processing"):
        await asyncio.sleep(_POLL_SECONDS)
    records = await comfyui._request_object("GET", f"{_QUEUE}/history_list")
    for record_id in records.get("ids", []):  # the newest first
        record = await comfyui._request_object("GET", f"{_QUEUE}/history", params={"id": record_id})
        for operation in objects(record.get("operations")):
            if operation.get("operation_id") != task_id:
                continue
            if operation.get("result") == "success":
                return "success"
            raise ComfyUIError(_FAILED_WITHOUT_CAUSE)
    raise ComfyUIError(_TASK_IS_LOST)


async def _run_as_batch(comfyui: ComfyUI, task_id: str, params: Json) -> Any:
    """Queue a task as the legacy interface does, and return its result."""
    batch = {"batch_id": task_id, "install": [{**params, "ui_id": task_id}]}
    reply = await comfyui._request("POST", f"{_QUEUE}/batch", json=batch)
    _require_success(reply)
    if _json_of(reply).get("failed"):
        return "failed"
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        status = await comfyui._request_object("GET", f"{_QUEUE}/status")
        if not status.get("total_count"):
            break
        if not status.get("is_processing"):
            await _start_queue(comfyui)
    history = await comfyui._request("GET", f"{_QUEUE}/history", params={"id": task_id})
    results = member(_json_of(history), "nodepack_result")
    if task_id not in results:
        raise ComfyUIError(_TASK_IS_LOST)
    return results[task_id]


async def _start_queue(comfyui: ComfyUI) -> None:
    reply = await comfyui._request("POST", f"{_QUEUE}/start", json={})
    if reply.status_code == 405:  # 4.1 takes a GET
        reply = await comfyui._request("GET", f"{_QUEUE}/start")
    _require_success(reply)


def _require_success(reply: httpx.Response) -> None:
    if reply.status_code == 403:
        raise ComfyUIError(_REFUSED)
    if not reply.is_success:
        raise ComfyUIError(
            f"ComfyUI-Manager answered with status {reply.status_code}: {excerpt(reply.text, 200)}; "
            "install the pack in Manager's own window"
        )
