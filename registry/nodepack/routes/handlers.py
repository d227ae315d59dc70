"""What the pack's routes share: the guard, JSON in and out, and the way back to this ComfyUI."""

import asyncio
import functools
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from aiohttp import web
from pydantic import BaseModel, ValidationError

from ... import disk
from ...agent import guard, proof
from ...bundle import fields, jsonio
from ...bundle.errors import AppError, Conflict, InvalidApp, NotFound, TooLarge
from ...bundle.graphs.node_names import name_in_prompt
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_BUNDLE_BYTES
from ...bundle.reach.findings import Reach
from ...bundle.sizes import in_mib
from ...client import RegistryError
from ...client.permission import CodeNeeded, caller_is_user
from ...comfyui.connection import OwnComfyUI
from ...local import AppStore, ComfyUI, ComfyUIError, LocalApp
from ...local.store.advisories import HarmfulApp
from ...local.store.consent import ConsentNeeded
from ...media.thumbnail import media_type

log = logging.getLogger("comfy_apps")

PREFIX = "/comfy_apps"  # the tab's own, since the panel's routes refuse subgraphs
APP = PREFIX + "/apps/{id}"
STORE = web.AppKey("comfy_apps_store", AppStore)
MCP_PROBLEM = web.AppKey("comfy_apps_mcp_problem", str)
# The share server sets these: its way to ComfyUI, further names that it goes by, and the size of a request's JSON.
CONNECT: web.AppKey[Callable[[], ComfyUI]] = web.AppKey("comfy_apps_connect")
OWN_NAMES: web.AppKey[list[str]] = web.AppKey("comfy_apps_own_names")
MAX_BODY = web.AppKey("comfy_apps_max_body", int)
_FAILED = "the Apps pack failed: ComfyUI's log has the cause"
# A bundle, and a thumbnail in base64 beside it.
_MAX_BODY_BYTES = MAX_BUNDLE_BYTES * 3 // 2
_STATUS = {NotFound: 404, Conflict: 409, TooLarge: 413, ComfyUIError: 502, RegistryError: 502}
# What a value must be, by the type of pydantic's error.
_EXPECTED = {
    "missing": "given",
    "string_type": "text",
    "list_type": "a list",
    "dict_type": "an object",
    "model_type": "an object",
}

_Body = TypeVar("_Body", bound=BaseModel)
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def guarded(handler: Callable[[web.Request], Awaitable[Json | web.StreamResponse]]) -> Handler:
    """Wrap a route, so that other origins are refused and its result or error goes out as JSON."""

    @functools.wraps(handler)
    async def handle(request: web.Request) -> web.StreamResponse:
        refusal = guard.refusal(request.headers, request.app.get(OWN_NAMES, []))
        if refusal:
            status, message = refusal
            return await reply({"error": message}, status)
        try:
            caller_is_user.set(await asyncio.to_thread(proof.is_user, request.headers))
            result = await handler(request)
            if isinstance(result, web.StreamResponse):
                return result
            return await reply(result)
        except CodeNeeded as error:
            return await reply({"error": str(error), "needs_code": True}, 403)
        except ConsentNeeded as error:
            reach = await asyncio.to_thread(describe_reach, error.reach)
            return await reply({"error": str(error), "reach": reach}, 409)
        except HarmfulApp as error:
            return await reply({"error": str(error), "harmful": True}, 409)
        except ComfyUIError as error:
            return await reply({"error": str(error), "detail": error.detail}, _status_of(error))
        except AppError as error:
            return await reply({"error": str(error)}, _status_of(error))
        except Exception as error:
            log.exception("[comfy-apps] %s failed", handler.__name__)
            return await reply({"error": describe_failure(error)}, 500)

    return handle


def _status_of(error: AppError) -> int:
    for error_class, status in _STATUS.items():
        if isinstance(error, error_class):
            return status
    return 400


def describe_failure(error: Exception) -> str:
    """Return a sentence for an unexpected error. Only the system's, such as a full disk, mean something to a user."""
    if isinstance(error, OSError) and error.errno:
        return disk.describe_error(error)
    return _FAILED


def describe_reach(reach: list[Reach]) -> list[Json]:
    """Return findings as the `Reach` of web/types.d.ts. A node's title is left out, since its creator chose it."""
    return [
        {
            **finding.as_json(),
            "class_type": finding.class_type,
            "canvas_id": name_in_prompt(finding.node, {}).id,
            "identity": finding.identity,
        }
        for finding in reach
    ]


async def reply(value: Json, status: int = 200) -> web.Response:
    body = await asyncio.to_thread(jsonio.dumps, value)
    return web.Response(
        body=body, status=status, content_type="application/json", headers={"cache-control": "no-store"}
    )


async def picture(raw: bytes | None, lasting: bool = False) -> web.Response:
    """Return a picture as a response. A `lasting` one may be cached, since its address changes with it."""
    if raw is None:
        raise NotFound("this app has no thumbnail")
    headers = {"cache-control": "private, max-age=3600"} if lasting else None
    content_type = await asyncio.to_thread(media_type, raw)
    return web.Response(body=raw, content_type=content_type, headers=headers)


async def parse_body(request: web.Request, model: type[_Body]) -> _Body:
    """Return the request's JSON as one of the models of `bodies`, or refuse it in one sentence."""
    sent = await _read_json(request)
    try:
        return await asyncio.to_thread(model.model_validate, sent)
    except ValidationError as error:
        problem = error.errors()[0]
        place = fields.excerpt(" ".join(str(part) for part in problem["loc"][:3]))
        expected = _EXPECTED.get(problem["type"])
        if expected:
            raise InvalidApp(f"{place} must be {expected}") from None
        raise InvalidApp(f"{place}: {problem['msg']}") from None


async def _read_json(request: web.Request) -> Json:
    limit = request.app.get(MAX_BODY, _MAX_BODY_BYTES)
    raw = bytearray()
    async for chunk in request.content.iter_any():
        raw += chunk
        if len(raw) > limit:
            raise TooLarge(f"the request is larger than {in_mib(limit)}")
    return await asyncio.to_thread(jsonio.loads_object, bytes(raw) or b"{}", "the request")


def store_of(request: web.Request) -> AppStore:
    return request.app[STORE]


def id_of(request: web.Request) -> str:
    return fields.app_id(request.match_info["id"])


async def app_of(request: web.Request) -> LocalApp:
    return await asyncio.to_thread(store_of(request).get, id_of(request))


def comfyui_of(request: web.Request) -> ComfyUI:
    """Return the ComfyUI that we are in, by the socket that the request came to, which is right under any --listen."""
    if CONNECT in request.app:
        return request.app[CONNECT]()
    host, port, *_ = request.get_extra_info("sockname")
    if ":" in host:
        host = f"[{host}]"
    scheme = "https" if request.secure else "http"
    return OwnComfyUI(f"{scheme}://{host}:{port}", request.headers.get("comfy-user"))
