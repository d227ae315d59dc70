"""MCP is served over standard input and output, or over Streamable HTTP."""

import hashlib
import hmac
import os
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from functools import partial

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
from .file_tools import MAX_UPLOAD_BYTES
from .server import create_server

PATHS = ("/mcp", "/app-mcp")
_MAX_BODY_BYTES = MAX_UPLOAD_BYTES * 3 // 2  # room for an upload in base64


async def serve_stdio(store: AppStore) -> None:
    def new_call(_: None) -> Call:
        comfyui = ComfyUI()
        return Call(store, comfyui, partial(view_url, comfyui.url), from_network=False)

    server = create_server(new_call)
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def http_sessions(new_call: Callable[[Request], Call]) -> StreamableHTTPSessionManager:
    """Return the handler of MCP over HTTP. It is stateless, so that clients outlive a restart.

    The caller applies `guard`, which unlike the SDK's own check knows a LAN.
    """

    def new_http_call(request: Request) -> Call:
        caller_is_user.set(proof.is_user(request.headers))
        return new_call(request)

    return StreamableHTTPSessionManager(
        create_server(new_http_call),
        stateless=True,
        security_settings=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        max_request_body_size=_MAX_BODY_BYTES,
    )


def origin_of(request: Request) -> str:
    """Return this server's origin as the client reached it."""
    is_secure = request.headers.get("x-forwarded-proto") == "https" or request.url.scheme == "https"
    scheme = "https" if is_secure else "http"
    first_forwarded_host = request.headers.get("x-forwarded-host", "").partition(",")[0].strip()
    host = first_forwarded_host or request.headers["host"]
    return f"{scheme}://{host}"


def http_app(store: AppStore) -> tuple[ASGIApp, StreamableHTTPSessionManager]:
    """Return an app that serves MCP, and ComfyUI's output files, since a remote client may not reach ComfyUI itself."""
    secret = os.environ.get("COMFY_APPS_MCP_TOKEN") or secrets.token_hex(32)
    sign = partial(_signature, secret.encode())

    def new_call(request: Request) -> Call:
        # A call counts as from the network on loopback too, which is where a proxy's or a tunnel's clients seem to be.
        return Call(store, ComfyUI(), partial(view_url, origin_of(request)), from_network=True, sign=sign)

    sessions = http_sessions(new_call)

    async def route(request: Request) -> ASGIApp:
        path = request.scope["path"]
        if path == "/view":
            return await _view(store, request, sign)
        refusal = guard.refusal(request.headers) or guard.token_refusal(request.headers)
        if refusal:
            return _error(*refusal)
        if path.rstrip("/") not in PATHS:
            return _error(404, "MCP is at /mcp")
        return sessions.handle_request

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        respond = await route(Request(scope))
        await respond(scope, receive, send)

    return app, sessions


def _signature(secret: bytes, file: dict[str, str], prompt_id: str) -> str:
    """Return the proof that we gave a link out. The link carries that, since it cannot carry the token."""
    message = repr([*sorted(file.items()), prompt_id]).encode()
    return hmac.new(secret, message, hashlib.sha256).hexdigest()[:32]


async def _view(store: AppStore, request: Request, sign: Callable[[dict[str, str], str], str]) -> Response:
    """Answer a link to an output file, if it has our signature."""
    query = request.query_params
    file = {name: query.get(name, "") for name in ("filename", "subfolder", "type")}
    prompt_id = query.get("run", "")
    if not hmac.compare_digest(query.get("signature", "").encode(), sign(file, prompt_id).encode()):
        return _error(403, "that link is not one that this server gave out")
    return await _relay(store, file, prompt_id)


async def _relay(store: AppStore, file: dict[str, str], prompt_id: str) -> Response:
    """Pass a run's file on from ComfyUI, with its credentials masked."""
    output = Output("", "file", None, file["filename"], file["subfolder"], file["type"])
    headers = output_files.inert_headers(output)
    connections = AsyncExitStack()  # they stay open until the file has been streamed
    try:
        comfyui = await connections.enter_async_context(ComfyUI())
        status = await runner.look_up(store, comfyui, prompt_id)
        if status.history is None:  # then the file could not be told from another, nor be masked
            raise ComfyUIError(f"neither the history nor ComfyUI has the run {prompt_id}", 404)
        await output_files.check_not_replaced(comfyui, status.record, output)
        masked = await output_files.masked_copy(comfyui, status.record, output)
        if masked is not None:
            await connections.aclose()
            return Response(masked, headers=headers)
        reply = await connections.enter_async_context(files.view(comfyui, file))
    except AppError as error:
        await connections.aclose()
        return _error(_status_for(error), str(error))

    async def chunks() -> AsyncIterator[bytes]:
        async with connections:
            async for chunk in reply.aiter_bytes():
                yield chunk

    return StreamingResponse(chunks(), headers=headers)


def _status_for(error: AppError) -> int:
    if not isinstance(error, ComfyUIError):
        return 409
    return 404 if error.detail == 404 else 502


def _error(status: int, sentence: str) -> Response:
    headers = {"www-authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": sentence}, status, headers)
