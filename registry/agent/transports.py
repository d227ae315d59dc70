"""Serves MCP over standard input and output, or over Streamable HTTP."""

import hashlib
import hmac
import os
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..bundle.errors import AppError
from ..client.permission import caller_is_user
from ..comfyui import files
from ..comfyui.outputs import view_url
from ..local import AppStore, ComfyUI, ComfyUIError, Output
from ..local.runs import output_files, runner
from . import guard, proof
from .calls import Call
from .files import MAX_IMAGE_BYTES
from .server import create_server

PATHS = ("/mcp", "/app-mcp")


async def serve_stdio(store: AppStore) -> None:
    def new_call(_: None) -> Call:
        comfyui = ComfyUI()
        return Call(store, comfyui, lambda output: view_url(comfyui.url, output), from_network=False)

    server = create_server(new_call)
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def http_sessions(new_call: Callable[[Request], Call]) -> StreamableHTTPSessionManager:
    """Stateless, so that clients outlive a restart. The caller applies `guard`, which unlike the SDK's knows a LAN."""

    def new_http_call(request: Request) -> Call:
        caller_is_user.set(proof.is_user(request.headers))
        return new_call(request)

    return StreamableHTTPSessionManager(
        create_server(new_http_call),
        stateless=True,
        security_settings=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        max_request_body_size=MAX_IMAGE_BYTES * 3 // 2,
    )


def origin_of(request: Request) -> str:
    """This server as the client reached it."""
    secure = request.headers.get("x-forwarded-proto") == "https" or request.url.scheme == "https"
    host = request.headers.get("x-forwarded-host", "").partition(",")[0].strip() or request.headers["host"]
    return f"http{'s' * secure}://{host}"


def http_app(store: AppStore) -> tuple[ASGIApp, StreamableHTTPSessionManager]:
    """MCP, and ComfyUI's output files, since a remote client may have no way to ComfyUI itself."""
    secret = (os.environ.get("COMFY_APPS_MCP_TOKEN") or secrets.token_hex(32)).encode()

    def signature(file: dict[str, str], prompt_id: str) -> str:
        """A link cannot carry the token, so it carries proof that we gave it out."""
        return hmac.new(secret, repr([*sorted(file.items()), prompt_id]).encode(), hashlib.sha256).hexdigest()[:32]

    def new_call(request: Request) -> Call:
        # Also on loopback, which is where a proxy's or a tunnel's clients seem to be.
        return Call(store, ComfyUI(), partial(view_url, origin_of(request)), from_network=True, sign=signature)

    sessions = http_sessions(new_call)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        request, answer = Request(scope), sessions.handle_request
        if scope["path"] == "/view":
            file = {name: request.query_params.get(name, "") for name in ("filename", "subfolder", "type")}
            prompt_id = request.query_params.get("run", "")
            given = request.query_params.get("signature", "")
            response: Any = _error(403, "that link is not one that this server gave out")
            if hmac.compare_digest(given.encode(), signature(file, prompt_id).encode()):
                response = await _relay(store, file, prompt_id)
        elif refusal := guard.refusal(request.headers) or guard.token_refusal(request.headers):
            response = _error(*refusal)
        else:
            response = answer if scope["path"].rstrip("/") in PATHS else _error(404, "MCP is at /mcp")
        await response(scope, receive, send)

    return app, sessions


async def _relay(store: AppStore, file: dict[str, str], prompt_id: str) -> Response:
    output = Output("", "file", None, file["filename"], file["subfolder"], file["type"])
    headers = output_files.inert_headers(output)
    stack = AsyncExitStack()
    try:
        comfyui = await stack.enter_async_context(ComfyUI())
        status = await runner.look_up(store, comfyui, prompt_id)
        if status.history is None:  # then the file could not be told from another, nor be masked
            raise ComfyUIError(f"neither the history nor ComfyUI has the run {prompt_id}", 404)
        await output_files.check_not_replaced(comfyui, status.record, output)
        masked = await output_files.masked_copy(comfyui, status.record, output)
        if masked is not None:
            await stack.aclose()
            return Response(masked, headers=headers)
        reply = await stack.enter_async_context(files.view(comfyui, file))
    except ComfyUIError as error:
        await stack.aclose()
        return _error(404 if error.detail == 404 else 502, str(error))
    except AppError as error:
        await stack.aclose()
        return _error(409, str(error))

    async def chunks() -> AsyncIterator[bytes]:
        async with stack:
            async for chunk in reply.aiter_bytes():
                yield chunk

    return StreamingResponse(chunks(), headers=headers)


def _error(status: int, sentence: str) -> Response:
    return JSONResponse({"error": sentence}, status, {"www-authenticate": "Bearer"} if status == 401 else None)
