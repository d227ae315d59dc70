"""A plan says where ComfyUI itself falls short of an app: its nodes, its version and its VRAM."""

import re
from dataclasses import dataclass

from ...bundle.dependencies.from_graphs import core_versions
from ...bundle.dependencies.model_files import model_uses
from ...bundle.fields import excerpt, is_number
from ...bundle.jsonio import Json, member, objects
from ...bundle.model import CheckedApp
from ...bundle.reach.core_classes import CORE_CLASSES, PARTNER_CLASSES
from ...comfyui.connection import ComfyUI
from ...comfyui.definitions import needed_nodes, node_specs
from .plan import PlanItem

_VERSION = re.compile(r"v?([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})")


@dataclass(frozen=True)
class System:
    """A System is what a ComfyUI says of itself. None stands for what it does not say."""

    version: str | None
    vram_bytes: float | None  # of its largest GPU, and 0 if it runs on the CPU


async def read_system(comfyui: ComfyUI) -> System:
    stats = await comfyui._request_object("GET", "/system_stats", if_missing={})
    version = member(stats, "system").get("comfyui_version")
    sizes = []
    for device in objects(stats.get("devices")):
        if device.get("type") == "cpu":
            sizes.append(0)
        elif is_number(device.get("vram_total")):
            sizes.append(device["vram_total"])
    return System(version[:40] if isinstance(version, str) else None, max(sizes, default=None))


def items_for_classes(app: CheckedApp, classes: list[str], system: System) -> list[PlanItem]:
    """Return an item for each of these missing classes, which have no pack, that is ComfyUI's own."""
    marked_as_core = core_versions(app.workflow, app.prompt)
    # A publish from a running ComfyUI pins every class that comes from a pack.
    has_all_packs_pinned = all(pack.classes for pack in app.needs.node_packs)
    others_are_core = has_all_packs_pinned and _is_newer(app.deps.comfyui_version, system.version)
    items = []
    for name in classes:
        if name in PARTNER_CLASSES:
            note = "It is a partner node of ComfyUI itself: update ComfyUI, and start it without --disable-api-nodes."
        elif name in CORE_CLASSES or name in marked_as_core or others_are_core:
            note = "It is part of ComfyUI itself: update ComfyUI."
        else:
            continue
        items.append(PlanItem("node class", name, "unavailable", note))
    return items


def items_for_choices(app: CheckedApp, object_info: Json, system: System) -> list[PlanItem]:
    """Return an item for each core node of which this ComfyUI lacks a choice, such as a new sampler."""
    advice = "update ComfyUI"
    if not _is_newer(_made_with(app), system.version):
        advice += ", or add the node pack or the file that brings it"
    model_inputs = {(use.node, use.widget) for use in model_uses(app.prompt)}
    items = []
    for node_id in needed_nodes(app.prompt, object_info):
        node = app.prompt[node_id]
        if node["class_type"] not in CORE_CLASSES:
            continue
        for name, spec in node_specs(object_info, node).items():
            value = node["inputs"].get(name)
            names_a_file = spec.upload or (node_id, name) in model_inputs
            if isinstance(value, str) and spec.choices and value not in spec.choices and not names_a_file:
                note = f"Its {excerpt(name)} has no choice {excerpt(value)} here: {advice}."
                items.append(PlanItem("node class", node["class_type"], "unavailable", note))
    return items


def notes(app: CheckedApp, system: System) -> list[str]:
    """Return what may keep the app from running as it did for its creator, though nothing is sure to."""
    found = []
    made_with = _made_with(app)
    if _is_newer(made_with, system.version):
        found.append(
            f"The app was made with ComfyUI {excerpt(made_with)}, and this is {system.version}: "
            "if a run fails or looks wrong, update ComfyUI."
        )
    stated_gb = app.deps.vram_gb
    # A card reports a little less than the GiB on its box, but more than as many GB.
    if stated_gb and system.vram_bytes is not None and system.vram_bytes < stated_gb * 10**9:
        has = f"has {system.vram_bytes / 2**30:.0f} GB" if system.vram_bytes else "runs on the CPU"
        found.append(
            f"The creator states {stated_gb:g} GB of VRAM, and this ComfyUI {has}: "
            "a run may be slow, or run out of memory."
        )
    return found


def _made_with(app: CheckedApp) -> str | None:
    """Return the version that the app was published from, or else the newest that one of its core nodes names."""
    on_nodes = core_versions(app.workflow, app.prompt).values()
    return app.deps.comfyui_version or max(on_nodes, key=_numbers, default=None)


def _is_newer(version: str | None, than: str | None) -> bool:
    return bool(_numbers(than)) and _numbers(version) > _numbers(than)


def _numbers(version: str | None) -> list[int]:
    match = _VERSION.match(version or "")
    return [int(digits) for digits in match.groups()] if match else []
