"""Counts the work of a function. Helpers import this module."""

import asyncio
import json
import re
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from registry.client import AppError
from registry.local import pack
from registry.services.publishing import submissions  # noqa: F401  (or each new helper would import it)
from tests.support.fake_comfyui import definitions


class Cost(NamedTuple):
    seconds: float  # of CPU
    memory: int  # at its peak, above what was held before


def mark_memory():
    Path("/proc/self/clear_refs").write_text("5")
    return peak_memory()


def peak_memory():
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def measured(work, raw):
    """The cost, and the result or the refusal."""
    memory, started = mark_memory(), time.process_time()
    try:
        outcome = work(raw)
    except AppError as error:
        outcome = error.with_traceback(None)
    return Cost(time.process_time() - started, peak_memory() - memory), outcome


def pack_files(picture, raw):
    """Packs a request's graphs: as a bundle with its form, as a pair without one, and the workflow alone."""
    body = json.loads(raw)
    graphs = {part: body.get(part) for part in ("prompt", "workflow")}
    app = body["app"] if isinstance(body.get("app"), dict) else {}
    manifest = {"description": app.get("description"), "appMode": app.get("app_mode"), "deps": app.get("deps")}
    with tempfile.TemporaryDirectory() as folder:
        source, thumbnail = Path(folder, "app.json"), Path(folder, "picture")
        thumbnail.write_bytes(picture)
        for document in ({**graphs, "manifest": manifest}, graphs, graphs["workflow"]):
            source.write_text(json.dumps(document))
            with suppress(AppError):
                told = {"app_id": str(uuid.UUID(int=1)), "creator_name": "Ada", "object_info": definitions()}
                asyncio.run(pack(source, *[thumbnail] * bool(picture), **told))
            if picture:
                return
