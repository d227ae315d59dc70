"""A joint plan sets several apps up at once. What they share is fetched once, and where they clash is said first."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...bundle.dependencies.requirements import Model, file_name, with_slashes
from ...bundle.jsonio import Json
from ...comfyui import manager
from ...comfyui.connection import ComfyUI
from ...comfyui.jobs import Progress
from . import installer, namesakes, planner, remote_script
from .plan import Plan, PlanItem, input_of, links_of, pack_of
from .planner import WantedApp


@dataclass(frozen=True)
class JointPlan:
    """A JointPlan has a plan for each of the `wanted` apps, in which a shared download is one and the same item."""

    wanted: list[WantedApp]
    plans: list[Plan]
    conflicts: list[str]
    comfyui_version: str | None = None
    script: str | None = None

    @property
    def items(self) -> list[PlanItem]:
        return list(self.apps_by_item)

    @property
    def apps_by_item(self) -> dict[PlanItem, list[str]]:
        """Each distinct item, with the names of the apps that need it."""
        names = defaultdict(list)
        for wanted, plan in zip(self.wanted, self.plans, strict=True):
            for item in plan.items:
                names[item].append(wanted.title)
        return names

    @property
    def notes(self) -> list[str]:
        pairs = zip(self.wanted, self.plans, strict=True)
        return [f"{wanted.title}: {note}" for wanted, plan in pairs for note in plan.notes]

    @property
    def ready(self) -> bool:
        return all(plan.ready for plan in self.plans)

    @property
    def is_local(self) -> bool:
        return all(plan.is_local for plan in self.plans)

    @property
    def free_bytes(self) -> int | None:
        return min((plan.free_bytes for plan in self.plans if plan.free_bytes is not None), default=None)

    @property
    def download_size(self) -> int:
        return sum(item.size or 0 for item in self.items if item.state == "missing")

    def only(self, app_ids: Collection[str]) -> "JointPlan":
        """Return the plan for some of its apps."""
        wanted = [entry for entry in self.wanted if entry.app.id in app_ids]
        return replace(self, wanted=wanted, plans=[plan for plan in self.plans if plan.app.id in app_ids])

    def as_json(self) -> Json:
        return {
            "ready": self.ready,
            "download_size": self.download_size,
            "free_bytes": self.free_bytes,
            "is_local": self.is_local,
            "conflicts": self.conflicts,
            "notes": self.notes,
            "script": self.script,
            "items": [{**item.as_json(), "apps": names} for item, names in self.apps_by_item.items()],
        }


@dataclass(frozen=True)
class _Need:
    """A _Need is one item of one app's plan."""

    wanted: WantedApp
    item: PlanItem


async def plan_joint(wanted: Sequence[WantedApp], comfyui: ComfyUI, progress: Progress | None = None) -> JointPlan:
    """Return one plan for several apps. It changes nothing."""
    if not wanted:
        return JointPlan([], [], [])
    host = await planner.read_host(comfyui, [entry.content for entry in wanted])
    plans = [await planner.plan_app(entry, host, progress) for entry in wanted]

    by_place: dict[Hashable, list[_Need]] = defaultdict(list)
    for entry, plan in zip(wanted, plans, strict=True):
        for item in plan.items:
            by_place[_place_of(item)].append(_Need(entry, item))
    conflicts: list[str] = []
    settled = {}
    for needs in by_place.values():
        for need, item in zip(needs, _settle(needs, conflicts), strict=True):
            settled[need.wanted.app.path, need.item] = item
    plans = [replace(plan, items=[settled[plan.app.path, item] for item in plan.items]) for plan in plans]
    return JointPlan(list(wanted), plans, conflicts, host.system.version)


async def run_joint(
    plan: JointPlan,
    chosen: Collection[PlanItem],
    comfyui: ComfyUI,
    *,
    own_files: Collection[PlanItem] = (),
    progress: Progress | None = None,
) -> JointPlan:
    """Install the `chosen` items, accept the user's file for each of `own_files`, and return the plan afterwards."""
    accepted = [item for item in plan.items if item in own_files and item.own_file and item.sha256]
    for item in accepted:
        await asyncio.to_thread(namesakes.accept, Path(item.own_file or ""), item.sha256 or "")
    apps_by_item = {}
    for app_plan in plan.plans:
        for item in app_plan.items:
            if item.state == "missing" and item in chosen and item not in accepted:
                apps_by_item[item] = app_plan.app
    if not apps_by_item and not accepted:
        return plan

    outcomes = await installer.install_for_apps(apps_by_item, plan.is_local, comfyui, progress)
    checked = await plan_joint(plan.wanted, comfyui, progress)
    plans = [replace(app_plan, items=outcomes.applied_to(app_plan.items)) for app_plan in checked.plans]
    remote_models = [item for item in apps_by_item if links_of(item) and not plan.is_local]
    script = remote_script.write(remote_models) if remote_models else None
    return replace(checked, plans=plans, script=script)


def _place_of(item: PlanItem) -> Hashable:
    """Return what two items have in common if only one of them can be installed."""
    if item.kind == "model":
        return item.kind, item.folder, with_slashes(item.name)
    if item.kind == "node pack":
        return item.kind, item.name.lower()
    sample = input_of(item)
    return sample.name_in_comfyui if sample else item


def _settle(needs: list[_Need], conflicts: list[str]) -> list[PlanItem]:
    """Return the item that each of the needs for one place gets. A clash between them is added to `conflicts`."""
    items = [need.item for need in needs]
    if all(item.state == "here" for item in items):
        return items
    if items[0].kind == "model":
        return _settle_models(needs, conflicts)
    if items[0].kind == "node pack":
        return _settle_packs(needs, conflicts)
    return _shared(items)


def _shared(items: list[PlanItem]) -> list[PlanItem]:
    """Return the items with the surest of the missing ones in the place of each that it would satisfy."""
    missing = [item for item in items if item.state == "missing"]
    if not missing:
        return items
    best = min(missing, key=lambda item: (not item.sha256, "guesses" in item.asks))
    if best.sha256:  # the digest checks the file, so every app's links can stand in for each other
        alike = [item for item in missing if item.sha256 == best.sha256 and item.asks == best.asks]
        links = [link for item in (best, *alike) for link in links_of(item)]
        best = replace(best, _from=tuple(dict.fromkeys(links)))
    return [best if item.state == "missing" else item for item in items]


def _settle_models(needs: list[_Need], conflicts: list[str]) -> list[PlanItem]:
    items = [need.item for need in needs]
    digests = list(dict.fromkeys(item.sha256 for item in items if item.sha256))
    sizes = {item.size for item in items if item.size is not None}
    if len(digests) < 2 and len(sizes) < 2:
        return _shared(items)

    clash = f"{_titles(needs)} need different files under the name {items[0].name}"
    if not all(map(_is_found_by_digest, needs)):
        conflicts.append(f"{clash}, so none is fetched: set up the one that you want by itself.")
        return [_held_back(item, "Another app needs a different file of that name.") for item in items]

    conflicts.append(f"{clash}: they are kept side by side, and each app's runs use its own.")
    for digest in digests:
        indexes = [index for index, item in enumerate(items) if item.sha256 == digest]
        for index, item in zip(indexes, _shared([items[index] for index in indexes]), strict=True):
            is_first = digest == digests[0]
            items[index] = item if is_first else _put_beside(item)
    return items


def _is_found_by_digest(need: _Need) -> bool:
    """Say whether a run of the app would find its file under another name."""
    models = need.wanted.content.needs.models
    return any(model.path == need.item.name and model.sha256 and model.uses for model in models)


def _put_beside(item: PlanItem) -> PlanItem:
    if item.state != "missing" or item.own_file or not item.path:
        return item
    name = file_name(namesakes.name_beside(Model(item.name, sha256=item.sha256)))
    folder, _, _ = item.path.rpartition("/")
    return replace(item, path=f"{folder}/{name}", note=f"It is put beside another app's, as {name}.")


def _settle_packs(needs: list[_Need], conflicts: list[str]) -> list[PlanItem]:
    items = [need.item for need in needs]
    needs_by_release = defaultdict(list)
    for need in needs:
        for pack in need.wanted.packs:
            release = manager.release_of(pack)
            if release and pack.name.lower() == need.item.name.lower():
                needs_by_release[release].append(need)
    if len(needs_by_release) < 2:
        # An app that names no release takes any, so the one that names a release goes first.
        offers = sorted(filter(pack_of, items), key=_names_no_release)
        return [offers[0] if pack_of(item) else item for item in items]

    versions = "; ".join(f"{release} for {_titles(group)}" for release, group in needs_by_release.items())
    conflicts.append(
        f"The apps need different versions of the pack {items[0].name} ({versions}), so none is installed: "
        "set up the app whose version you want by itself."
    )
    return [_held_back(item, "Another app needs a different version.") for item in items]


def _names_no_release(item: PlanItem) -> bool:
    pack = pack_of(item)
    return pack is None or manager.release_of(pack) is None


def _held_back(item: PlanItem, note: str) -> PlanItem:
    if item.state != "missing":
        return item
    return replace(item, state="unavailable", note=note, path=None, asks=(), _from=())


def _titles(needs: list[_Need]) -> str:
    return " and ".join(dict.fromkeys(need.wanted.title for need in needs))
