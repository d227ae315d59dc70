"""What the pack's routes share: the guard, JSON in and out, and the way back to this ComfyUI."""

import asyncio
import functools
import logging
from collections.abc import Awaitable, Callable

from aiohttp import web

from ... import disk
from ...agent import guard, proof
from ...bundle import fields, jsonio
from ...bundle.errors import AppError, Conflict, NotFound, TooLarge
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_BUNDLE_BYTES
from ...client import RegistryError
from ...client.permission import CodeNeeded, caller_is_user
from ...comfyui.connection import OwnComfyUI
from ...local import AppStore, ComfyUI, ComfyUIError, LocalApp
from ...media.thumbnail import media_type

log = logging.getLogger("comfy_apps")

STORE = web.AppKey("comfy_apps_store", AppStore)
MCP_PROBLEM = web.AppKey("comfy_apps_mcp_problem", str)
_FAILED = "the Apps pack failed: ComfyUI's log has the cause"
# A bundle, and a thumbnail in base64 beside it.
_MAX_BODY_BYTES = MAX_BUNDLE_BYTES * 3 // 2
_STATUS = {NotFound: 404, Conflict: 409, TooLarge: 413, ComfyUIError: 502, RegistryError: 502}

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def guarded(handler: Callable[[web.Request], Awaitable[Json | web.StreamResponse]]) -> Handler:
    @functools.wraps(handler)
    async def handle(request: web.Request) -> web.StreamResponse:
        if refusal := guard.refusal(request.headers):
            return await reply({"error": refusal[1]}, refusal[0])
        try:
            caller_is_user.set(await asyncio.to_thread(proof.is_user, request.headers))
            result = await handler(request)
            return result if isinstance(result, web.StreamResponse) else await reply(result)
        except CodeNeeded as error:
            return await reply({"error": str(error), "needs_code": True}, 403)
        except AppError as error:
            status = next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 400)
            detail = {"detail": error.detail} if isinstance(error, ComfyUIError) else {}
            return await reply({"error": str(error), **detail}, status)
        except Exception as error:
            log.exception("[comfy-apps] %s failed", handler.__name__)
            return await reply({"error": in_words(error)}, 500)

    return handle


def in_words(error: Exception) -> str:
    """Of the failures that no code expected, only the system's own, such as a full disk, mean something to a user."""
    if isinstance(error, OSError) and error.errno:
        return disk.in_words(error)
    return _FAILED


async def reply(value: Json, status: int = 200) -> web.Response:
    body = await asyncio.to_thread(jsonio.dumps, value)
    return web.Response(
        body=body, status=status, content_type="application/json", headers={"cache-control": "no-store"}
    )


async def picture(raw: bytes | None, lasting: bool = False) -> web.Response:
    """A `lasting` one has an address that changes with it."""
    if raw is None:
        raise NotFound("this app has no thumbnail")
    headers = {"cache-control": "private, max-age=3600"} if lasting else None
    return web.Response(body=raw, content_type=await asyncio.to_thread(media_type, raw), headers=headers)


async def body_of(request: web.Request) -> Json:
    raw = bytearray()
    async for chunk in request.content.iter_any():
        raw += chunk
        if len(raw) > _MAX_BODY_BYTES:
            raise TooLarge(f"the request is larger than {_MAX_BODY_BYTES >> 20} MiB")
    return await asyncio.to_thread(jsonio.loads_object, bytes(raw) or b"{}", "the request")


def store_of(request: web.Request) -> AppStore:
    return request.app[STORE]


def id_of(request: web.Request) -> str:
    return fields.app_id(request.match_info["id"])


async def app_of(request: web.Request) -> LocalApp:
    return await asyncio.to_thread(store_of(request).get, id_of(request))


def comfyui_of(request: web.Request) -> ComfyUI:
    """The ComfyUI that we are in, by the socket that a request came to, which is right under any --listen."""
    host, port, *_ = request.get_extra_info("sockname")
    url = f"http{'s' * request.secure}://{f'[{host}]' if ':' in host else host}:{port}"
    return OwnComfyUI(url, request.headers.get("comfy-user"))
