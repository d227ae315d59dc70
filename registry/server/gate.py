"""Before routing, the gate turns away strangers to a private registry, and everyone once the schema has moved on."""

import re
from typing import Any

from litestar import Litestar, Response

from ..api.http.requests import Request
from ..api.probes import OPEN_TO_ALL
from ..services.accounts import access
from ..storage.tokens import Token
from ..web import sign_in
from . import client_download
from .failures import FOR_PROGRAMS, failed
from .middleware import AsgiApp, Message, Send

_FOR_SHARED_CACHES = re.compile(rb"(?:public|private|s-maxage=\d+)(?:, |$)")


def wrap(app: Litestar, is_private: bool) -> AsgiApp:
    inner: AsgiApp = app

    async def gated(scope: Message, receive: Any, send: Send) -> None:
        if scope["type"] != "http":
            return await inner(scope, receive, send)
        needs_checking = is_private or "path_token" in scope or app.state["registry"].is_outdated
        if not needs_checking:
            return await inner(scope, receive, send)

        async def send_privately(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = _private_headers(message["headers"], "path_token" in scope)
            await send(message)

        scope["app"] = scope["litestar_app"] = app
        request = Request(scope, receive, send)  # type: ignore[arg-type]
        try:
            answer = await _intercept(request)
        except Exception as error:
            answer = failed(request, error)
        handler: AsgiApp = inner if answer is None else answer.to_asgi_response(None, request)
        return await handler(scope, receive, send_privately)

    return gated


async def _intercept(request: Request) -> Response[bytes] | None:
    """Raise if the request may not pass, or return a reply to send in its route's place.

    Every path is closed unless it is named here, so a new route cannot be forgotten.
    """
    request.registry.require_current()
    path = request.scope["path"]
    if path in OPEN_TO_ALL or path == sign_in.PATH or path in client_download.PATHS:
        return None
    token = await request.token()
    is_page = not FOR_PROGRAMS.match(path)
    is_browser = "text/html" in request.headers.get("accept", "")
    if is_page and is_browser and "path_token" in request.scope:
        return await sign_in.by_address(request, token)
    if access.is_needed(request.registry, "read"):
        access.require(request.registry, token or await _other_token(request, is_page), "read")
    return None


async def _other_token(request: Request, is_page: bool) -> Token | None:
    """Return the token that a browser signed in with, or that a moderator sent as a bearer."""
    if is_page:  # /v1 allows every origin, so a cookie must give no rights there
        return await sign_in.token_of(request)
    is_moderating = request.scope["path"].startswith(("/v1/admin/", "/metrics")) and request.bearer
    if not is_moderating:
        return None
    return await access.identify(request.registry, request.bearer)


def _private_headers(headers: list[tuple[bytes, bytes]], has_token_in_path: bool) -> list[tuple[bytes, bytes]]:
    """Return the headers with shared caches forbidden. The browser may still keep what it could before."""
    cache_control = next((value for name, value in headers if name == b"cache-control"), b"no-store")
    for_the_browser = _FOR_SHARED_CACHES.sub(b"", cache_control).strip(b", ")
    replacements = {b"cache-control": b"private, " + for_the_browser}
    if has_token_in_path:
        replacements[b"referrer-policy"] = b"no-referrer"
    kept = [(name, value) for name, value in headers if name not in replacements]
    return kept + list(replacements.items())
