"""The commands that install, update, list and remove local apps."""

from dataclasses import asdict
from functools import partial

import click

from .. import disk
from ..bundle.dependencies.requirements import Needs
from ..bundle.errors import AppError
from ..bundle.jsonio import Json
from ..bundle.model import CheckedApp
from ..bundle.public import checked
from ..client import Download, RegistryClient, refs
from ..client.client import other_registry
from ..client.refs import split_version
from ..local import AppStore, Conflict, LocalApp, find_update
from ..local.store import app_folders, versions
from ..local.store.folder import is_from_registry, stated_version, with_facts
from ..local.store.state import AppState
from . import dependencies, options, output


@click.command()
@click.argument("ref")
@options.apps_dir
@options.yes
@options.comfyui
@options.registry
@options.as_json
@options.asynchronous
async def install(ref: str, yes: bool, as_json: bool) -> None:
    """Install an app, by id, slug or link, optionally @version. What it needs is shown, and left to setup.

    With @version, it replaces the version that is installed, and update leaves the app until you name it.
    """
    store = AppStore()
    registry, ref = refs.locate(ref)
    async with other_registry(registry) as client:
        with output.progress_bar(of_bytes=True) as report:
            download = await client.download(ref, progress=partial(report, "Downloading"))

    _, version = split_version(ref)
    pin = version is not None
    replaced = versions.replaced_by(store, download) if pin else None
    if not pin and app_folders.has(store.root, download.app.id):
        raise Conflict(f"app id already exists: {download.app.slug} is installed, and `comfy-apps update` updates it")

    output.warn(download.bundle.warnings)
    content = checked(download.bundle)
    lacks = await dependencies.lacking(content)
    will_ask = not yes and output.can_ask()
    if will_ask or not as_json:
        _show_download(download, content, lacks, stderr=as_json)
        if replaced:
            await _show_replacement(replaced, download, stderr=as_json)
    if will_ask:
        output.confirm("Install this app? Models and node packs are not installed.")
    elif not yes:
        raise click.ClickException("there is no terminal to ask on: add --yes to install")

    app = store.install(download, upgrade=bool(replaced), pin=pin)
    output.done(
        as_json,
        f"Installed {_title(download)} in {app.path}",
        id=app.id,
        slug=app.slug,
        version=app.version,
        path=str(app.path),
        deps=content.manifest.deps,
        spends_credits=content.needs.credits,
        missing=lacks.as_json() if lacks else None,
    )


def _title(download: Download) -> str:
    return f"{download.app.slug}@{download.version}"


def _show_download(download: Download, content: CheckedApp, lacks: Needs | None, stderr: bool) -> None:
    output.say(f"{content.manifest.name} ({_title(download)}) by {download.app.creator}", "bold", stderr)
    dependencies.show(content.needs, stderr)
    dependencies.show_lacking(content, lacks, stderr)


async def _show_replacement(installed: LocalApp, download: Download, stderr: bool) -> None:
    installed_version = stated_version(installed)
    if installed_version == download.version:
        output.say(f"Version {installed_version} is here already, and is installed afresh.", stderr=stderr)
    else:
        output.say(f"It replaces version {installed_version}.", stderr=stderr)
    _show_changes(await versions.version_changes(installed, download), stderr)


@click.command()
@click.argument("refs", nargs=-1, metavar="[REF]...")
@options.apps_dir
@options.yes
@options.registry
@options.as_json
@options.asynchronous
async def update(refs: tuple[str, ...], yes: bool, as_json: bool) -> None:
    """Bring installed apps to their latest version: all, or those named.

    An app that was installed @version is left unless it is named. On a terminal it asks first if the new version
    needs a model or node pack that the old one did not.
    """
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
                result |= await _try_update(store, client, app, yes, stderr=as_json)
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


async def _try_update(store: AppStore, client: RegistryClient, app: LocalApp, yes: bool, stderr: bool) -> Json:
    """Update an app and return its status. A failure is a status too, so that the other apps still get theirs."""
    try:
        return await _update(store, client, app, yes, stderr)
    except (AppError, click.ClickException) as error:
        cause = str(error)
    except OSError as error:
        cause = disk.describe_error(error)
    return {"status": "failed", "error": f"{app.slug or app.name}: {cause}"}


async def _update(store: AppStore, client: RegistryClient, app: LocalApp, yes: bool, stderr: bool) -> Json:
    download = await find_update(client, app)
    if download is None:
        if app.pinned:
            app_folders.change(store.root, app.id, state=AppState(pinned=False))
        return {"status": "current"}
    changes = await versions.version_changes(app, download)
    if changes.changelogs or changes.inputs:
        output.say(f"New in {_title(download)}:", "bold", stderr)
        _show_changes(changes, stderr)
    if changes.needs_more:
        output.say(f"{_title(download)} also needs:", "bold", stderr)
        dependencies.show(changes.needs, stderr)
        if not yes and output.can_ask():
            output.confirm("Update it?")
    updated = store.install(download, upgrade=True)
    return {"status": "updated", "version": updated.version}


def _show_changes(changes: versions.VersionChanges, stderr: bool) -> None:
    for version, changelog in changes.changelogs.items():
        output.say(f"Version {version}: {changelog}", stderr=stderr)
    for change in changes.inputs:
        output.say(f"The input {change}.", stderr=stderr)


@click.command("list")
@click.option("--offline", is_flag=True, help="Do not ask the registries for updates.")
@options.apps_dir
@options.registry
@options.as_json
@options.asynchronous
async def list_apps(offline: bool, as_json: bool) -> None:
    """List the local apps, with a mark on each that has an update, or whose version was yanked or removed."""
    store = AppStore()
    apps = store.apps()
    async with RegistryClient() as client:
        standings = await versions.version_statuses(client, [] if offline else apps)
    if as_json:
        entries = [_app_as_json(app, standings.get(app.id)) for app in apps]
        output.print_json({"apps": entries, "apps_dir": str(store.root)})
        return
    rows = []
    for app in apps:
        marks = _marks(app, standings.get(app.id), offline)
        rows.append((app.name, app.slug, stated_version(app), marks, app.id))
    if rows:
        output.table(("Name", "Slug", "Version", "", "Id"), rows)
    noun = "app" if len(apps) == 1 else "apps"
    output.say(f"{len(apps)} {noun} in {store.root}", "dim")


def _app_as_json(app: LocalApp, standing: versions.VersionStatus | None) -> Json:
    return {**with_facts(app), "pinned": app.pinned, "standing": asdict(standing) if standing else None}


def _marks(app: LocalApp, standing: versions.VersionStatus | None, offline: bool) -> str:
    marks = []
    if app.pinned:
        marks.append("pinned")
    if standing is None:
        if app.registry and not offline:
            marks.append("not checked")
    elif standing.mark != "current":
        if standing.mark != "update":
            marks.append(standing.mark)
        if standing.latest:
            marks.append(f"update to {standing.latest}")
    return ", ".join(marks)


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


COMMANDS = [install, update, list_apps, remove]
