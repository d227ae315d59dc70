"""A plan has an item for each node pack of an app, and for each missing node class that no pack would bring."""

from dataclasses import dataclass, replace
from pathlib import Path

from ...bundle.dependencies.from_graphs import is_core_pack, packs_of_classes
from ...bundle.dependencies.requirements import Needs, NodePack, file_name
from ...bundle.fields import excerpt
from ...bundle.model import CheckedApp
from ...comfyui import manager
from ...comfyui.folders import Folders
from ...comfyui.manager import InstalledPack, Manager
from ...protocol.sources import PackSource
from .plan import Consent, PlanItem

_NO_PACK_KNOWN = "No pack is known to have it."
_PACK_IS_OUTDATED = "One of the app's packs may have it: update those, or see ComfyUI's log."
_ENABLE_MANAGER = (
    "ComfyUI-Manager is not running. In ComfyUI's folder and with its Python, run "
    "`python -m pip install -r manager_requirements.txt`; start ComfyUI with --enable-manager; then set up again."
)


@dataclass(frozen=True)
class PackHost:
    """A PackHost is what is known of the node packs of one ComfyUI."""

    manager: Manager | None
    folders: Folders
    must_match: bool = False  # whether a pack that works is still brought to the version of a lock file

    def has_folder_of(self, pack: NodePack) -> bool:
        if not self.folders.is_here:
            return False
        name = file_name(pack.name).lower()
        roots = [Path(root) for root in self.folders.paths.get("custom_nodes", [])]
        return any(entry.name.lower() == name for root in roots for entry in root.glob("*"))


def classes_by_pack(app: CheckedApp) -> dict[NodePack, set[str]]:
    """Return the app's packs, each with those of its classes that it is known to have."""
    named_by_nodes = packs_of_classes(app.workflow, app.prompt)
    classes = {}
    for pack in app.needs.node_packs:
        if not is_core_pack(pack.name):
            named = {name for name, owner in named_by_nodes.items() if owner.lower() == pack.name.lower()}
            classes[pack] = set(pack.classes) or named.intersection(app.needs.node_classes)
    return classes


def classes_without_pack(app: CheckedApp, lacks: Needs) -> list[str]:
    """Return the missing classes for which the app names no pack."""
    with_pack = set().union(*classes_by_pack(app).values())
    return [name for name in lacks.node_classes if name not in with_pack]


async def plan_items(
    app: CheckedApp, lacks: Needs, sources_by_class: dict[str, list[PackSource]], host: PackHost
) -> list[PlanItem]:
    """Return the items for an app's packs. `sources_by_class` is the registry's answer on classes without a pack."""
    guessed_names = {pack.name for pack in app.deps.packs if pack.is_guess}
    classes_of = classes_by_pack(app)
    packs: dict[str, PlanItem] = {}
    for pack, classes in classes_of.items():
        lacking = sorted(classes.intersection(lacks.node_classes))
        may_have_a_lacking_class = not classes and bool(sources_by_class) and pack in lacks.node_packs
        if lacking or may_have_a_lacking_class:
            item = await _item_for_lacking(pack, lacking, host, "this app", is_guess=pack.name in guessed_names)
        else:
            item = _item_for_present(pack, host)
        packs[pack.name.lower()] = item

    unknown = []
    for name, sources in sources_by_class.items():
        if not sources:
            note = _NO_PACK_KNOWN if all(classes_of.values()) else _PACK_IS_OUTDATED
            unknown.append(PlanItem("node class", name, "unavailable", note))
            continue
        best = sources[0]
        listed = packs.get(best.pack.lower())
        if listed is None or listed.state == "here":
            origin = f"the {best.origin} {best.origin_name}, for {name}"
            pack = NodePack.named(best.pack)
            packs[best.pack.lower()] = await _item_for_lacking(pack, [name], host, origin, is_guess=True)
    return [*packs.values(), *unknown]


def _item_for_present(pack: NodePack, host: PackHost) -> PlanItem:
    """A pack that has all the app's classes is left as it is, whatever its version, unless a lock file names that."""
    present = PlanItem("node pack", pack.name, "here")
    installed = host.manager.installed(pack) if host.manager else None
    if not host.manager or not installed:
        if host.must_match and pack.version:
            return replace(present, note="Only ComfyUI-Manager could tell whether it is the locked version.")
        return present
    here = f"Version {excerpt(installed.version)} is here"
    release = manager.release_of(pack)
    if not host.must_match:
        if release and installed.version != release:
            return replace(present, note=f"{here}, and stays. The app was made with {release}.")
        return present

    if pack.version in (None, installed.version):
        if host.manager.awaits_restart(installed):
            return replace(present, state="restart", note=f"{here}. Restart ComfyUI to load it.")
        return present
    differs = f"{here}, and the lock file has {excerpt(pack.version)}"
    if not release or not host.manager.can_install or not installed.is_named(pack.name):
        return replace(present, state="unavailable", note=f"{differs}: change it by hand, then restart ComfyUI.")
    offer = replace(present, state="missing", source=pack.page, origin="the lock file", _from=pack)
    note = f"{differs}, which would replace it for all your workflows."
    return replace(offer, note=note, asks=("node-packs", "pack-versions"))


async def _item_for_lacking(
    pack: NodePack, lacking: list[str], host: PackHost, origin: str, is_guess: bool
) -> PlanItem:
    if not manager.can_name(pack):
        return PlanItem("node pack", pack.name, "unavailable", "That is no id in Comfy's registry, and no repository.")
    asks: tuple[Consent, ...] = ("node-packs", "guesses") if is_guess else ("node-packs",)
    offer = PlanItem("node pack", pack.name, "missing", source=pack.page, origin=origin, asks=asks, _from=pack)

    installed = host.manager.installed(pack) if host.manager else None
    if host.manager and installed:
        return await _item_for_installed(offer, pack, lacking, host.manager, installed)
    if host.has_folder_of(pack):
        note = (
            f"It is in custom_nodes, and ComfyUI lacks {_listed(lacking)}. Restart ComfyUI. If that does not help, "
            "its log says whether the pack failed to import; otherwise update the pack."
        )
        return _left_to_user(offer, note)

    release = manager.release_of(pack)
    version = f"Version {release}." if release else "Its latest version."
    if is_guess:
        version = f"A guess. {version}"
    steps = _steps_by_hand(pack, host.manager)
    if steps:
        return _left_to_user(offer, f"{version} {steps}")
    return replace(offer, note=version)


async def _item_for_installed(
    offer: PlanItem, pack: NodePack, lacking: list[str], running: Manager, installed: InstalledPack
) -> PlanItem:
    """Return the item for a pack that is on the disk, of which ComfyUI lacks nodes all the same."""
    here = f"Version {excerpt(installed.version)} is here"
    if not installed.is_enabled:
        return _left_to_user(offer, f"{here}, but disabled. Enable it in ComfyUI-Manager, then restart ComfyUI.")
    if running.awaits_restart(installed):
        return PlanItem("node pack", pack.name, "restart", f"{here}. Restart ComfyUI to load it.")

    error = await running.import_error(installed)
    if error:
        trouble = f"{here}, and fails to import: {error.rstrip('.')}."
        advice = "Mend that, as with Try fix in ComfyUI-Manager, then restart ComfyUI."
    else:
        trouble = f"{here}, and ComfyUI lacks {_listed(lacking)}."
        advice = "See ComfyUI's log, or update the pack in ComfyUI-Manager."

    release = manager.release_of(pack)
    if not release or release == installed.version:
        return _left_to_user(offer, f"{trouble} {advice}")
    if not running.can_install or not installed.is_named(pack.name):
        return _left_to_user(offer, f"{trouble} The app was made with {release}. {advice}")
    note = f"{trouble} Version {release}, which the app was made with, would replace it for all your workflows."
    return replace(offer, note=note, asks=(*offer.asks, "pack-versions"))


def _steps_by_hand(pack: NodePack, running: Manager | None) -> str | None:
    """Return what the user must do for a pack that Manager cannot be asked to install."""
    if pack.repository:
        return (
            f"In ComfyUI's custom_nodes, run `git clone {pack.page}`; with ComfyUI's Python, install the pack's "
            "requirements.txt if it has one; then restart ComfyUI."
        )
    if running is None:
        return _ENABLE_MANAGER
    if not running.can_install:
        return f"In ComfyUI, open Manager, then Custom Nodes Manager; install {pack.name}; then restart ComfyUI."
    return None


def _left_to_user(offer: PlanItem, note: str) -> PlanItem:
    return replace(offer, state="unavailable", note=note, asks=(), _from=())


def _listed(classes: list[str]) -> str:
    return excerpt(", ".join(classes), 200) or "some of the app's nodes"
