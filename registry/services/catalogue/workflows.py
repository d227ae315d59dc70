"""Reads the workflow out of an app's latest bundle."""

import json
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from ...bundle import jsonio
from ...bundle.jsonio import Json
from ...protocol.replies import Detail
from ..context import Registry

_T = TypeVar("_T")


async def read(registry: Registry, app: Detail, reader: Callable[[Json], _T]) -> _T:
    """What `reader` makes of the workflow. It may run in another process, so it must be a module's function."""
    assert app.sha256  # only the Worker sends none
    async with registry.reading:
        raw = await registry.blobs.get(app.sha256)
        return await registry.offload(partial(_read, reader), raw)


def as_file(workflow: Json) -> bytes:
    return jsonio.dumps(workflow)


def _read(reader: Callable[[Json], _T], raw: bytes) -> _T:
    return reader(json.loads(raw)["workflow"])
