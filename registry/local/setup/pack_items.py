"""The plan for the node classes that ComfyUI lacks: the packs that have them."""

from ...bundle.dependencies.from_graphs import packs_of_classes
from ...bundle.dependencies.requirements import Needs, NodePack
from ...bundle.model import CheckedApp
from ...comfyui import manager
from ...protocol.sources import PackSource
from .plan import PlanItem


def unexplained(app: CheckedApp, lacks: Needs) -> list[str]:
    """The missing classes for which the app names no pack."""
    named = {*packs_of_classes(app.workflow), *(name for pack in app.needs.node_packs for name in pack.classes)}
    return [name for name in lacks.node_classes if name not in named]


def items(app: CheckedApp, lacks: Needs, answers: dict[str, list[PackSource]]) -> list[PlanItem]:
    by_folder = {pack.name for pack in app.deps.packs if pack.is_guess}
    found = {pack.name.lower(): _item(pack, "this app", pack.name in by_folder) for pack in lacks.node_packs}
    unknown = []
    for name in lacks.node_classes:
        if name not in answers:  # the app names its pack
            continue
        if best := next(iter(answers[name]), None):
            origin = f"the {best.origin} {best.origin_name}, for {name}"
            found.setdefault(best.pack.lower(), _item(NodePack.named(best.pack), origin, is_guess=True))
        else:
            unknown.append(PlanItem("node class", name, "unavailable", "No pack is known to have it."))
    outdated = [
        PlanItem("node class", name, "unavailable", "Its pack is here and lacks it: update that, or see ComfyUI's log.")
        for name in lacks.node_classes
        if name not in answers and not lacks.node_packs
    ]
    here = [PlanItem("node pack", pack.name, "here") for pack in app.needs.node_packs if pack not in lacks.node_packs]
    return [*here, *found.values(), *unknown, *outdated]


def _item(pack: NodePack, origin: str, is_guess: bool) -> PlanItem:
    if not manager.can_name(pack):
        return PlanItem("node pack", pack.name, "unavailable", "That is no id in Comfy's registry, and no repository.")
    version = f"Version {release}." if (release := manager.release_of(pack)) else "Its latest version."
    return PlanItem(
        "node pack",
        pack.name,
        "missing",
        note=f"A guess. {version}" if is_guess else version,
        source=pack.page,
        origin=origin,
        asks=("node-packs", "guesses") if is_guess else ("node-packs",),
        _from=pack,
    )
