"""MCP at /app-mcp: the SDK's ASGI handler, fed from ComfyUI's aiohttp server and streamed back as it writes."""

import asyncio
from collections.abc import AsyncIterator, MutableMapping
from typing import Any

from aiohttp import web
from starlette.requests import Request

from ...agent import guard, transports
from ...agent.calls import Call
from ...comfyui.outputs import view_url
from . import run_watcher
from .handlers import comfyui_of, guarded, reply, store_of

_POLL_SECONDS = 1


def mount(app: web.Application) -> None:
    sessions = transports.http_sessions(_new_call)

    async def run_sessions(_: web.Application) -> AsyncIterator[None]:
        async def run() -> None:
            async with sessions.run():
                await asyncio.Event().wait()

        # In a task of its own, so that a failure in it cannot cancel ComfyUI's.
        task = asyncio.create_task(run())
        yield
        task.cancel()

    @guarded
    async def app_mcp(request: web.Request) -> web.StreamResponse:
        refusal = guard.token_refusal(request.headers)
        if refusal:
            status, message = refusal
            return await reply({"error": message}, status)
        exchange = _AsgiExchange(request)
        await sessions.handle_request(exchange.scope(), exchange.receive, exchange.send)
        run_watcher.start(request)  # it may have queued a run
        return exchange.response

    app.cleanup_ctx.append(run_sessions)
    app.add_routes(web.route(method, "/app-mcp", app_mcp) for method in ("GET", "POST", "DELETE"))


def _new_call(request: Request) -> Call:
    aiohttp_request = request.scope["aiohttp"]
    store = store_of(aiohttp_request)
    comfyui = comfyui_of(aiohttp_request)
    origin = transports.origin_of(request)
    return Call(store, comfyui, lambda output: view_url(origin, output), from_network=True)


class _AsgiExchange:
    """An _AsgiExchange presents one aiohttp request as the `scope`, `receive` and `send` of ASGI."""

    def __init__(self, request: web.Request) -> None:
        self.request = request
        self.response = web.StreamResponse()
        self._body_is_read = False

    def scope(self) -> dict[str, Any]:
        request = self.request
        return {
            "type": "http",
            "method": request.method,
            "scheme": request.scheme,
            "path": request.path,
            "query_string": b"",
            "headers": [(name.lower(), value) for name, value in request.raw_headers],
            "aiohttp": request,
        }

    async def receive(self) -> dict[str, Any]:
        if not self._body_is_read:
            chunk = await self.request.content.readany()
            self._body_is_read = self.request.content.at_eof()
            return {"type": "http.request", "body": chunk, "more_body": not self._body_is_read}
        while self.request.transport and not self.request.transport.is_closing():  # aiohttp has no event for it
            await asyncio.sleep(_POLL_SECONDS)
        return {"type": "http.disconnect"}

    async def send(self, message: MutableMapping[str, Any]) -> None:
        try:
            if message["type"] == "http.response.start":
                self.response.set_status(message["status"])
                self.response.headers.extend((name.decode(), value.decode()) for name, value in message["headers"])
                await self.response.prepare(self.request)
            elif message.get("body"):
                await self.response.write(message["body"])
        except ConnectionError:
            pass  # the client has gone, as `receive` will say
