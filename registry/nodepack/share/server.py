"""The share server. It has only the routes listed here, and passes none on to ComfyUI."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from ...agent import guard
from ...bundle.errors import AppError, InvalidApp
from ...bundle.limits import MIB
from ...comfyui.account import ComfyAccount
from ...local import AppStore, ComfyUI
from ...local.sharing.state import Sharing
from ..routes.handlers import CONNECT, MAX_BODY, OWN_NAMES, STORE, reply
from . import apps, explore, runs
from .access import SHARING
from .activity import ACTIVITY, Activity

DEFAULT_HOST = "0.0.0.0"
DEFAULT_PORT = 8190
ROUTES = [apps.routes, explore.routes, runs.routes]

_WEB = Path(__file__).resolve().parent.parent / "web"
# Windows may have other types for these in its registry, and a browser runs no module of another.
_WEB_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".css": "text/css", ".json": "application/json"}
_TAILSCALE_NAMES = "*.ts.net"  # only Tailscale says where these lead, so no page can rebind one
_STOP_CHECK_SECONDS = 0.5
_HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": (
        "default-src 'self'; img-src 'self' blob: data:; media-src 'self' blob:; connect-src 'self' blob: data:; "
        "style-src 'self' 'unsafe-inline'; object-src 'none'; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",  # with none at all, a browser would send the origin "null"
    "x-content-type-options": "nosniff",
}


class Server:
    """A Server is running until `stop`, or until any process calls `Sharing.stop`."""

    def __init__(self, url: str, sharing: Sharing, resources: AsyncExitStack) -> None:
        self.url = url
        self._is_stopping = asyncio.Event()
        self._task = asyncio.create_task(self._serve(sharing, resources))

    async def wait(self) -> None:
        await asyncio.shield(self._task)

    async def stop(self) -> None:
        self._is_stopping.set()
        await self.wait()

    async def _serve(self, sharing: Sharing, resources: AsyncExitStack) -> None:
        async with resources:
            while not self._is_stopping.is_set():
                state = await asyncio.to_thread(sharing.read)
                if state.url != self.url:
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._is_stopping.wait(), _STOP_CHECK_SECONDS)


async def start(
    store: AppStore,
    connect: Callable[[], ComfyUI],
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    url: str | None = None,
    account: ComfyAccount | None = None,
    app_ids: list[str] | None = None,
) -> Server:
    """Start serving in the running loop. `url` is the address that devices use, if a proxy stands in front.

    `app_ids` replace the shared apps, but only if the server can start.
    """
    public_url = _checked_url(url) if url else None
    sharing = Sharing(store)
    activity = Activity(connect, account or ComfyAccount.from_environment())
    app = web.Application(middlewares=[_guard])
    app[STORE] = store
    app[CONNECT] = connect
    app[SHARING] = sharing
    app[ACTIVITY] = activity
    app[MAX_BODY] = MIB
    app[OWN_NAMES] = [_TAILSCALE_NAMES, host.lower()]
    if public_url:
        parts = urlsplit(public_url.lower())
        app[OWN_NAMES].append(f"{parts.scheme}://{parts.netloc}")
    app.on_response_prepare.append(_add_headers)
    app.add_routes([web.get("/", _show_page), web.get("/web/{path:.+}", _show_web_file)])
    for table in ROUTES:
        app.add_routes(table)

    async with AsyncExitStack() as resources:
        lock = await asyncio.to_thread(sharing.claim_server)
        resources.callback(lock.release)
        resources.push_async_callback(activity.close)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
        await runner.setup()
        resources.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise AppError(f"cannot listen on {host} port {port}: {error.strerror}") from None
        address = public_url or f"http://{_name_for_devices(host)}:{runner.addresses[0][1]}"
        if app_ids is not None:
            await asyncio.to_thread(sharing.choose, app_ids)
        await asyncio.to_thread(sharing.set_address, address)
        resources.push_async_callback(asyncio.to_thread, sharing.set_address, None)
        return Server(address, sharing, resources.pop_all())


def _checked_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        has_extras = parts.query or parts.fragment or "@" in parts.netloc
        if parts.scheme in ("http", "https") and parts.hostname and not has_extras:
            return url.rstrip("/")
    raise InvalidApp("the address for devices must be like https://pc.example.org")


def _name_for_devices(host: str) -> str:
    if host not in ("0.0.0.0", "::"):
        return f"[{host}]" if ":" in host else host
    family = socket.AF_INET6 if host == "::" else socket.AF_INET
    # Connecting a UDP socket sends nothing. It has the system choose the address that faces the network.
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect(("2001:db8::1" if host == "::" else "192.0.2.1", 9))
        address: str = probe.getsockname()[0]
        return f"[{address}]" if ":" in address else address
    return socket.gethostname()


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    headers = request.headers.copy()
    if request.path == "/":  # any site may link to the page, which is the same for everyone
        headers.popall("sec-fetch-site", None)
    refusal = guard.refusal(headers, request.app[OWN_NAMES])
    if refusal:
        status, message = refusal
        return await reply({"error": message}, status)
    return await handler(request)


async def _add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


async def _show_page(_request: web.Request) -> web.StreamResponse:
    return web.FileResponse(_WEB / "share" / "index.html", headers={"content-type": "text/html; charset=utf-8"})


async def _show_web_file(request: web.Request) -> web.StreamResponse:
    # The name is looked up, and never joined to a path, which on Windows could name another machine.
    files = await asyncio.to_thread(_web_files)
    file = files.get(request.match_info["path"])
    if file is None:
        raise web.HTTPNotFound
    return web.FileResponse(file, headers={"content-type": _WEB_TYPES[file.suffix], "cache-control": "no-cache"})


def _web_files() -> dict[str, Path]:
    return {file.relative_to(_WEB).as_posix(): file for file in _WEB.rglob("*") if file.suffix in _WEB_TYPES}
