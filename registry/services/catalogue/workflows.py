"""Reads the workflow out of an app's latest bundle."""

import json
from collections.abc import Callable
from typing import TypeVar

from ...bundle import jsonio
from ...bundle.jsonio import Json
from .. import offload
from ..context import Registry
from .replies import Detail

_T = TypeVar("_T")


async def read(registry: Registry, app: Detail, reader: Callable[[Json], _T]) -> _T:
    """What `reader` makes of the workflow. It may run in another process, so it must be a module's function."""
    async with registry.reading:
        raw = await registry.blobs.get(app["sha256"])
        return await offload.run(len(raw) > offload.LIGHT_BYTES, _read, raw, reader)


def as_file(workflow: Json) -> bytes:
    return jsonio.dumps(workflow)


def _read(raw: bytes, reader: Callable[[Json], _T]) -> _T:
    return reader(json.loads(raw)["workflow"])
