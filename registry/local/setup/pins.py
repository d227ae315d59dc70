"""Pins are the files and the pack versions that a lock file chose for one app.

They may be a stranger's. So they only complete what the app itself needs, and never add a model or a pack to it.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import httpx

from ...bundle.dependencies.deps import PackEntry, SiteFacts
from ...bundle.dependencies.requirements import Model, NodePack, file_link, with_slashes
from ...bundle.model import CheckedApp
from ...comfyui.folders import Folders
from ...comfyui.jobs import Progress
from . import model_items, namesakes, sites, substitutes
from .missing import MissingReport
from .model_items import AbsentModel
from .plan import Consent, PlanItem

_SECRET_WORDS = ("token", "key", "auth", "sig", "secret", "password", "credential")


@dataclass(frozen=True)
class Pins:
    models: list[Model]
    packs: list[NodePack]

    def of_model(self, model: Model) -> Model | None:
        for pin in self.models:
            if with_slashes(pin.path) == with_slashes(model.path) and model.folder in (None, pin.folder):
                return pin
        return None

    def contradicts(self, model: Model) -> bool:
        """Say whether a model's pin is another file than the one that its own digest names."""
        pin = self.of_model(model)
        if pin is None or not model.sha256:
            return False
        return SiteFacts(pin.sha256, pin.size).contradict(model)

    def complete(self, model: Model) -> Model:
        """Return a model with its pin's link first, and with the folder, digest and size that it lacks."""
        pin = self.of_model(model)
        if pin is None:
            return model
        links = model.links
        if pin.link and pin.link not in map(without_secrets, links):
            links = (pin.link, *links)
        if pin.sha256 and not model.sha256:
            model = replace(model, sha256=pin.sha256, size=pin.size)
        size = pin.size if model.size is None else model.size
        return replace(model, folder=model.folder or pin.folder, links=links, size=size)

    def with_pack_versions(self, app: CheckedApp) -> CheckedApp:
        """Return the app with the pinned version of each of its packs."""
        versions = {pack.name.lower(): pack.version for pack in self.packs if pack.version}
        if not versions:
            return app

        def pinned(entry: PackEntry) -> PackEntry:
            version = versions.get(entry.name.lower())
            if version is None:
                return entry
            return entry.overlaid_with(PackEntry({"version": version}))

        return app.with_deps(app.deps.with_packs(map(pinned, app.deps.custom_nodes), map(pinned, app.deps.node_packs)))


def without_secrets(link: str) -> str | None:
    """Return a link without its login and without any parameter that may let someone in, or None if it is no URL."""
    try:
        url = httpx.URL(link)
    except httpx.InvalidURL:
        return None
    plain = url
    for name in url.params:
        if any(word in name.lower() for word in _SECRET_WORDS):
            plain = plain.copy_remove_param(name)
    if url.userinfo:
        plain = plain.copy_with(userinfo=b"")
    return link if plain is url else str(plain)


def file_in_use(model: Model, report: MissingReport, folders: Folders) -> Path | None:
    """Return the file that a run loads for a model without a digest, if that is on this disk."""
    for other, substitute in report.substitutes.items():
        if (other.path, other.folder) == (model.path, model.folder):
            return namesakes.file_of(model, substitute.name, folders)
    return namesakes.file_of(model, model_items.file_to_get(model), folders)


async def find_changed(
    models: list[Model], pins: Pins, report: MissingReport, folders: Folders, progress: Progress | None
) -> list[AbsentModel]:
    """Return those of the models that ComfyUI lists whose file is gone, or is another than only their pin can tell.

    A run knows only the app's own digests, so it would not find the pinned file beside such a one.
    """
    changed = []
    for model in models:
        pinned = pins.complete(model)
        file = file_in_use(model, report, folders) or file_in_use(pinned, report, folders)
        if file is None:
            if _is_broken_link(pinned, folders):
                changed.append(AbsentModel(model))
            continue
        if model.sha256 or not pinned.sha256:
            continue
        if await namesakes.differs(file, pinned, progress) and not namesakes.is_accepted(file, pinned):
            changed.append(AbsentModel(model, file, can_lie_beside=False))
    return changed


def _is_broken_link(model: Model, folders: Folders) -> bool:
    """ComfyUI still lists a symbolic link whose file was deleted."""
    folder = substitutes.folder_of(model, folders)
    if not folder or not folders.is_here:
        return False
    return any(Path(root, with_slashes(model.path)).is_symlink() for root in folders.paths[folder])


def as_pinned(item: PlanItem, model: Model) -> PlanItem:
    """Return the item for a pinned model as the app's own `model` warrants it.

    Only the app's own digest makes another's link certain, so any other link of a lock file is a guess.
    """
    if item.own_file and not model.sha256:
        note = "Your file of that name is not the locked one: move yours away to get that."
        return replace(item, state="unavailable", note=note, path=None, asks=(), _from=())
    if item.state != "missing":
        return item
    own_links = [sites.allowed_link(file_link(link)) for link in model.links]
    if item.source in [link.url for link in own_links if link]:
        return item
    if item.origin == "this app":
        item = replace(item, origin="the lock file")
    if model.sha256 or "guesses" in item.asks:
        return item
    asks: list[Consent] = [consent for consent in item.asks if consent != "models"]
    note = f"The app itself names neither this link nor a digest. {item.note}".strip()
    return replace(item, asks=(*asks, "guesses"), note=note)
