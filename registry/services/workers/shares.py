"""Keeps one sender from taking all of something scarce."""

import asyncio
from weakref import WeakValueDictionary


class Shares:
    """Shares limit how much one sender may hold at once. Their further requests wait behind their own."""

    def __init__(self, each: int) -> None:
        self._each = each
        self._in_use: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    def of(self, sender: str) -> asyncio.Semaphore:
        return self._in_use.setdefault(sender, asyncio.Semaphore(self._each))
