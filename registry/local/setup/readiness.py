"""Which of a registry's apps would run on a ComfyUI as it is."""

import asyncio
from typing import Any

from ...bundle.dependencies.requirements import Needs
from ...bundle.errors import AppError
from ...bundle.model import CheckedApp
from ...client import App, Page, RegistryClient
from ...comfyui.connection import ComfyUI
from . import missing

_AT_ONCE, _PAGES = 6, 10


async def to_ask_about(client: RegistryClient, cards: list[App]) -> list[CheckedApp | Needs | None]:
    turns = asyncio.Semaphore(_AT_ONCE)

    async def one(card: App) -> CheckedApp | Needs | None:
        try:
            async with turns:
                return await missing.on_registry(client, card)
        except AppError:  # one hit's fault leaves the others their answers
            return None

    return await asyncio.gather(*map(one, cards))


async def search(client: RegistryClient, comfyui: ComfyUI, q: str, **query: Any) -> Page:
    """As `client.search`, without the apps that lack something. A page may be short, or empty with a cursor."""
    object_info = await comfyui.object_info()
    for _ in range(_PAGES):
        page = await client.search(q, **query)
        found = zip(page.apps, await to_ask_about(client, page.apps), strict=True)
        ready = [card for card, app in found if app and (await missing.look(comfyui, app, object_info)).lacks.is_empty]
        if ready or not page.next_cursor:
            break
        query["cursor"] = page.next_cursor
    if page.understood:
        page.understood.first = sum(card in ready for card in page.apps[: page.understood.first])
    return page.model_copy(update={"apps": ready})
