"""Carries out the items of a plan that the user has said yes to, and checks again."""

import asyncio
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...bundle.errors import AppError
from ...comfyui import manager
from ...comfyui.connection import ComfyUI
from ...comfyui.jobs import Progress
from ..store.folder import read_checked
from . import download, input_files, planner, script
from .download import Wanted
from .plan import Consent, Plan, PlanItem, input_of, links_of, pack_of, size_in_words

_AT_ONCE = 3


async def run_setup(
    plan: Plan, *, comfyui: ComfyUI, allow: Collection[Consent] = (), progress: Progress | None = None
) -> Plan:
    """Bring each missing item whose `asks` are all in `allow`. Returns the plan as it is checked afterwards.

    An item that could not be brought is `failed`, with the cause as its note. Cancelling keeps what has come.
    """
    return await bring(plan, [item for item in plan.items if set(item.asks) <= set(allow)], comfyui, progress)


async def bring(plan: Plan, chosen: list[PlanItem], comfyui: ComfyUI, progress: Progress | None = None) -> Plan:
    chosen, report = [item for item in chosen if item.state == "missing"], progress or (lambda *_: None)
    models, packs = list(filter(links_of, chosen)), list(filter(pack_of, chosen))
    has_manager = bool(packs) and await manager.is_there(comfyui)
    by_hand = [pack for item in packs if (pack := pack_of(item)) and (pack.repository or not has_manager)]
    if plan.is_local:
        await asyncio.to_thread(_check_room, models)
    turns, outcomes = asyncio.Semaphore(_AT_ONCE), dict[str, PlanItem]()

    async def attempt(item: PlanItem) -> None:
        try:
            if pack := pack_of(item):
                report(f"ComfyUI-Manager is installing {item.name}", 0, None)
                await manager.install(comfyui, pack)
                outcomes[item.id] = replace(item, state="restart", note="Installed. Restart ComfyUI to load it.")
            elif file := input_of(item):
                content = await asyncio.to_thread(read_checked, plan.app)
                await input_files.bring_sample(comfyui, plan.app.registry, content, file)
            else:
                async with turns:
                    await _download(item, report)
        except AppError as error:
            outcomes[item.id] = replace(item, state="failed", note=f"{str(error)[0].upper()}{str(error)[1:]}.")

    async with asyncio.TaskGroup() as tasks:
        for item in chosen:
            if pack_of(item) not in by_hand and (plan.is_local or not links_of(item)):
                tasks.create_task(attempt(item))
    after = await planner.plan_setup(plan.app, comfyui=comfyui, progress=progress) if chosen else plan
    commands, notes = [manager.command(by_hand)] if by_hand else [], after.notes
    text = script.for_items(models, commands) if not plan.is_local and (models or commands) else None
    if commands and not text:
        why = "ComfyUI-Manager takes no repository" if has_manager else "ComfyUI-Manager 4 is not running"
        notes = [*notes, f"{why}. Run this, then restart ComfyUI: {commands[0]}"]
    return replace(after, items=[outcomes.get(item.id, item) for item in after.items], notes=notes, script=text)


def _wanted(item: PlanItem) -> list[Wanted]:
    return [Wanted(link, Path(item.path or ""), item.sha256, item.size) for link in links_of(item)]


def _check_room(models: list[PlanItem]) -> None:
    on_disk: dict[int, list[PlanItem]] = defaultdict(list)
    for item in models:
        on_disk[planner.existing_parent(item.path or "").stat().st_dev].append(item)
    for items in on_disk.values():
        begun = sum(part.stat().st_size for item in items if (part := download.part_of(_wanted(item)[0])).exists())
        needed, free = sum(item.size or 0 for item in items) - begun, planner.free_bytes(items[0].path or "")
        if needed > free:
            raise AppError(
                f"the models take {size_in_words(needed)}, and the disk for {items[0].folder} "
                f"has {size_in_words(free)} free; nothing was downloaded"
            )


async def _download(item: PlanItem, progress: Progress) -> None:
    """From the first of its links that has it."""
    failures = []
    for wanted in _wanted(item):
        try:
            return await download.download(wanted, partial(progress, f"Downloading {item.name}"))
        except AppError as error:
            failures.append(error)
    raise failures[0]
