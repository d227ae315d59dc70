from dataclasses import asdict
from functools import partial

import click

from .. import disk
from ..bundle.errors import AppError
from ..bundle.jsonio import Json
from ..bundle.public import checked
from ..client import RegistryClient, links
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
    store, (registry, ref) = AppStore(), links.locate(ref)
    async with other_registry(registry) as client:
        with output.progress_bar(of_bytes=True) as report:
            download = await client.download(ref, progress=partial(report, "Downloading"))
    title = f"{download.app.slug}@{download.version}"
    pin = split_version(ref)[1] is not None
    replaced = versions.replaced_by(store, download) if pin else None
    if not pin and app_folders.has(store.root, download.app.id):
        raise Conflict(f"app id already exists: {download.app.slug} is installed, and `comfy-apps update` updates it")
    output.warn(download.bundle.warnings)
    lacks = await dependencies.lacking(content := checked(download.bundle))
    if not as_json or (not yes and output.can_ask()):
        output.say(f"{content.manifest.name} ({title}) by {download.app.creator}", "bold", as_json)
        dependencies.show(content.needs, stderr=as_json)
        dependencies.show_lacking(content, lacks, stderr=as_json)
        if replaced:
            here = stated_version(replaced)
            again = f"Version {here} is here already, and is installed afresh."
            output.say(again if here == download.version else f"It replaces version {here}.", stderr=as_json)
            _show_changes(await versions.news(replaced, download), as_json)
    if not yes and not output.can_ask():
        raise click.ClickException("there is no terminal to ask on: add --yes to install")
    if not yes:
        output.confirm("Install this app? Models and node packs are not installed.")
    app = store.install(download, upgrade=bool(replaced), pin=pin)
    facts = {"id": app.id, "slug": app.slug, "version": app.version, "path": str(app.path)}
    more = {
        "deps": content.manifest.deps,
        "spends_credits": content.needs.credits,
        "missing": lacks and lacks.as_json(),
    }
    output.done(as_json, f"Installed {title} in {app.path}", **facts, **more)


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
    store, results = AppStore(), []
    chosen = [store.get(ref) for ref in refs] or [app for app in store.apps() if is_from_registry(app)]
    async with RegistryClient() as client:
        for app in chosen:
            result: Json = {"id": app.id, "slug": app.slug, "previous": app.version, "version": app.version}
            try:
                result |= (
                    {"status": "pinned"} if app.pinned and not refs else await _update(store, client, app, yes, as_json)
                )
            except (AppError, click.ClickException) as error:
                result |= {"status": "failed", "error": f"{app.slug or app.name}: {error}"}
            except OSError as error:
                result |= {"status": "failed", "error": f"{app.slug or app.name}: {disk.in_words(error)}"}
            results.append(result)
    if as_json:
        output.print_json({"apps": results})
    elif results:
        rows = [(r["slug"] or r["id"], r["previous"], r["version"], r["status"]) for r in results]
        output.table(("App", "Was", "Now", "Status"), rows)
    else:
        output.say(f"No app from a registry is installed in {store.root}")
    if failures := [result["error"] for result in results if "error" in result]:
        raise click.ClickException(f"could not update {'; '.join(failures)}")


async def _update(store: AppStore, client: RegistryClient, app: LocalApp, yes: bool, stderr: bool) -> Json:
    if (download := await find_update(client, app)) is None:
        if app.pinned:
            app_folders.change(store.root, app.id, state=AppState(pinned=False))
        return {"status": "current"}
    title, news = f"{download.app.slug}@{download.version}", await versions.news(app, download)
    if news.changelogs or news.inputs:
        output.say(f"New in {title}:", "bold", stderr)
        _show_changes(news, stderr)
    if news.needs_more:
        output.say(f"{title} also needs:", "bold", stderr)
        dependencies.show(news.needs, stderr)
        if not yes and output.can_ask():
            output.confirm("Update it?")
    return {"status": "updated", "version": store.install(download, upgrade=True).version}


def _show_changes(news: versions.News, stderr: bool) -> None:
    for version, changelog in news.changelogs.items():
        output.say(f"Version {version}: {changelog}", stderr=stderr)
    for change in news.inputs:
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
        known = await versions.standings(client, [] if offline else apps)
    if as_json:
        more = {
            app.id: {"pinned": app.pinned, "standing": asdict(known[app.id]) if app.id in known else None}
            for app in apps
        }
        return output.print_json(
            {"apps": [with_facts(app) | more[app.id] for app in apps], "apps_dir": str(store.root)}
        )
    if apps:
        rows = [
            (
                app.name,
                app.slug,
                stated_version(app),
                _marks(app, known.get(app.id), offline),
                app.id,
            )
            for app in apps
        ]
        output.table(("Name", "Slug", "Version", "", "Id"), rows)
    return output.say(f"{len(apps)} {'app' if len(apps) == 1 else 'apps'} in {store.root}", "dim")


def _marks(app: LocalApp, standing: versions.Standing | None, offline: bool) -> str:
    marks = ["pinned"] if app.pinned else []
    if standing is None:
        marks += ["not checked"] if app.registry and not offline else []
    elif standing.mark != "current":
        marks += [standing.mark] if standing.mark != "update" else []
        marks += [f"update to {standing.latest}"] if standing.latest else []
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
