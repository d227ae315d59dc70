"""All that a paired device does goes through a `Visit`, which knows only that device's apps, runs and uploads."""

import asyncio
import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from ...bundle.errors import AppError, Conflict, InvalidApp, NotFound
from ...bundle.jsonio import Json, member
from ...comfyui import files
from ...comfyui.account import ComfyAccount
from ...comfyui.connection import ComfyUI, Unreachable
from ...comfyui.outputs import is_mesh
from ...media import recordings
from ...media.containers import picture_format
from ..history import database
from ..history.records import RunRecord
from ..runs import past_runs, run_status, runner, uploads
from ..runs.prepare import RerunValues, fetch_definitions, spends_credits
from ..store.folder import LocalApp, read_checked
from . import limits
from .offer import Offer, offer_for
from .state import Device, DeviceRun, Refused, Sharing, State, Upload, now

_KEPT_RUNS = 1000  # of each device. Earlier ones stay in the owner's history.
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif")


@dataclass(frozen=True)
class RunRequest:
    values: Mapping[str, Any]
    masks: Mapping[str, Any]
    request_id: str = ""  # a request with an earlier one's id gets that one's run
    repeats: RunRecord | None = None


@dataclass(frozen=True)
class Visit:
    """A Visit is one request of a device. `state` is as it was when the request came."""

    sharing: Sharing
    state: State
    device: Device
    comfyui: ComfyUI

    @property
    def may_spend(self) -> bool:
        return not self.device.is_guest or self.state.paid_runs > 0

    async def apps(self) -> list[LocalApp]:
        shared_ids = self.state.apps_of(self.device)
        return [app for app in await asyncio.to_thread(self.sharing.store.apps) if app.id in shared_ids]

    async def app(self, app_id: str) -> LocalApp:
        if app_id in self.state.apps_of(self.device):
            with suppress(AppError):  # its sentence has the host's folder in it
                app = await asyncio.to_thread(self.sharing.store.get, app_id)
                if app.id == app_id:  # and not another that has this id for a name
                    return app
        raise NotFound("that app is not shared")

    async def offer(self, app: LocalApp) -> Offer:
        try:
            content = await asyncio.to_thread(read_checked, app)
        except AppError:
            raise InvalidApp("that app is damaged: its owner can see why") from None
        object_info = await fetch_definitions(self.comfyui, content.prompt)
        return await asyncio.to_thread(offer_for, self.device, content, object_info)

    def runs(self, app_id: str | None = None) -> list[DeviceRun]:
        """Return the device's runs of the apps that are shared now, with the latest first."""
        shared_ids = self.state.apps_of(self.device)
        shown = [run for run in reversed(self.device.runs) if not run.is_hidden and run.app_id in shared_ids]
        return [run for run in shown if app_id in (None, run.app_id)]

    async def run(self, run_id: str) -> RunRecord:
        if all(run.id != run_id for run in self.runs()):
            raise NotFound("this device has no such run")
        return await past_runs.get(self.sharing.store, self.comfyui, run_id)

    async def hide(self, record: RunRecord) -> None:
        """Take a run off the device's list. It stays in the owner's history."""
        if record.is_unfinished:
            raise Conflict("that run has not ended: cancel it first")

        def mark(device: Device) -> None:
            for run in device.runs:
                if run.id == record.prompt_id:
                    run.is_hidden = True

        await asyncio.to_thread(self._change_device, mark)

    async def start(self, app: LocalApp, request: RunRequest, account: ComfyAccount) -> RunRecord:
        """Queue a run that the owner's `account` pays for. A device's calls must not overlap."""
        state = await asyncio.to_thread(self.sharing.read)
        device = state.device(self.device.id)
        for run in device.runs:
            if request.request_id and (run.request_id, run.app_id) == (request.request_id, app.id):
                return await past_runs.get(self.sharing.store, self.comfyui, run.id)

        offer = await self.offer(app)
        values, rerun = _values_of(request, app, offer)
        await run_status.catch_up(self.sharing.store.root, self.comfyui)
        unfinished = await asyncio.to_thread(database.unfinished, self.sharing.store.root)
        limits.check_run(device, {record.prompt_id for record in unfinished})

        is_paid = spends_credits(offer.content, offer.object_info)
        uses_allowance = is_paid and device.is_guest
        if uses_allowance:
            await asyncio.to_thread(self._add_paid_runs, -1)
        payer = replace(account, is_this_machines=False) if is_paid else ComfyAccount()
        try:
            record = await runner.start(
                self.sharing.store,
                app,
                values,
                self.comfyui,
                payer,
                rerun=rerun,
                masks=request.masks,
                uncached=_output_nodes(offer),
            )
        except AppError as error:
            may_be_queued = isinstance(error, Unreachable)
            if uses_allowance and not may_be_queued:
                await asyncio.to_thread(self._add_paid_runs, 1)
            raise

        def add(device: Device) -> None:
            run = DeviceRun(id=record.prompt_id, app_id=app.id, started_at=now(), request_id=request.request_id)
            device.runs = [*device.runs, run][-_KEPT_RUNS:]
            for key, target in offer.targets.items():
                if target.upload and key in record.values:  # such as a picture that was joined with its mask
                    device.uploads.setdefault(record.values[key], Upload(size=0, uploaded_at=now()))

        await asyncio.to_thread(self._change_device, add)
        return record

    async def upload(self, filename: str, content: bytes) -> str:
        """Put a file among ComfyUI's inputs, under a name that no other device's has. Calls must not overlap."""
        suffix = await asyncio.to_thread(_suffix_of, filename, content)
        digest = hashlib.sha256(self.device.digest.encode() + content).hexdigest()
        state = await asyncio.to_thread(self.sharing.read)
        limits.check_upload(state.device(self.device.id), len(content))
        value = await uploads.upload(self.comfyui, f"shared-{digest[:24]}{suffix}", content)

        def add(device: Device) -> None:
            device.uploads[value] = Upload(size=len(content), uploaded_at=now())

        await asyncio.to_thread(self._change_device, add)
        return value

    async def read_upload(self, value: str) -> bytes:
        if value not in self.device.uploads:
            raise NotFound("this device has uploaded no such file")
        return await files.read(self.comfyui, files.as_input(value))

    def _change_device(self, change: Callable[[Device], None]) -> None:
        with self.sharing.change() as state:
            change(state.device(self.device.id))

    def _add_paid_runs(self, count: int) -> None:
        with self.sharing.change() as state:
            state.paid_runs += count
            if state.paid_runs < 0:
                raise Refused("this app spends credits, and its owner has not allowed guests any more such runs")


def _output_nodes(offer: Offer) -> set[str]:
    """Return the nodes that must run each time. ComfyUI's cache may name a file that is another's by now."""
    node_ids = {output.node for output in offer.content.form.outputs}
    for node_id, node in offer.content.prompt.items():
        if member(offer.object_info, node["class_type"]).get("output_node"):
            node_ids.add(node_id)
    return node_ids


def _values_of(request: RunRequest, app: LocalApp, offer: Offer) -> tuple[Json, RerunValues | None]:
    """Return a request's checked values, and those of the run that it repeats. The form may have changed since."""
    withheld = offer.withheld_values()
    if request.repeats is None:
        return withheld | offer.checked_values(request.values, request.masks), None
    changes = {offer.key_of(name): value for name, value in request.values.items()}
    rerun = past_runs.values_for_rerun(request.repeats, app, offer.content, changes)
    given = {key: value for key, value in rerun.values.items() if key not in rerun.not_given and key not in withheld}
    checked = offer.checked_values(given | changes, request.masks)
    return withheld | {key: value for key, value in checked.items() if key in changes}, rerun


def _suffix_of(filename: str, content: bytes) -> str:
    """Return the ending to store an upload under. Only media are taken, since some nodes load code from a file."""
    suffix = PurePosixPath(filename).suffix.lower()
    container = recordings.container_of(content)
    if suffix in _PICTURE_SUFFIXES or picture_format(content):
        uploads.check(content, "image", "the upload")
        return uploads.picture_suffix(content)
    if container:
        suffixes = recordings.SUFFIXES[container]
        return suffix if suffix in suffixes else suffixes[0]
    if is_mesh(suffix) and content.startswith(b"glTF"):
        return ".glb"
    raise InvalidApp("an upload must be a picture, a video, a sound or a GLB model")
