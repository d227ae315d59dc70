"""This module reads and uploads the files that a ComfyUI holds: inputs, outputs, models and saved workflows."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO
from urllib.parse import quote

import httpx

from ..bundle import jsonio
from ..bundle.dependencies.requirements import with_slashes
from ..bundle.errors import NotFound
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json
from ..bundle.limits import MIB
from ..bundle.sizes import in_mib
from ..disk import safe_name
from .connection import ComfyUI, ComfyUIError
from .folders import NOT_MODELS
from .outputs import Output, is_mesh, location

MAX_UPLOAD_BYTES = 100 * MIB  # ComfyUI's own default


@dataclass(frozen=True)
class UploadedInput:
    """An UploadedInput says where ComfyUI put a file. It renames one whose name is taken."""

    name: str
    subfolder: str
    type: str

    @property
    def value(self) -> str:
        """What a loader's input takes to name this file."""
        return "/".join(part for part in (self.subfolder, self.name) if part)


async def upload(comfyui: ComfyUI, name: str, content: bytes | IO[bytes], overwrite: bool = False) -> UploadedInput:
    """Put a file of any kind into ComfyUI's input folder."""
    subfolder = "3d" if is_mesh(name) else ""  # where 3D loaders look
    form = {"overwrite": str(overwrite).lower(), "subfolder": subfolder}
    reply = await comfyui._request_object("POST", "/upload/image", files={"image": (name, content)}, data=form)
    return UploadedInput(reply["name"], reply.get("subfolder") or "", reply.get("type") or "input")


@asynccontextmanager
async def view(comfyui: ComfyUI, file: dict[str, str], method: str = "GET") -> AsyncIterator[httpx.Response]:
    """Yield the unread reply with the file at this `location`."""
    try:
        async with comfyui._http.stream(method, f"{comfyui.url}/view", params=file) as reply:
            comfyui._require_admitted(reply)
            if not reply.is_success:
                raise ComfyUIError(f'ComfyUI no longer has the file "{excerpt(file["filename"])}"', reply.status_code)
            yield reply
    except httpx.HTTPError as error:
        raise comfyui._unreachable(error) from None


def as_input(value: str) -> Output:
    """Return the file that a loader's value names, such as `clipspace/mask.png [input]`."""
    path = with_slashes(value)
    folder = "input"
    for candidate in ("input", "output", "temp"):
        if path.endswith(f" [{candidate}]"):
            folder = candidate
            path = path.removesuffix(f" [{candidate}]")
            break
    subfolder, _, name = path.rpartition("/")
    return Output("", "file", filename=name, subfolder=subfolder, type=folder)


async def is_gone(comfyui: ComfyUI, output: Output) -> bool:
    """Say whether ComfyUI answers that it does not have the file. Any other failure does not count."""
    try:
        async with view(comfyui, location(output), "HEAD"):
            return False
    except ComfyUIError as error:
        return bool(error.detail == 404)


async def copy_to_inputs(comfyui: ComfyUI, output: Output) -> UploadedInput:
    content = await read(comfyui, output)
    return await upload(comfyui, safe_name(output.filename), content)


async def read(comfyui: ComfyUI, output: Output) -> bytes:
    """Return a file's content, if it is small enough to be uploaded again."""
    data = bytearray()
    async with view(comfyui, location(output)) as reply:
        async for chunk in reply.aiter_bytes():
            data += chunk
            if len(data) > MAX_UPLOAD_BYTES:
                raise ComfyUIError(f'"{excerpt(output.filename)}" is larger than {in_mib(MAX_UPLOAD_BYTES)}')
    return bytes(data)


async def model_folders(comfyui: ComfyUI) -> list[str]:
    names = await comfyui._request_json("GET", "/models")
    return [name for name in names if name not in NOT_MODELS]


async def models_in(comfyui: ComfyUI, folder: str) -> list[str]:
    """Return the names of the models in a folder, or raise `NotFound` with the folders that there are."""
    folders = await model_folders(comfyui)
    if folder not in folders:
        raise NotFound(f'there is no model folder "{excerpt(folder)}": there are {", ".join(folders)}')
    return list(await comfyui._request_json("GET", f"/models/{quote(folder, safe='')}"))


async def saved_workflows(comfyui: ComfyUI) -> list[str]:
    """Return the paths of the workflows that the user has saved in ComfyUI."""
    params = {"dir": "workflows", "recurse": "true"}
    entries = await comfyui._request_json("GET", "/userdata", if_missing=[], params=params)
    paths = [with_slashes(str(entry)) for entry in entries]
    return sorted(path for path in paths if path.endswith(".json") and not PurePosixPath(path).name.startswith("."))


async def saved_workflow(comfyui: ComfyUI, path: str) -> Json:
    quoted = quote(f"workflows/{path}", safe="", errors="replace")
    reply = await comfyui._request("GET", f"/userdata/{quoted}")
    if not reply.is_success:
        raise NotFound("the saved workflow is gone: it was deleted or renamed")
    return await asyncio.to_thread(jsonio.loads_object, reply.content, "the saved workflow")
