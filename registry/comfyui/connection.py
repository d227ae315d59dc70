"""The way to one ComfyUI, by HTTP and WebSocket."""

import asyncio
import base64
import json
import os
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from typing import Any, Self
from urllib.parse import quote

import httpx
import websockets

from ..bundle.errors import AppError
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json
from ..client.allowlist import base_url
from ..client.transport import http_client, proxy_for
from . import replacements

_TIMEOUT = httpx.Timeout(60, connect=4)
_SMALL_BYTES = 100_000  # parsed sooner than it is handed to a thread


class ComfyUIError(AppError):
    """ComfyUI could not be reached, refused a prompt, or failed to run it. `detail` is its own account, if any."""

    def __init__(self, message: str, detail: Any = None) -> None:
        super().__init__(message)
        self.detail = detail


class Unreachable(ComfyUIError):
    pass


class ComfyUI:
    """One ComfyUI: `url`, or else COMFYUI_URL. The URL may hold a user and password. Use it with `async with`."""

    def __init__(self, url: str | None = None) -> None:
        given = url or os.environ.get("COMFYUI_URL") or "http://127.0.0.1:8188"
        login = re.match(r"https?://([^/]*@)", given)
        self.url = base_url(given.replace(login[1], "", 1) if login else given, "ComfyUI")
        self._http = http_client(self.url)
        self._http.timeout, self._headers = _TIMEOUT, {}
        if login:
            pair = f"{httpx.URL(given).username}:{httpx.URL(given).password}"
            self._headers["authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        self._http.headers.update(self._headers)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def object_info(self, classes: Iterable[str] | None = None) -> Json:
        """The definitions of all node classes, or of those among `classes` that it has.

        A class that it replaces by another counts as one that it has.
        """
        wanted = None if classes is None else set(classes)
        found = await (self._object("GET", "/object_info") if wanted is None else self._definitions(wanted))
        if wanted is None or wanted - found.keys():
            for old, rule in replacements.rules(await self._object("GET", "/node_replacements", absent={})).items():
                if old not in found and (wanted is None or old in wanted):
                    found |= await self._definitions({new := str(rule.get("new_node_id"))} - found.keys())
                    found |= {old: replacements.definition(rule, found[new])} if new in found else {}
        return found

    async def _definitions(self, classes: set[str]) -> Json:
        found: Json = {}
        for name in sorted(classes):
            path = f"/object_info/{quote(name.encode(errors='replace'), safe='')}"
            found |= await self._object("GET", path, absent={})
        return found

    async def _events(self, client_id: str) -> AsyncIterator[Json]:
        """Ends quietly if there is no WebSocket, as behind some proxies: events only add progress."""
        url = f"ws{self.url.removeprefix('http')}/ws?clientId={client_id}"
        with suppress(ImportError, OSError, ValueError, websockets.WebSocketException):
            connection = websockets.connect(
                url, additional_headers=self._headers, proxy=proxy_for(self.url), max_size=None, close_timeout=1
            )
            async with connection as socket:
                async for message in socket:
                    if isinstance(message, str) and isinstance(event := json.loads(message), dict):
                        yield event

    async def _json(self, method: str, path: str, absent: Any = None, also: int = 200, **options: Any) -> Any:
        """`absent` stands in for a 404, and `also` is another status whose body is wanted."""
        reply = await self._request(method, path, **options)
        if reply.status_code == 404 and absent is not None:
            return absent
        if reply.status_code in (502, 503, 504):
            raise Unreachable(f"cannot reach ComfyUI at {self.url}: a proxy answered {reply.status_code}")
        if reply.status_code not in (200, also):
            raise ComfyUIError(f"ComfyUI answered {path} with {reply.status_code}: {excerpt(reply.text, 200)}")
        try:
            return reply.json() if len(reply.content) < _SMALL_BYTES else await asyncio.to_thread(reply.json)
        except ValueError:
            raise ComfyUIError(f"{self.url} does not answer as a ComfyUI: its reply to {path} is not JSON") from None

    async def _object(self, method: str, path: str, **options: Any) -> Json:
        if not isinstance(reply := await self._json(method, path, **options), dict):
            raise ComfyUIError(f"{self.url} does not answer as a ComfyUI: its reply to {path} is not an object")
        return reply

    async def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            return await self._http.request(method, self.url + path, **options)
        except httpx.HTTPError as error:
            raise self._unreachable(error) from None

    def _unreachable(self, error: Exception) -> Unreachable:
        return Unreachable(f"cannot reach ComfyUI at {self.url}: {excerpt(str(error) or type(error).__name__, 200)}")


class OwnComfyUI(ComfyUI):
    """The ComfyUI that this code runs inside, as one of its users."""

    def __init__(self, url: str, user: str | None) -> None:
        super().__init__(url)
        # Its certificate, if it has one, is for another name; and no proxy is on the way to ourselves.
        headers = {} if user is None else {"comfy-user": user}
        self._http = httpx.AsyncClient(verify=False, trust_env=False, timeout=_TIMEOUT, headers=headers)
