from typing import Any

import click

from ..bundle.fields import excerpt
from ..bundle.model import CheckedApp
from ..bundle.public import checked
from ..client import App, RegistryClient, Version, star_key
from ..client.catalogue import fetch_tasks
from ..local import ComfyUI
from ..local.setup import readiness
from . import dependencies, forms, options, output


@click.command()
@click.argument("words", nargs=-1)
@click.option(
    "--sort",
    type=click.Choice(["relevance", "trending", "new", "stars"]),
    help="By default relevance with words, and trending without.",
)
@click.option("--task", help="Only apps for this task, such as image-to-video. `comfy-apps tasks` lists them.")
@click.option("--max-gb", type=click.FloatRange(0, 10**6), help="Only apps whose models are known to be no larger.")
@click.option("--no-credits", "credits", flag_value=False, default=True, help="Only apps without partner nodes.")
@click.option("--ready", is_flag=True, help="Only apps that your ComfyUI lacks nothing for.")
@click.option("--tag", help="Only apps with this tag.")
@click.option("--model", help="Only apps that use this model file.")
@click.option("--node", help="Only apps that use this node class or pack.")
@click.option(
    "--output", type=click.Choice(["images", "video", "audio", "3d", "text"]), help="Only apps that make this."
)
@click.option("--handle", help="Only this creator's apps, by handle.")
@click.option("--creator", help="Only this creator's apps, by display name.")
@click.option("--nsfw", is_flag=True, help="Include NSFW apps.")
@click.option("--limit", type=click.IntRange(1, 100), help="How many to a page.")
@click.option("--cursor", help="Go on from an earlier page.")
@options.comfyui
@options.registry
@options.as_json
@options.asynchronous
async def search(words: tuple[str, ...], sort: str | None, ready: bool, as_json: bool, **filters: Any) -> None:
    """Find apps, by their words or by saying what you want."""
    wish, filters["sort"] = " ".join(words), sort or ("relevance" if words else "trending")
    async with RegistryClient() as client, ComfyUI() as comfyui:
        page = await (readiness.search(client, comfyui, wish, **filters) if ready else client.search(wish, **filters))
    if as_json:
        return output.print_json(page.model_dump(exclude_unset=True))
    if page.corrected_query:
        output.say(f'Nothing matched, so these are for "{page.corrected_query}".', "yellow")
    if read := page.understood:
        which = f"After the first {read.first}, these are" if read.first else "These are"
        output.say(f"{which} the nearest to: {', '.join([*read.tasks, *read.words])}.", "yellow")
    if not page.apps:
        return output.say(
            f"None so far: go on with --cursor {page.next_cursor}" if page.next_cursor else "No apps found."
        )
    rows = [(a.slug, a.name, a.version, a.stars, a.runs, excerpt(a.description, 50)) for a in page.apps]
    output.table(("App", "Name", "Version", "Stars", "Runs", "Description"), rows)
    if page.next_cursor:
        output.say(f"For more, add --cursor {page.next_cursor}", "dim")
    return None


@click.command()
@options.registry
@options.as_json
@options.asynchronous
async def tasks(as_json: bool) -> None:
    """List the tasks that a registry's apps do."""
    async with RegistryClient() as client:
        found = (await fetch_tasks(client)).tasks
    if as_json:
        return output.print_json({"tasks": [task.model_dump() for task in found]})
    return output.table(("Task", "Called"), [(task.name, " · ".join(task.titles.values())) for task in found])


@click.command()
@click.argument("ref")
@options.comfyui
@options.registry
@options.as_json
@options.asynchronous
async def show(ref: str, as_json: bool) -> None:
    """Show a registry's app: its form, what it needs, and its versions."""
    async with RegistryClient() as client:
        app = await client.get(ref)
        versions = await client.versions(app.id) if app.sha256 else []
        download = await client.download(ref)
    # The bundle's own facts, since the card is the latest version's and the Worker's has no form.
    content = checked(download.bundle)
    manifest, lacks = content.manifest, await dependencies.lacking(content)
    facts = {"name": manifest.name, "description": manifest.description, "hide_workflow": manifest.hide_workflow}
    app = app.model_copy(update={**facts, "version": download.version, "sha256": download.sha256})
    if as_json:
        form = content.form.as_json()
        more = {"inputs": form["inputs"], "outputs": form["outputs"], "requirements": content.needs.as_json()}
        more["spends_credits"] = content.needs.credits
        more |= {"versions": [version.model_dump() for version in versions], "missing": lacks and lacks.as_json()}
        return output.print_json({**app.model_dump(exclude_unset=True), **more})
    _describe(app, content)
    dependencies.show(content.needs)
    dependencies.show_lacking(content, lacks)
    if versions:
        output.say()
        rows = [(v.version, output.date(v.created_at), v.sha256[:12], _state(v), v.changelog) for v in versions]
        output.table(("Version", "Published", "SHA-256", "", "Changelog"), rows)
    return None


def _describe(app: App, content: CheckedApp) -> None:
    output.say(app.name, "bold")
    output.say(f"{app.slug}@{app.version} by {app.creator} · {app.stars} stars · {app.runs} runs · {app.id}")
    flags = ["NSFW" * app.nsfw, "workflow hidden" * app.hide_workflow, app.license, ", ".join(app.tags)]
    flags += [", ".join(app.tasks), f"needs {content.deps.vram_gb:g} GB of VRAM" if content.deps.vram_gb else None]
    output.say(" · ".join(filter(None, flags)), "dim")
    if app.description:
        output.say(f"{app.description}\n")
    if content.form.inputs:
        forms.show(content)
        output.say()
    if made := dict.fromkeys(item.makes for item in content.form.outputs):
        output.say(f"Makes: {', '.join(made)}")


def _state(version: Version) -> str:
    return "withdrawn" if version.withdrawn else "yanked" * version.yanked


@click.command()
@click.argument("ref")
@click.option("--undo", is_flag=True, help="Take the star back.")
@options.registry
@options.as_json
@options.asynchronous
async def star(ref: str, undo: bool, as_json: bool) -> None:
    """Star an app."""
    async with RegistryClient() as client:
        await (client.unstar if undo else client.star)(ref, star_key())
    output.done(as_json, f"{'Unstarred' if undo else 'Starred'} {ref}.", starred=not undo)


COMMANDS = [search, tasks, show, star]
