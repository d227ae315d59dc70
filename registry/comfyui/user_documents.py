"""This module reads what all of a ComfyUI's users have saved or queued. What it cannot read is an error."""

from collections.abc import AsyncIterator
from urllib.parse import quote

from ..bundle.dependencies.requirements import with_slashes
from ..bundle.jsonio import Json, member
from .connection import ComfyUI, ComfyUIError


async def saved_graphs(comfyui: ComfyUI) -> AsyncIterator[tuple[str, bytes]]:
    """Yield the path and content of each saved workflow and subgraph blueprint."""
    users = member(await comfyui._request_object("GET", "/users"), "users")  # listed only under --multi-user
    for user in list(users) or ["default"]:
        headers = {b"comfy-user": user.encode()}
        for folder in ("workflows", "subgraphs"):
            params = {"dir": folder, "recurse": "true"}
            names = await comfyui._request_json("GET", "/userdata", if_missing=[], params=params, headers=headers)
            for name in names:
                path = f"{folder}/{with_slashes(str(name))}"
                if not path.lower().endswith(".json"):
                    continue
                quoted = quote(path, safe="", errors="replace")
                reply = await comfyui._request("GET", f"/userdata/{quoted}", headers=headers)
                if not reply.is_success:
                    raise ComfyUIError(f"the saved workflow {path} cannot be read")
                yield path, reply.content


async def queued_jobs(comfyui: ComfyUI) -> Json:
    """Return the running and the waiting jobs, with their prompts."""
    return await comfyui._request_object("GET", "/queue")
