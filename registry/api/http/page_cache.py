"""The page cache keeps a page for a second, and lets simultaneous requests for it share one query.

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


def ignores_counters(_: Recount) -> bool:
    """Serve as the test of a page that no star or run puts out of date."""
    return False


@dataclass(slots=True)
class _CachedPage:
    loaded: asyncio.Future[Loaded | None]
    recounts_seen: int


class PageCache:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self.related = related.CandidateCache()
        self._pages: dict[Hashable, _CachedPage] = {}
        self._writes = 0
        self._expires = 0.0
        self._bytes = 0
        self._rendered: dict[Hashable, tuple[object, Content]] = {}
        self._rendered_bytes = 0

    def rendered(self, key: Hashable, facts: object, render: Callable[[], Content]) -> Content:
        """Return this key's last page if it was made of equal facts, however long ago. That halves a page's cost."""
        if key in self._rendered:
            last_facts, last_content = self._rendered[key]
            if last_facts == facts:
                return last_content
        if self._rendered_bytes > _MAX_RENDERED_BYTES:
            self._rendered = {}
            self._rendered_bytes = 0
        content = render()
        self._rendered[key] = (facts, content)
        self._rendered_bytes += len(content.body)
        return content

    async def get(self, key: Hashable, load: Callable[[], Awaitable[Loaded]]) -> Content:
        """Return this key's page from the cache, from a request that is loading it already, or else from `load`."""
        self._empty_if_stale()
        pages = self._pages
        recounts = self._registry.recounts
        due = len(recounts)  # those that came before this request, which its reply must show
        while key in pages:
            entry = pages[key]
            loaded = entry.loaded.result() if entry.loaded.done() else await asyncio.shield(entry.loaded)
            if loaded is None:  # a failure is not shared: it may be another client's rate limit
                content, _ = await load()
                return content
            content, is_changed_by = loaded
            if entry.recounts_seen >= due:
                return content
            if not any(map(is_changed_by, recounts[entry.recounts_seen : due])):
                entry.recounts_seen = due
                return content
            if pages.get(key) is entry:  # no other request has begun to load it again
                break

        entry = _CachedPage(asyncio.get_running_loop().create_future(), len(recounts))
        pages[key] = entry
        try:
            loaded = await load()
        except BaseException:
            del pages[key]
            entry.loaded.set_result(None)
            raise
        content, _ = loaded
        self._bytes += len(content.body)
        entry.loaded.set_result(loaded)
        return content

    def _empty_if_stale(self) -> None:
        now = time.monotonic()
        if now >= self._expires or self._writes != self._registry.writes or self._bytes > _MAX_BYTES:
            self._pages = {}
            self._writes = self._registry.writes
            self._expires = now + _SECONDS
            self._bytes = 0
