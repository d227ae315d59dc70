"""The files that a ComfyUI holds: inputs, outputs, models and saved workflows."""

import asyncio
import re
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
from ..disk import safe_name
from .connection import ComfyUI, ComfyUIError
from .folders import NOT_MODELS
from .outputs import Output, is_mesh, location

MAX_UPLOAD_BYTES = 100 * MIB  # ComfyUI's own default


@dataclass(frozen=True)
class Upload:
    """Where ComfyUI put a file. It renames one whose name is taken."""

    name: str
    subfolder: str
    type: str

    @property
    def value(self) -> str:
        """What an input takes."""
        return "/".join(filter(None, (self.subfolder, self.name)))


async def upload(comfyui: ComfyUI, name: str, content: bytes | IO[bytes], overwrite: bool = False) -> Upload:
    form = {"overwrite": str(overwrite).lower(), "subfolder": "3d" * is_mesh(name)}  # where 3D loaders look
    reply = await comfyui._object("POST", "/upload/image", files={"image": (name, content)}, data=form)
    return Upload(reply["name"], reply.get("subfolder") or "", reply.get("type") or "input")


@asynccontextmanager
async def view(comfyui: ComfyUI, file: dict[str, str], method: str = "GET") -> AsyncIterator[httpx.Response]:
    try:
        async with comfyui._http.stream(method, f"{comfyui.url}/view", params=file) as reply:
            if not reply.is_success:
                raise ComfyUIError(f'ComfyUI no longer has the file "{excerpt(file["filename"])}"', reply.status_code)
            yield reply
    except httpx.HTTPError as error:
        raise comfyui._unreachable(error) from None


def as_input(value: str) -> Output:
    """The file that a loader's value names, such as `clipspace/mask.png [input]`."""
    path, place = re.fullmatch(r"(.*?)(?: \[(input|output|temp)\])?", with_slashes(value), re.DOTALL).groups()  # type: ignore[union-attr]
    subfolder, _, name = path.rpartition("/")
    return Output("", "file", None, name, subfolder, place or "input")


async def is_gone(comfyui: ComfyUI, output: Output) -> bool:
    try:
        async with view(comfyui, location(output), "HEAD"):
            return False
    except ComfyUIError as error:
        return bool(error.detail == 404)


async def copy_to_inputs(comfyui: ComfyUI, output: Output) -> Upload:
    return await upload(comfyui, safe_name(output.filename), await read(comfyui, output))


async def read(comfyui: ComfyUI, output: Output) -> bytes:
    data = bytearray()
    async with view(comfyui, location(output)) as reply:
        async for chunk in reply.aiter_bytes():
            data += chunk
            if len(data) > MAX_UPLOAD_BYTES:
                raise ComfyUIError(f'"{excerpt(output.filename)}" is larger than {MAX_UPLOAD_BYTES // MIB} MiB')
    return bytes(data)


async def model_folders(comfyui: ComfyUI) -> list[str]:
    return [name for name in await comfyui._json("GET", "/models") if name not in NOT_MODELS]


async def models_in(comfyui: ComfyUI, folder: str) -> list[str]:
    if folder not in (folders := await model_folders(comfyui)):
        raise NotFound(f'there is no model folder "{excerpt(folder)}": there are {", ".join(folders)}')
    return list(await comfyui._json("GET", f"/models/{quote(folder, safe='')}"))


async def saved_workflows(comfyui: ComfyUI) -> list[str]:
    listed = await comfyui._json("GET", "/userdata", absent=[], params={"dir": "workflows", "recurse": "true"})
    paths = (with_slashes(str(path)) for path in listed)
    return sorted(path for path in paths if path.endswith(".json") and not PurePosixPath(path).name.startswith("."))


async def saved_workflow(comfyui: ComfyUI, path: str) -> Json:
    reply = await comfyui._request("GET", f"/userdata/{quote(f'workflows/{path}', safe='', errors='replace')}")
    if not reply.is_success:
        raise NotFound("the saved workflow is gone: it was deleted or renamed")
    return await asyncio.to_thread(jsonio.loads_object, reply.content, "the saved workflow")
