"""A guest's runs and uploads are limited. The owner's devices are not."""

from collections.abc import Collection

from ...bundle.jsonio import Json
from ...bundle.limits import MIB
from ...bundle.sizes import in_mib
from ...comfyui.files import MAX_UPLOAD_BYTES
from .state import Device, Refused, now

UNFINISHED_RUNS = 3
RUNS_PER_HOUR = 60
UPLOAD_BYTES = 50 * MIB
UPLOADS_PER_DAY = 200
UPLOAD_BYTES_PER_DAY = 500 * MIB


class OverLimit(Refused):
    """A guest must wait before doing more of that."""


def as_json(device: Device) -> Json | None:
    if not device.is_guest:
        return None
    return {"unfinished_runs": UNFINISHED_RUNS, "runs_per_hour": RUNS_PER_HOUR, "upload_bytes": UPLOAD_BYTES}


def largest_upload(device: Device) -> int:
    return UPLOAD_BYTES if device.is_guest else MAX_UPLOAD_BYTES


def check_run(device: Device, unfinished_ids: Collection[str]) -> None:
    if not device.is_guest:
        return
    if sum(run.id in unfinished_ids for run in device.runs) >= UNFINISHED_RUNS:
        raise OverLimit(f"a guest may have {UNFINISHED_RUNS} unfinished runs: wait for one to end")
    an_hour_ago = now() - 3600
    if sum(run.started_at > an_hour_ago for run in device.runs) >= RUNS_PER_HOUR:
        raise OverLimit(f"a guest may start {RUNS_PER_HOUR} runs in an hour: try again later")


def check_upload(device: Device, size: int) -> None:
    if not device.is_guest:
        return
    a_day_ago = now() - 24 * 3600
    sizes = [upload.size for upload in device.uploads.values() if upload.size and upload.uploaded_at > a_day_ago]
    if len(sizes) >= UPLOADS_PER_DAY or sum(sizes) + size > UPLOAD_BYTES_PER_DAY:
        allowance = f"{UPLOADS_PER_DAY} files or {in_mib(UPLOAD_BYTES_PER_DAY)}"
        raise OverLimit(f"a guest may upload {allowance} in a day: try again later")
