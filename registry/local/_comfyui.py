"""ComfyUI's HTTP and WebSocket API, with its traps handled in one place."""

import asyncio
import base64
import json
import os
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import IO, Any, Self
from urllib.parse import quote

import httpx
import websockets

from ..bundle import jsonio
from ..bundle.errors import AppError, InvalidApp
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json
from ..client.allowlist import base_url
from ..client.transport import http_client, is_loopback

PROMPT_ID = re.compile(r"[0-9a-zA-Z-]{1,64}")
_TIMEOUT = httpx.Timeout(60, connect=4)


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
        """The definitions of all node classes, or of those among `classes` that it has."""
        if classes is None:
            return await self._object("GET", "/object_info")
        found: Json = {}
        for name in sorted(set(classes)):
            found |= await self._object(
                "GET", f"/object_info/{quote(name.encode(errors='replace'), safe='')}", absent={}
            )
        return found

    async def _submit(self, prompt: Json, prompt_id: str) -> Json:
        """Never retried: ComfyUI would run it twice. With its id as the client id, anyone can follow its events."""
        body = jsonio.dumps({"prompt": prompt, "prompt_id": prompt_id, "client_id": prompt_id})
        return await self._object(
            "POST", "/prompt", content=body, headers={"content-type": "application/json"}, also=400
        )

    async def _state(self, prompt_id: str) -> tuple[str, Json]:
        """pending, running, done or unknown; and when done, its history."""
        if not PROMPT_ID.fullmatch(prompt_id):
            raise InvalidApp("a prompt id is 1 to 64 letters, digits or dashes")
        # A job can finish between a look at the history and one at the queue, so the history is read again.
        for last_look in (False, True):
            if entry := (await self._object("GET", f"/history/{prompt_id}")).get(prompt_id):
                return "done", entry
            if not last_look and (place := await self._place_in_queue(prompt_id)):
                return place, {}
        return "unknown", {}

    async def _place_in_queue(self, prompt_id: str) -> str | None:
        queue = await self._object("GET", "/queue")
        places = (p for p in ("running", "pending") if any(job[1] == prompt_id for job in queue.get(f"queue_{p}", ())))
        return next(places, None)

    async def _cancel(self, prompt_id: str) -> None:
        await self._request("POST", "/queue", json={"delete": [prompt_id]})
        # An older ComfyUI interrupts whatever is running, whichever id it is given.
        if await self._place_in_queue(prompt_id) == "running":
            await self._request("POST", "/interrupt", json={"prompt_id": prompt_id})

    async def _upload(self, name: str, content: bytes | IO[bytes], overwrite: bool = False) -> Json:
        """The reply's `name` is the one to use, since a clash is renamed."""
        form = {"overwrite": str(overwrite).lower()}
        return await self._object("POST", "/upload/image", files={"image": (name, content)}, data=form)

    @asynccontextmanager
    async def _view(self, file: dict[str, str], method: str = "GET") -> AsyncIterator[httpx.Response]:
        try:
            async with self._http.stream(method, f"{self.url}/view", params=file) as reply:
                if not reply.is_success:
                    raise ComfyUIError(
                        f'ComfyUI no longer has the file "{excerpt(file["filename"])}"', reply.status_code
                    )
                yield reply
        except httpx.HTTPError as error:
            raise self._unreachable(error) from None

    async def _events(self, prompt_id: str) -> AsyncIterator[Json]:
        """Ends quietly if there is no WebSocket, as behind some proxies: events only add progress."""
        url = f"ws{self.url.removeprefix('http')}/ws?clientId={prompt_id}"
        proxy: Any = None if is_loopback(self.url) else True
        with suppress(OSError, ValueError, websockets.WebSocketException):
            connection = websockets.connect(
                url, additional_headers=self._headers, proxy=proxy, max_size=None, close_timeout=1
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
            return await asyncio.to_thread(reply.json)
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
