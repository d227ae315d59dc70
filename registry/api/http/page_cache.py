"""Keeps a page for a second, and lets simultaneous requests for it share one query.

A write by this process empties it. A star or a run drops only the pages that it can have changed.
Whatever a page varies by, such as its language, belongs in its key.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass

from ...services.catalogue import related
from ...services.context import Registry
from ...storage.engagement import Recount
from .content import Content

_SECONDS = 1.0
_MAX_BYTES = 32 * 1024 * 1024
_MAX_RENDERED_BYTES = 8 * 1024 * 1024

# A page, and whether it is out of date once an app's counters have moved so.
Loaded = tuple[Content, Callable[[Recount], bool]]


@dataclass(slots=True)
class _Entry:
    loaded: asyncio.Future[Loaded | None]
    recounts_seen: int


class PageCache:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self.related = related.CandidateCache()
        self._pages: dict[Hashable, _Entry] = {}
        self._writes, self._expires, self._bytes = 0, 0.0, 0
        self._rendered: dict[Hashable, tuple[object, Content]] = {}
        self._rendered_bytes = 0

    def rendered(self, key: Hashable, facts: object, render: Callable[[], Content]) -> Content:
        """The last page for this key if it was made of equal facts, however long ago. That halves a page's cost."""
        if (last := self._rendered.get(key)) and last[0] == facts:
            return last[1]
        if self._rendered_bytes > _MAX_RENDERED_BYTES:
            self._rendered, self._rendered_bytes = {}, 0
        self._rendered[key] = facts, (content := render())
        self._rendered_bytes += len(content.body)
        return content

    async def get(self, key: Hashable, load: Callable[[], Awaitable[Loaded]]) -> Content:
        now = time.monotonic()
        if now >= self._expires or self._writes != self._registry.writes or self._bytes > _MAX_BYTES:
            self._pages, self._writes, self._expires, self._bytes = ({}, self._registry.writes, now + _SECONDS, 0)
        pages, recounts = self._pages, self._registry.recounts
        due = len(recounts)  # those that came before this request, which its reply must show
        while entry := pages.get(key):
            loaded = entry.loaded.result() if entry.loaded.done() else await asyncio.shield(entry.loaded)
            if loaded is None:  # a failure is not shared: it may be another client's rate limit
                return (await load())[0]
            content, is_changed_by = loaded
            if entry.recounts_seen >= due:
                return content
            if not any(map(is_changed_by, recounts[entry.recounts_seen : due])):
                entry.recounts_seen = due
                return content
            if pages.get(key) is entry:
                break
        pages[key] = entry = _Entry(asyncio.get_running_loop().create_future(), len(recounts))
        try:
            loaded = await load()
        except BaseException:
            del pages[key]
            entry.loaded.set_result(None)
            raise
        self._bytes += len(loaded[0].body)
        entry.loaded.set_result(loaded)
        return loaded[0]
