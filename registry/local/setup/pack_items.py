"""For the node classes that ComfyUI lacks, a plan has an item for each pack that would provide them."""

from ...bundle.dependencies.from_graphs import packs_of_classes
from ...bundle.dependencies.requirements import Needs, NodePack
from ...bundle.model import CheckedApp
from ...comfyui import manager
from ...protocol.sources import PackSource
from .plan import Consent, PlanItem

_NO_PACK_KNOWN = "No pack is known to have it."
_PACK_IS_OUTDATED = "Its pack is here and lacks it: update that, or see ComfyUI's log."


def classes_without_pack(app: CheckedApp, lacks: Needs) -> list[str]:
    """Return the missing classes for which the app names no pack."""
    with_pack = set(packs_of_classes(app.workflow))
    for pack in app.needs.node_packs:
        with_pack.update(pack.classes)
    return [name for name in lacks.node_classes if name not in with_pack]


def plan_items(app: CheckedApp, lacks: Needs, sources_by_class: dict[str, list[PackSource]]) -> list[PlanItem]:
    """Return the items for an app's packs. `sources_by_class` is the registry's answer on `classes_without_pack`."""
    present_packs = [pack for pack in app.needs.node_packs if pack not in lacks.node_packs]
    present = [PlanItem("node pack", pack.name, "here") for pack in present_packs]
    guessed_names = {pack.name for pack in app.deps.packs if pack.is_guess}
    absent = {}
    for pack in lacks.node_packs:
        absent[pack.name.lower()] = _item_for_absent(pack, "this app", is_guess=pack.name in guessed_names)
    unknown = []
    outdated = []
    for name in lacks.node_classes:
        app_names_its_pack = name not in sources_by_class
        if app_names_its_pack:
            if not lacks.node_packs:
                outdated.append(PlanItem("node class", name, "unavailable", _PACK_IS_OUTDATED))
        elif sources_by_class[name]:
            best = sources_by_class[name][0]
            origin = f"the {best.origin} {best.origin_name}, for {name}"
            absent.setdefault(best.pack.lower(), _item_for_absent(NodePack.named(best.pack), origin, is_guess=True))
        else:
            unknown.append(PlanItem("node class", name, "unavailable", _NO_PACK_KNOWN))
    return [*present, *absent.values(), *unknown, *outdated]


def _item_for_absent(pack: NodePack, origin: str, is_guess: bool) -> PlanItem:
    if not manager.can_name(pack):
        return PlanItem("node pack", pack.name, "unavailable", "That is no id in Comfy's registry, and no repository.")
    release = manager.release_of(pack)
    note = f"Version {release}." if release else "Its latest version."
    asks: tuple[Consent, ...] = ("node-packs",)
    if is_guess:
        note = f"A guess. {note}"
        asks = ("node-packs", "guesses")
    return PlanItem("node pack", pack.name, "missing", note, source=pack.page, origin=origin, asks=asks, _from=pack)
