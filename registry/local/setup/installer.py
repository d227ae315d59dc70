"""The installer carries out the items of a plan that the user has said yes to, and then checks again.

For a ComfyUI on another machine, such as a rented pod, it writes a shell script that downloads the models there.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ...bundle.errors import AppError
from ...bundle.sizes import size_in_words
from ...comfyui import manager
from ...comfyui.connection import ComfyUI
from ...comfyui.jobs import Progress
from ..store.folder import LocalApp, read_checked
from . import download, input_files, model_items, namesakes, planner, remote_script
from .download import ModelDownload
from .plan import Consent, Plan, PlanItem, input_of, links_of, pack_of

_DOWNLOADS_AT_ONCE = 3


async def run_setup(
    plan: Plan, *, comfyui: ComfyUI, allow: Collection[Consent] = (), progress: Progress | None = None
) -> Plan:
    """Install each missing item whose `asks` are all in `allow`, and return the plan as it is checked afterwards.

    An item that could not be installed is `failed`, with the cause as its note. Cancelling keeps what has come.
    """
    if "own-files" in allow:
        plan = await accept_own_files(plan, plan.items)
    allowed = [item for item in plan.items if set(item.asks) <= set(allow)]
    return await install_items(plan, allowed, comfyui, progress)


async def accept_own_files(plan: Plan, chosen: list[PlanItem]) -> Plan:
    """Take the user's own file for each chosen model that has one, and return the plan with those as here."""
    accepted = []
    for item in chosen:
        if item.own_file and item.sha256:
            await asyncio.to_thread(namesakes.accept, Path(item.own_file), item.sha256)
            accepted.append(item)
    items = [model_items.as_accepted(item) if item in accepted else item for item in plan.items]
    return replace(plan, items=items)


async def install_items(plan: Plan, chosen: list[PlanItem], comfyui: ComfyUI, progress: Progress | None = None) -> Plan:
    """Install those of the `chosen` items that are missing, and return the plan as it is checked afterwards."""
    chosen = [item for item in chosen if item.state == "missing"]
    outcomes = await install_for_apps(dict.fromkeys(chosen, plan.app), plan.is_local, comfyui, progress)
    checked = plan
    if chosen:
        checked = await planner.plan_setup(plan.app, comfyui=comfyui, progress=progress)

    remote_models = [item for item in chosen if links_of(item) and not plan.is_local]
    script = remote_script.write(remote_models) if remote_models else None
    return replace(checked, items=outcomes.applied_to(checked.items), script=script)


@dataclass(frozen=True)
class Outcomes:
    """Outcomes are the new states of items that a check of ComfyUI would not show."""

    by_key: dict[Hashable, PlanItem]

    def applied_to(self, items: list[PlanItem]) -> list[PlanItem]:
        return [self.by_key.get(_outcome_key(item), item) for item in items]


async def install_for_apps(
    apps_by_item: dict[PlanItem, LocalApp], is_local: bool, comfyui: ComfyUI, progress: Progress | None
) -> Outcomes:
    """Install missing items, each for an app that needs it. The models of a ComfyUI elsewhere are left to a script."""
    models = [item for item in apps_by_item if links_of(item)]
    if is_local:
        await asyncio.to_thread(_check_free_space, models)
    else:
        apps_by_item = {item: app for item, app in apps_by_item.items() if item not in models}
    return Outcomes(await _install_all(apps_by_item, comfyui, progress or _ignore_progress))


def _outcome_key(item: PlanItem) -> Hashable:
    """A pack goes by its name, since an install that fails halfway leaves a folder, and so an item with another id.

    The samples of two apps can have one id.
    """
    if item.kind == "node pack":
        return item.name.lower()
    return item.id, input_of(item)


def _ignore_progress(activity: str, done: int, total: int | None) -> None:
    pass


async def _install_all(
    apps_by_item: dict[PlanItem, LocalApp], comfyui: ComfyUI, progress: Progress
) -> dict[Hashable, PlanItem]:
    """Install items side by side. Return, by key, those whose new state a check of ComfyUI would not show."""
    download_slots = asyncio.Semaphore(_DOWNLOADS_AT_ONCE)
    manager_turn = asyncio.Lock()
    outcomes = {}

    async def install(item: PlanItem, app: LocalApp) -> None:
        pack = pack_of(item)
        input_file = input_of(item)
        try:
            if pack:
                async with manager_turn:
                    progress(f"ComfyUI-Manager is installing {item.name}", 0, None)
                    await manager.install(comfyui, pack, may_replace="pack-versions" in item.asks)
                outcomes[_outcome_key(item)] = replace(
                    item, state="restart", note="Installed. Restart ComfyUI to load it."
                )
            elif input_file:
                content = await asyncio.to_thread(read_checked, app)
                await input_files.upload_sample(comfyui, app.registry, content, input_file)
            else:
                async with download_slots:
                    await _download_model(item, progress)
        except AppError as error:
            cause = str(error)
            outcomes[_outcome_key(item)] = replace(item, state="failed", note=f"{cause[0].upper()}{cause[1:]}.")

    async with asyncio.TaskGroup() as tasks:
        for item, app in apps_by_item.items():
            tasks.create_task(install(item, app))
    return outcomes


def _downloads_of(model: PlanItem) -> list[ModelDownload]:
    """Return one download for each of a model's links."""
    return [ModelDownload(link, Path(model.path or ""), model.sha256, model.size) for link in links_of(model)]


async def _download_model(model: PlanItem, progress: Progress) -> None:
    """Download a model from the first of its links that has it."""
    failures = []
    for wanted in _downloads_of(model):
        try:
            await download.download(wanted, partial(progress, f"Downloading {model.name}"))
            return
        except AppError as error:
            failures.append(error)
    raise failures[0]


def _check_free_space(models: list[PlanItem]) -> None:
    """Raise unless each disk has room for the models that go on it."""
    by_disk: dict[int, list[PlanItem]] = defaultdict(list)
    for model in models:
        device = planner.existing_parent(model.path or "").stat().st_dev
        by_disk[device].append(model)
    for on_disk in by_disk.values():
        needed = sum(_bytes_to_download(model) for model in on_disk)
        free = planner.free_bytes(on_disk[0].path or "")
        if needed > free:
            raise AppError(
                f"the models take {size_in_words(needed)}, and the disk for {on_disk[0].folder} "
                f"has {size_in_words(free)} free; nothing was downloaded"
            )


def _bytes_to_download(model: PlanItem) -> int:
    size = model.size or 0
    part = download.partial_path(_downloads_of(model)[0])
    if part.exists():
        return size - part.stat().st_size
    return size
