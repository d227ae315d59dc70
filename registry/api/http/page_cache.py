"""Keeps a list page for a second, and lets simultaneous requests for it share one query."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable

from ...services.context import Registry
from .content import Content

_SECONDS = 1.0
_MAX_BYTES = 32 * 1024 * 1024


class PageCache:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._pages: dict[Hashable, asyncio.Future[Content | None]] = {}
        self._writes, self._expires, self._bytes = 0, 0.0, 0

    async def get(self, key: Hashable, load: Callable[[], Awaitable[Content]]) -> Content:
        now = time.monotonic()
        if now >= self._expires or self._writes != self._registry.writes or self._bytes > _MAX_BYTES:
            self._pages, self._writes, self._expires, self._bytes = ({}, self._registry.writes, now + _SECONDS, 0)
        pages = self._pages
        if shared := pages.get(key):
            # A failure is not shared: it may be another client's rate limit.
            return (shared.result() if shared.done() else await asyncio.shield(shared)) or await load()
        pages[key] = shared = asyncio.get_running_loop().create_future()
        try:
            content = await load()
        except BaseException:
            del pages[key]
            shared.set_result(None)
            raise
        self._bytes += len(content.body)
        shared.set_result(content)
        return content
