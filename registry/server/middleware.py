"""Every request, routed or not, gets CORS, HEAD, a path without its token, a request id, a log line and metrics."""

import random
import re
import time
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote

from ..services.operations import metrics
from . import logs

Message = dict[str, Any]
Send = Callable[[Message], Awaitable[None]]
AsgiApp = Callable[..., Awaitable[None]]

_ALWAYS = [
    (b"access-control-allow-origin", b"*"),
    (b"access-control-expose-headers", b"etag, retry-after, x-request-id"),
    (b"x-content-type-options", b"nosniff"),
]
_PREFLIGHT = [
    (b"access-control-allow-methods", b"GET, HEAD, POST, DELETE, OPTIONS"),
    (b"access-control-allow-headers", b"content-type, authorization, if-none-match, x-access-token, *"),
    (b"access-control-max-age", b"86400"),
]
_REQUEST_ID = re.compile(rb"[\w-]{8,40}")


def wrap(app: AsgiApp, access_log: bool) -> AsgiApp:
    async def wrapped(scope: Message, receive: Any, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        started = time.perf_counter()
        status = 500
        method = scope["method"]
        request_id = scope["request_id"] = _request_id(scope)
        if scope["path"].startswith("/t/"):
            scope = _without_token(scope)

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_ALWAYS, (b"x-request-id", request_id.encode())]
            await send(message)

        if method == "HEAD":  # on a copy: the server drops the body because its own scope still says HEAD
            scope = {**scope, "method": "GET", "head": True}
        try:
            if method == "OPTIONS":
                await send_with_headers({"type": "http.response.start", "status": 204, "headers": _PREFLIGHT})
                await send({"type": "http.response.body"})
            else:
                await app(scope, receive, send_with_headers)
        finally:
            seconds = time.perf_counter() - started
            route = scope.get("path_template", "other")
            metrics.observe(method, route, status, seconds)
            if access_log:
                # Never the query, nor the path of a request that was refused: either can hold a key.
                was_served = status < 400 and method != "OPTIONS"
                path = scope["path"] if was_served else None
                logs.access(request_id, method, route, path, status, seconds)
        return None

    return wrapped


def _without_token(scope: Message) -> Message:
    """Move the token out of a path that starts with /t/, so that nothing can log it or link to it."""
    token, _, path = scope["path"].removeprefix("/t/").partition("/")
    return {**scope, "path_token": token, "path": f"/{path}", "raw_path": quote(f"/{path}").encode()}


def _request_id(scope: Message) -> str:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _REQUEST_ID.fullmatch(value):
            return str(value.decode())
    return f"{random.getrandbits(64):016x}"
