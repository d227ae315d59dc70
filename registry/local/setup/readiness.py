"""This module finds which of a registry's apps would run on a ComfyUI as it is."""

import asyncio
from typing import Any

from ...bundle.dependencies.requirements import Needs
from ...bundle.errors import AppError
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...client import App, Page, RegistryClient
from ...comfyui.connection import ComfyUI
from . import missing

_FETCHES_AT_ONCE = 6
_MAX_PAGES = 10


async def fetch_all_for_check(client: RegistryClient, cards: list[App]) -> list[CheckedApp | Needs | None]:
    """Fetch enough of each app to check it. One that fails is None, and leaves the others their answers."""
    slots = asyncio.Semaphore(_FETCHES_AT_ONCE)

    async def fetch(card: App) -> CheckedApp | Needs | None:
        try:
            async with slots:
                return await missing.fetch_for_check(client, card)
        except AppError:
            return None

    return await asyncio.gather(*(fetch(card) for card in cards))


async def search(client: RegistryClient, comfyui: ComfyUI, q: str, **query: Any) -> Page:
    """Do as `client.search`, without the apps that lack something. A page may be short, or empty with a cursor."""
    object_info = await comfyui.object_info()
    for _ in range(_MAX_PAGES):
        page = await client.search(q, **query)
        ready = await _ready_cards(client, comfyui, page.apps, object_info)
        if ready or not page.next_cursor:
            break
        query["cursor"] = page.next_cursor
    if page.understood:
        leading_cards = page.apps[: page.understood.first]
        page.understood.first = sum(card in ready for card in leading_cards)
    return page.model_copy(update={"apps": ready})


async def _ready_cards(client: RegistryClient, comfyui: ComfyUI, cards: list[App], object_info: Json) -> list[App]:
    ready = []
    for card, app in zip(cards, await fetch_all_for_check(client, cards), strict=True):
        if app is None:
            continue
        report = await missing.find(comfyui, app, object_info)
        if report.lacks.is_empty:
            ready.append(card)
    return ready
