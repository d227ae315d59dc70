from functools import partial

import click

from ..bundle.errors import AppError
from ..bundle.jsonio import Json
from ..bundle.public import checked
from ..client import Download, RegistryClient
from ..local import AppStore, Conflict, LocalApp, find_update
from ..local.store import shelf
from ..local.store.folder import is_from_registry, with_facts
from ..local.store.installing import new_needs
from . import needs, options, output


@click.command()
@click.argument("ref")
@options.apps_dir
@options.yes
@options.comfyui
@options.registry
@options.as_json
@options.asynchronous
async def install(ref: str, yes: bool, as_json: bool) -> None:
    """Install an app, by id or slug, optionally @version. Its dependencies are shown, never installed."""
    store = AppStore()
    async with RegistryClient() as client:
        with output.progress_bar(of_bytes=True) as report:
            download = await client.download(ref, progress=partial(report, "Downloading"))
    title = f"{download.app.slug}@{download.version}"
    if shelf.has(store.root, download.app.id):
        raise Conflict(f"app id already exists: {download.app.slug} is installed, and `comfy-apps update` updates it")
    output.warn(download.bundle.warnings)
    lacks = await needs.lacking(content := checked(download.bundle))
    if not as_json or (not yes and output.can_ask()):
        output.say(f"{content.manifest.name} ({title}) by {download.app.creator}", "bold", as_json)
        needs.show(content.needs, stderr=as_json)
        needs.show_lacking(lacks, stderr=as_json)
    if not yes and not output.can_ask():
        raise click.ClickException("there is no terminal to ask on: add --yes to install")
    if not yes:
        output.confirm("Install this app? Models and node packs are not installed.")
    app = store.install(download)
    facts = {"id": app.id, "slug": app.slug, "version": app.version, "path": str(app.path)}
    more = {"deps": content.manifest.deps, "missing": lacks and lacks.as_json()}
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

    On a terminal it asks first if the new version needs a model or node pack that the old one did not.
    """
    store, results = AppStore(), []
    chosen = [store.get(ref) for ref in refs] or [app for app in store.apps() if is_from_registry(app)]
    async with RegistryClient() as client:
        for app in chosen:
            result: Json = {"id": app.id, "slug": app.slug, "previous": app.version, "version": app.version}
            try:
                if download := await find_update(client, app):
                    _show_new_needs(app, download, ask=not yes, stderr=as_json)
                    result["version"] = store.install(download, upgrade=True).version
                result["status"] = "updated" if download else "current"
            except (AppError, click.ClickException) as error:
                result |= {"status": "failed", "error": f"{app.slug or app.name}: {error}"}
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


def _show_new_needs(app: LocalApp, download: Download, ask: bool, stderr: bool) -> None:
    new = new_needs(app, download)
    if new.models or new.node_packs:
        output.say(f"{download.app.slug}@{download.version} also needs:", "bold", stderr)
        needs.show(new, stderr)
        if ask and output.can_ask():
            output.confirm("Update it?")


@click.command("list")
@options.apps_dir
@options.registry
@options.as_json
def list_apps(as_json: bool) -> None:
    """List the local apps."""
    store = AppStore()
    apps = store.apps()
    if as_json:
        return output.print_json({"apps": list(map(with_facts, apps)), "apps_dir": str(store.root)})
    if apps:
        rows = [(app.name, app.slug, app.version or app.manifest.get("version"), app.id) for app in apps]
        output.table(("Name", "Slug", "Version", "Id"), rows)
    return output.say(f"{len(apps)} {'app' if len(apps) == 1 else 'apps'} in {store.root}", "dim")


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
