"""The commands that install, update and remove local apps."""

from dataclasses import dataclass
from functools import partial

import click

from .. import disk
from ..bundle.dependencies.requirements import Needs
from ..bundle.errors import AppError
from ..bundle.fields import split_version
from ..bundle.jsonio import Json
from ..bundle.model import CheckedApp
from ..bundle.public import checked
from ..bundle.reach.findings import Reach, describe, verdict
from ..client import Download, RegistryClient, refs
from ..client.client import other_registry
from ..local import AppStore, ComfyUI, Conflict, ConsentNeeded, LocalApp, find_update
from ..local.setup import missing
from ..local.store import app_folders, consent, versions
from ..local.store.folder import is_from_registry, stated_version
from ..local.store.state import AppState
from ..protocol.access import without_tokens
from . import coroutines, dependencies, diff, options, output, reach
from .progress_bars import progress_bar


@click.command()
@click.argument("refs", nargs=-1, required=True, metavar="REF...")
@options.apps_dir
@options.yes
@reach.allow_option
@options.comfyui
@options.registry
@options.as_json
@coroutines.asynchronous
async def install(refs: tuple[str, ...], yes: bool, allow_reach: bool, as_json: bool) -> None:
    """Install apps, each by id, slug or link, optionally @version. What they need is shown, and left to setup.

    With @version, it replaces the version that is installed, and update leaves the app until you name it.
    """
    if len(refs) == 1:
        await _install_one(AppStore(), refs[0], yes, allow_reach, as_json)
    else:
        await install_several(AppStore(), refs, yes, allow_reach, as_json)


@dataclass(frozen=True)
class _Offer:
    """An _Offer is a downloaded app that is not installed yet."""

    download: Download
    content: CheckedApp
    pin: bool
    replaced: LocalApp | None
    is_installed: bool  # in some version, and none was named
    pending: list[Reach]


async def _fetch_offer(store: AppStore, ref: str) -> _Offer:
    registry, ref = refs.locate(ref)
    async with other_registry(registry) as client:
        with progress_bar(of_bytes=True) as report:
            download = await client.download(ref, progress=partial(report, "Downloading"))
    _, version = split_version(ref)
    pin = version is not None
    replaced = versions.replaced_by(store, download) if pin else None
    is_installed = not pin and app_folders.has(store.root, download.app.id)
    content = checked(download.bundle)
    pending = consent.pending_for_install(store.root / download.app.id, content)
    return _Offer(download, content, pin, replaced, is_installed, pending)


async def _show_offer(offer: _Offer, lacks: Needs | None, stderr: bool) -> None:
    _show_download(offer.download, offer.content, lacks, stderr)
    if offer.replaced:
        await _show_replacement(offer.replaced, offer.download, stderr)


def _confirm_install(question: str, yes: bool) -> None:
    if yes:
        return
    if not output.can_ask():
        raise click.ClickException("there is no terminal to ask on: add --yes to install")
    output.confirm(f"{question} Models and node packs are not installed.")


def _install_offer(store: AppStore, offer: _Offer, lacks: Needs | None, allowed_reach: set[str]) -> Json:
    """Install an app, and return the facts of it that --json gives."""
    app = store.install(offer.download, upgrade=bool(offer.replaced), pin=offer.pin, allow_reach=allowed_reach)
    return {
        "id": app.id,
        "slug": app.slug,
        "version": app.version,
        "path": str(app.path),
        "deps": offer.content.manifest.deps,
        "spends_credits": offer.content.needs.credits,
        "reach": [finding.as_json() for finding in offer.content.reach],
        "missing": lacks.as_json() if lacks else None,
    }


async def _install_one(store: AppStore, ref: str, yes: bool, allow_reach: bool, as_json: bool) -> None:
    offer = await _fetch_offer(store, ref)
    download = offer.download
    if offer.is_installed:
        raise Conflict(f"app id already exists: {download.app.slug} is installed, and `comfy-apps update` updates it")

    output.warn(download.bundle.warnings)
    lacks = await dependencies.lacking(offer.content)
    will_ask = not yes and output.can_ask()
    if will_ask or not as_json:
        await _show_offer(offer, lacks, stderr=as_json)
    _confirm_install("Install this app?", yes)
    allowed = _ask_about_reach(offer.content, offer.pending, allow_reach)
    facts = _install_offer(store, offer, lacks, allowed)
    output.done(as_json, f"Installed {_title(download)} in {facts['path']}", **facts)


async def install_several(
    store: AppStore, app_refs: tuple[str, ...], yes: bool, allow_reach: bool, as_json: bool
) -> None:
    """Install several apps after one question. One that fails is named at the end, and the rest go on."""
    offers, results = await _fetch_offers(store, app_refs)
    async with ComfyUI() as comfyui:
        all_lacks = await missing.find_for_each(comfyui, [offer.content for offer in offers])
    for offer, lacks in zip(offers, all_lacks, strict=True):
        output.warn(offer.download.bundle.warnings)
        await _show_offer(offer, lacks, stderr=as_json)
        if offer.pending:
            lines = [describe(finding, offer.content.prompt) for finding in offer.pending]
            reach.show_needed(lines, offer.download.app.slug)
    if offers:
        _confirm_install(f"Install {', '.join(_title(offer.download) for offer in offers)}?", yes)
    is_reach_allowed = reach.allows([offer.download.app.slug for offer in offers if offer.pending], allow_reach)

    for offer, lacks in zip(offers, all_lacks, strict=True):
        allowed = consent.identities_of(offer.pending) if is_reach_allowed else set()
        try:
            facts = _install_offer(store, offer, lacks, allowed)
        except AppError as error:
            results.append(_failure(offer.download.app.slug, error))
            continue
        results.append({**facts, "status": "installed"})
        output.say(f"Installed {_title(offer.download)} in {facts['path']}", stderr=as_json)

    failures = [result["error"] for result in results if "error" in result]
    if as_json:
        output.print_json({"ok": not failures, "apps": results})
    if failures:
        raise click.ClickException(f"could not install {'; '.join(failures)}")


async def _fetch_offers(store: AppStore, app_refs: tuple[str, ...]) -> tuple[list[_Offer], list[Json]]:
    """Return an offer for each distinct app that can be installed, and the results of the others."""
    offers: dict[str, _Offer] = {}
    results = []
    for ref in dict.fromkeys(app_refs):
        try:
            offer = await _fetch_offer(store, ref)
        except AppError as error:
            results.append(_failure(without_tokens(ref), error))
            continue
        card = offer.download.app
        if offer.is_installed:
            output.say(f"{card.slug} is installed already, and `comfy-apps update` updates it.", stderr=True)
            results.append({"id": card.id, "slug": card.slug, "status": "present"})
            continue
        earlier = offers.get(card.id)
        if earlier and earlier.download.sha256 != offer.download.sha256:
            raise Conflict(f"two versions of {card.slug} are named, and only one can be installed")
        if earlier is None or offer.pin:
            offers[card.id] = offer
    return list(offers.values()), results


def _failure(ref: str, error: AppError) -> Json:
    return {"ref": ref, "status": "failed", "error": f"{ref}: {error}"}


def _ask_about_reach(content: CheckedApp, pending: list[Reach], allow_reach: bool) -> set[str]:
    """Return the identities of what the user allows, which is all that is pending, or else stop the command."""
    if not pending:
        return set()
    return reach.ask(ConsentNeeded(content.manifest.name, pending, content.prompt), allow_reach)


def _title(download: Download) -> str:
    return f"{download.app.slug}@{download.version}"


def _show_download(download: Download, content: CheckedApp, lacks: Needs | None, stderr: bool) -> None:
    output.say(f"{content.manifest.name} ({_title(download)}) by {download.app.creator}", "bold", stderr)
    dependencies.show(content.needs, stderr)
    dependencies.show_lacking(content, lacks, stderr)
    output.say(verdict(content.prompt, content.reach), stderr=stderr)


async def _show_replacement(installed: LocalApp, download: Download, stderr: bool) -> None:
    installed_version = stated_version(installed)
    if installed_version == download.version:
        output.say(f"Version {installed_version} is here already, and is installed afresh.", stderr=stderr)
    else:
        output.say(f"It replaces version {installed_version}.", stderr=stderr)
    _show_changes(await versions.version_changes(installed, download), stderr)


@dataclass(frozen=True)
class _UpdateFlags:
    dry: bool
    yes: bool
    allow_reach: bool
    as_json: bool


@click.command()
@click.argument("refs", nargs=-1, metavar="[REF]...")
@click.option("--dry", is_flag=True, help="Show what would change, and change nothing.")
@options.apps_dir
@options.yes
@reach.allow_option
@options.registry
@options.as_json
@coroutines.asynchronous
async def update(refs: tuple[str, ...], dry: bool, yes: bool, allow_reach: bool, as_json: bool) -> None:
    """Bring installed apps to their latest version: all, or those named.

    An app that was installed @version is left unless it is named. It asks first if the new version adds reach, a
    node pack or the spending of credits, and on a terminal also if it adds a model.
    """
    flags = _UpdateFlags(dry, yes, allow_reach, as_json)
    store = AppStore()
    apps = [store.get(ref) for ref in refs]
    if not refs:
        apps = [app for app in store.apps() if is_from_registry(app)]

    results = []
    async with RegistryClient() as client:
        for app in apps:
            result: Json = {"id": app.id, "slug": app.slug, "previous": app.version, "version": app.version}
            if app.pinned and not refs:
                result["status"] = "pinned"
            else:
                result |= await _try_update(store, client, app, flags)
            results.append(result)

    if as_json:
        output.print_json({"apps": results})
    elif results:
        rows = [(row["slug"] or row["id"], row["previous"], row["version"], row["status"]) for row in results]
        output.table(("App", "Was", "Now", "Status"), rows)
    else:
        output.say(f"No app from a registry is installed in {store.root}")
    failures = [result["error"] for result in results if "error" in result]
    if failures:
        raise click.ClickException(f"could not update {'; '.join(failures)}")


async def _try_update(store: AppStore, client: RegistryClient, app: LocalApp, flags: _UpdateFlags) -> Json:
    """Update an app and return its status. A failure is a status too, so that the other apps still get theirs."""
    try:
        return await _update(store, client, app, flags)
    except (AppError, click.ClickException) as error:
        cause = str(error)
    except OSError as error:
        cause = disk.describe_error(error)
    return {"status": "failed", "error": f"{app.slug or app.name}: {cause}"}


async def _update(store: AppStore, client: RegistryClient, app: LocalApp, flags: _UpdateFlags) -> Json:
    download = await find_update(client, app)
    if download is None:
        if app.pinned and not flags.dry:
            app_folders.change(store.root, app.id, state=AppState(pinned=False))
        return {"status": "current"}
    changes = await versions.version_changes(app, download)
    stderr = flags.as_json
    output.say(f"New in {_title(download)}:", "bold", stderr)
    _show_changes(changes, stderr)
    if changes.needs_more:
        output.say(f"{_title(download)} also needs:", "bold", stderr)
        dependencies.show(changes.needs, stderr)
    if flags.dry:
        return {"status": "available", "latest": download.version, **diff.diff_as_json(changes.diff)}

    if not flags.yes:
        _confirm_new_needs(changes)
    allowed = _ask_about_reach(changes.content, changes.pending, flags.allow_reach)
    updated = store.install(download, upgrade=True, allow_reach=allowed)
    return {"status": "updated", "version": updated.version}


def _confirm_new_needs(changes: versions.VersionChanges) -> None:
    must_ask = bool(changes.diff.new_packs) or changes.diff.starts_spending
    if must_ask and not output.can_ask():
        raise click.ClickException("it adds a node pack or credits, and there is no terminal to ask on: add --yes")
    if output.can_ask() and (must_ask or changes.needs_more):
        output.confirm("Update it?")


def _show_changes(changes: versions.VersionChanges, stderr: bool) -> None:
    for version, changelog in changes.changelogs.items():
        output.say(f"Version {version}: {changelog}", stderr=stderr)
    diff.show(changes.diff, stderr)


@click.command()
@click.argument("ref")
@options.apps_dir
@options.yes
@options.registry
@options.as_json
def remove(ref: str, yes: bool, as_json: bool) -> None:
    """Delete a local app. On a terminal it asks first if the app was made here."""
    store = AppStore()
    app = store.get(ref)
    if not is_from_registry(app) and not yes and output.can_ask():
        output.confirm(f'"{app.name}" was made here, and this may be its only copy. Delete it?')
    store.remove(ref)
    output.done(as_json, f'Removed "{app.name}" from {store.root}', id=app.id)
