"""The installed apps are resolved into a lock file here, with the files and packs that this ComfyUI has for them."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, replace

from ...bundle.dependencies.requirements import Model, with_slashes
from ...bundle.errors import AppError
from ...bundle.jsonio import Json, member
from ...bundle.model import CheckedApp
from ...bundle.public import checked
from ...client import RegistryError
from ...client.client import other_registry
from ...comfyui.connection import ComfyUI
from ...comfyui.jobs import Progress
from ..publishing.publish_status import differs_from_published
from ..setup import digests, missing, model_items, namesakes, pack_items, planner, sites, substitutes
from ..setup.lookup import ModelLookup, Question
from ..setup.pins import Pins, file_in_use, without_secrets
from ..setup.planner import Host
from ..store.app_store import AppStore
from ..store.folder import LocalApp, is_from_registry, read_checked
from .lock_file import LockedApp, LockedModel, LockedPack, LockFile


@dataclass(frozen=True)
class LeftOut:
    name: str
    reason: str


@dataclass(frozen=True)
class Locked:
    """Locked is a new lock file, with the apps that it lacks and with what another machine could not match."""

    file: LockFile
    left_out: list[LeftOut]
    warnings: list[str]

    def as_json(self) -> Json:
        left_out = [vars(app) for app in self.left_out]
        return {"lock": self.file.as_json(), "left_out": left_out, "warnings": self.warnings}


async def make_lock(
    store: AppStore,
    comfyui: ComfyUI,
    *,
    only: Collection[str] | None = None,
    previous: LockFile | None = None,
    progress: Progress | None = None,
) -> Locked:
    """Return the lock of a store's apps, or `only` of those with these ids.

    What this machine cannot tell of a model is kept from the `previous` lock.
    """
    releases = []
    left_out = []
    warnings = []
    for app in await asyncio.to_thread(store.apps):
        if only is not None and app.id not in only:
            continue
        release = await _release_of(app)
        if isinstance(release, LeftOut):
            left_out.append(release)
            continue
        releases.append(release)
        if await asyncio.to_thread(differs_from_published, app):
            warnings.append(f'"{app.name}" is locked as it was published, without your changes since.')

    host = await planner.read_host(comfyui, [content for _, content in releases])
    resolver = _Resolver(host, progress)
    earlier = {}
    if previous:
        earlier = {(app.registry, app.id, app.version, app.sha256): app for app in previous.apps}
    apps = []
    for entry, content in releases:
        # Its slug is kept too, or machines that installed it before and after a rename would undo each other's lock.
        entry = earlier.get((entry.registry, entry.id, entry.version, entry.sha256), entry)
        pins = entry.pins
        models = await resolver.models(entry, content, pins)
        packs = await resolver.packs(content, pins)
        apps.append(entry.model_copy(update={"models": models, "node_packs": packs}))
    apps.sort(key=lambda app: (app.slug, app.id))
    return Locked(LockFile(comfyui=host.system.version or None, apps=apps), left_out, warnings + resolver.warnings)


def published_version(app: LocalApp) -> int | None:
    """Return the version as which an app that was made here was last published."""
    version = member(app.manifest, "published").get("publishedVersion")
    return version if type(version) is int else None


async def _release_of(app: LocalApp) -> tuple[LockedApp, CheckedApp] | LeftOut:
    """Return the published version that stands for a local app, with its content."""
    if not is_from_registry(app):
        return await _release_of_own(app)
    if not (app.registry and app.version and app.sha256):
        return LeftOut(app.name, "its registry and digest were not recorded, which `comfy-apps update` does")
    try:
        content = await asyncio.to_thread(read_checked, app)
    except AppError as error:
        raise AppError(f'"{app.name}" cannot be locked, so install it again or remove it: {error}') from None
    slug = app.slug or app.id
    return LockedApp(slug=slug, id=app.id, registry=app.registry, version=app.version, sha256=app.sha256), content


async def _release_of_own(app: LocalApp) -> tuple[LockedApp, CheckedApp] | LeftOut:
    version = published_version(app)
    if version is None:
        return LeftOut(app.name, "it was never published, as far as its folder records")
    async with other_registry(None) as client:
        try:
            download = await client.download(f"{app.id}@{version}")
        except RegistryError as error:
            if error.status not in (404, 410):
                raise
            return LeftOut(app.name, f"{client.url} does not have its version {version}")
    entry = LockedApp(
        slug=download.app.slug, id=app.id, registry=download.registry, version=version, sha256=download.sha256
    )
    return entry, checked(download.bundle)


class _Resolver:
    def __init__(self, host: Host, progress: Progress | None) -> None:
        self.warnings: list[str] = []
        self._host = host
        self._progress = progress
        self._lookup = ModelLookup()

    async def models(self, app: LockedApp, content: CheckedApp, earlier: Pins) -> list[LockedModel]:
        report = await self._host.find_missing(content)
        locked = []
        for stated in missing.wanted_models(content, self._host.object_info):
            model = await self._with_file_here(app, stated, report)
            if not earlier.contradicts(model):
                model = earlier.complete(model)
            model = await self._with_link(app, model)
            model = await self._with_site_facts(model)
            link = without_secrets(model.link) if model.link else None
            if not link:
                self.warnings.append(f"{app.slug}: no link is known for {model.path}, so sync may not find it.")
            if not model.sha256:
                self.warnings.append(f"{app.slug}: no digest is known for {model.path}, so sync cannot check it.")
            folder = model.folder or substitutes.folder_of(model, self._host.folders)
            name = with_slashes(model.path)
            locked.append(LockedModel(name=name, folder=folder, url=link, sha256=model.sha256, size=model.size))
        return sorted(locked, key=lambda model: (model.folder or "", model.name))

    async def packs(self, content: CheckedApp, earlier: Pins) -> list[LockedPack]:
        """Return an app's packs, each at the version that is installed, or else at the one that was last named."""
        locked = []
        for pack in pack_items.classes_by_pack(earlier.with_pack_versions(content)):
            running = await self._host.manager()
            installed = running.installed(pack) if running else None
            version = pack.version
            if installed and installed.version != "unknown":
                version = installed.version
            locked.append(LockedPack(name=pack.name, version=version))
        return sorted(locked, key=lambda pack: pack.name.lower())

    async def _with_file_here(self, app: LockedApp, model: Model, report: missing.MissingReport) -> Model:
        """Return a model with the digest and size of its file. The app's own digest counts for more."""
        file = file_in_use(model, report, self._host.folders)
        if file is None:
            return model
        digest = await digests.of_file(file, self._progress)
        if model.sha256 in (None, digest):
            return replace(model, sha256=digest, size=file.stat().st_size)
        if namesakes.is_accepted(file, model):
            self.warnings.append(f"{app.slug}: the creator's {model.path} is locked, and not your own file.")
        return model

    async def _with_link(self, app: LockedApp, model: Model) -> Model:
        """Return a model with a link: its own, or else one that its registry knows for the same digest."""
        if model.links or not model.sha256:
            return model
        sources = await planner.ask_registry(app.registry, [model], [], self.warnings)
        links = sorted(source.url for source in sources.models[0] if source.match == "digest")
        return replace(model, links=tuple(filter(sites.allowed_link, links)))

    async def _with_site_facts(self, model: Model) -> Model:
        link = sites.allowed_link(model.link) if model.link else None
        if model.sha256 or link is None:
            return model
        question = Question(link, model_items.file_to_get(model), None)
        answer = (await self._lookup.ask([question])).get(question)
        return answer.facts.complete(model) if answer else model
