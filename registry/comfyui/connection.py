"""This module connects to one ComfyUI, by HTTP and WebSocket.

Programs get the class `ComfyUI`, so the methods that are only for this package's other modules have an underscore.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from typing import Any, Self
from urllib.parse import quote, urlencode

import httpx
import websockets

from ..bundle.errors import AppError
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json
from ..bundle.surrogates import to_utf8
from ..client.transport import describe_failure, http_client, proxy_for
from . import replacements
from .address import read_address

_TIMEOUT = httpx.Timeout(60, connect=4)
_SMALL_BYTES = 100_000  # parsed sooner than it is handed to a thread


class ComfyUIError(AppError):
    """ComfyUI could not be reached, refused a prompt, or failed to run it. `detail` is its own account, if any."""

    def __init__(self, message: str, detail: Any = None) -> None:
        super().__init__(message)
        self.detail = detail


class Unreachable(ComfyUIError):
    """ComfyUI did not answer, so it may be worth asking again."""


class ComfyUI:
    """This is a client of the ComfyUI at `url`, or else at COMFYUI_URL. Use it with `async with`.

    The URL may hold a user and password, or `?token=`.
    """

    user: str | None = None  # under --multi-user, whose saved workflows it reads

    def __init__(self, url: str | None = None) -> None:
        self.url, self._login = read_address(url)
        self._http = http_client(self.url)
        self._http.timeout = _TIMEOUT
        self._http.auth = self._login

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def object_info(self, classes: Iterable[str] | None = None) -> Json:
        """Return the definitions of all node classes, or of those among `classes` that it has.

        A class that it replaces by another counts as one that it has.
        """
        if classes is None:
            definitions = await self._request_object("GET", "/object_info")
            await self._add_replaced_classes(definitions, None)
            return definitions
        wanted = set(classes)
        definitions = {}
        for name in sorted(wanted):
            definitions |= await self._fetch_definition(name)
        if wanted - definitions.keys():
            await self._add_replaced_classes(definitions, wanted)
        return definitions

    async def _add_replaced_classes(self, definitions: Json, wanted: set[str] | None) -> None:
        reply = await self._request_object("GET", "/node_replacements", if_missing={})
        for old_class, rule in replacements.rules_by_old_class(reply).items():
            is_wanted = wanted is None or old_class in wanted
            if old_class in definitions or not is_wanted:
                continue
            new_class = str(rule.get("new_node_id"))
            if new_class not in definitions:
                definitions.update(await self._fetch_definition(new_class))
            if new_class in definitions:
                definitions[old_class] = replacements.old_class_definition(rule, definitions[new_class])

    async def _fetch_definition(self, name: str) -> Json:
        """Return the definition under its class's name, or nothing for a class that it does not have."""
        return await self._request_object("GET", f"/object_info/{quote(to_utf8(name), safe='')}", if_missing={})

    async def _events(self, client_id: str) -> AsyncIterator[Json]:
        """Yield ComfyUI's events. They only add progress, so this ends quietly if a proxy allows no WebSocket."""
        query = urlencode({"clientId": client_id, **self._login.params()})
        url = f"ws{self.url.removeprefix('http')}/ws?{query}"
        with suppress(ImportError, OSError, ValueError, websockets.WebSocketException):
            connection = websockets.connect(
                url, additional_headers=self._login.headers(), proxy=proxy_for(self.url), max_size=None, close_timeout=1
            )
            async with connection as socket:
                async for message in socket:
                    if not isinstance(message, str):  # a preview picture
                        continue
                    event = json.loads(message)
                    if isinstance(event, dict):
                        yield event

    async def _request_json(
        self, method: str, path: str, if_missing: Any = None, also_accept: int = 200, **options: Any
    ) -> Any:
        """Return a reply's JSON, or `if_missing` for a 404. `also_accept` is another status whose body is wanted."""
        reply = await self._request(method, path, **options)
        if reply.status_code == 404 and if_missing is not None:
            return if_missing
        if reply.status_code in (502, 503, 504):
            raise Unreachable(f"cannot reach ComfyUI at {self.url}: a proxy answered {reply.status_code}")
        if reply.status_code not in (200, also_accept):
            raise ComfyUIError(f"ComfyUI answered {path} with {reply.status_code}: {excerpt(reply.text, 200)}")
        try:
            if len(reply.content) < _SMALL_BYTES:
                return reply.json()
            return await asyncio.to_thread(reply.json)
        except ValueError:
            raise ComfyUIError(f"{self.url} does not answer as a ComfyUI: its reply to {path} is not JSON") from None

    async def _request_object(self, method: str, path: str, **options: Any) -> Json:
        reply = await self._request_json(method, path, **options)
        if not isinstance(reply, dict):
            raise ComfyUIError(f"{self.url} does not answer as a ComfyUI: its reply to {path} is not an object")
        return reply

    async def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            reply = await self._http.request(method, self.url + path, **options)
        except httpx.HTTPError as error:
            raise self._unreachable(error) from None
        self._require_admitted(reply)
        return reply

    def _require_admitted(self, reply: httpx.Response) -> None:
        """ComfyUI itself sends neither a 401 nor a redirect, so those come from what stands in front of it."""
        if reply.status_code != 401 and not reply.has_redirect_location:
            return
        secure_url = self.url.replace("http://", "https://", 1)
        if secure_url != self.url and reply.headers.get("location", "").startswith(secure_url):
            raise ComfyUIError(f"{self.url} redirects to HTTPS: use {secure_url} as ComfyUI's address")
        cause = "wants a sign-in" if self._login.is_empty else "has refused the token or password"
        raise ComfyUIError(
            f"{self.url} {cause}: set COMFYUI_TOKEN, or put ?token=... or user:password@ into ComfyUI's address"
        )

    def _unreachable(self, error: Exception) -> Unreachable:
        return Unreachable(f"cannot reach ComfyUI at {self.url}: {describe_failure(error)}")


class OwnComfyUI(ComfyUI):
    """This is a client of the ComfyUI that this code runs inside, as one of its users."""

    def __init__(self, url: str, user: str | None) -> None:
        super().__init__(url)
        self.user = user or None
        headers = {"comfy-user": user} if user else {}
        # Its certificate, if it has one, is for another name; and no proxy is on the way to ourselves.
        self._http = httpx.AsyncClient(verify=False, trust_env=False, timeout=_TIMEOUT, headers=headers)
