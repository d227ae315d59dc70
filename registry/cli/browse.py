"""The commands that find, show and star a registry's apps."""

from typing import Any

import click

from ..bundle.dependencies.requirements import Needs
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json
from ..bundle.model import CheckedApp
from ..bundle.public import checked
from ..client import App, Page, RegistryClient, Version, star_key
from ..client.catalogue import fetch_tasks
from ..local import ComfyUI
from ..local.setup import readiness
from . import coroutines, dependencies, forms, options, output, reach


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
@click.option("--no-reach", "reach", flag_value=False, default=True, help="Only apps in which no reach was found.")
@click.option("--featured", is_flag=True, help="Only apps that the moderators feature.")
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
@coroutines.asynchronous
async def search(words: tuple[str, ...], sort: str | None, ready: bool, as_json: bool, **filters: Any) -> None:
    """Find apps, by their words or by saying what you want."""
    query = " ".join(words)
    default_sort = "relevance" if words else "trending"
    filters["sort"] = sort or default_sort
    async with RegistryClient() as client, ComfyUI() as comfyui:
        if ready:
            page = await readiness.search(client, comfyui, query, **filters)
        else:
            page = await client.search(query, **filters)
    if as_json:
        output.print_json(page.model_dump(exclude_unset=True))
    else:
        _show_page(page)


def _marks(app: App) -> list[str]:
    marks = []
    if app.verified:
        marks.append("verified")
    if app.featured:
        marks.append("featured")
    return marks


def _search_row(app: App) -> tuple[object, ...]:
    kinds = "not known" if app.reach_kinds is None else ", ".join(app.reach_kinds)
    return (
        app.slug,
        app.name,
        ", ".join(_marks(app)),
        app.version,
        app.stars,
        app.runs,
        kinds,
        excerpt(app.description, 50),
    )


def _show_page(page: Page) -> None:
    if page.corrected_query:
        output.say(f'Nothing matched, so these are for "{page.corrected_query}".', "yellow")
    understood = page.understood
    if understood:
        subject = f"After the first {understood.first}, these are" if understood.first else "These are"
        terms = ", ".join([*understood.tasks, *understood.words])
        output.say(f"{subject} the nearest to: {terms}.", "yellow")

    if page.apps:
        rows = [_search_row(app) for app in page.apps]
        output.table(("App", "Name", "Marks", "Version", "Stars", "Runs", "Reach", "Description"), rows)
        if page.next_cursor:
            output.say(f"For more, add --cursor {page.next_cursor}", "dim")
    elif page.next_cursor:
        output.say(f"None so far: go on with --cursor {page.next_cursor}")
    else:
        output.say("No apps found.")


@click.command()
@options.registry
@options.as_json
@coroutines.asynchronous
async def tasks(as_json: bool) -> None:
    """List the tasks that a registry's apps do."""
    async with RegistryClient() as client:
        reply = await fetch_tasks(client)
    if as_json:
        output.print_json({"tasks": [task.model_dump() for task in reply.tasks]})
        return
    rows = [(task.name, " · ".join(task.titles.values())) for task in reply.tasks]
    output.table(("Task", "Called"), rows)


@click.command()
@click.argument("ref")
@options.comfyui
@options.registry
@options.as_json
@coroutines.asynchronous
async def show(ref: str, as_json: bool) -> None:
    """Show a registry's app: its form, what it needs, and its versions."""
    async with RegistryClient() as client:
        app = await client.get(ref)
        versions = await client.versions(app.id) if app.sha256 else []
        download = await client.download(ref)
    content = checked(download.bundle)
    lacks = await dependencies.lacking(content)
    # The bundle's own facts, since the card is the latest version's and the Worker's has no form.
    bundle_facts = {
        "name": content.manifest.name,
        "description": content.manifest.description,
        "hide_workflow": content.manifest.hide_workflow,
        "version": download.version,
        "sha256": download.sha256,
    }
    app = app.model_copy(update=bundle_facts)
    if as_json:
        output.print_json(_app_as_json(app, content, versions, lacks))
        return
    _show_app(app, content)
    dependencies.show(content.needs)
    dependencies.show_lacking(content, lacks)
    reach.show(content)
    if versions:
        output.say()
        output.table(("Version", "Published", "SHA-256", "", "Changelog"), map(_version_row, versions))


def _app_as_json(app: App, content: CheckedApp, versions: list[Version], lacks: Needs | None) -> Json:
    form = content.form.as_json()
    return {
        **app.model_dump(exclude_unset=True),
        "inputs": form["inputs"],
        "outputs": form["outputs"],
        "requirements": content.needs.as_json(),
        "spends_credits": content.needs.credits,
        "reach": [finding.as_json() for finding in content.reach],
        "versions": [version.model_dump() for version in versions],
        "missing": lacks.as_json() if lacks else None,
    }


def _show_app(app: App, content: CheckedApp) -> None:
    output.say(app.name, "bold")
    by = "from the verified creator" if app.verified else "by"  # before the name, where no name can put it
    output.say(f"{app.slug}@{app.version} {by} {app.creator} · {app.stars} stars · {app.runs} runs · {app.id}")
    if app.based_on:
        output.say(f"Based on {app.based_on.slug}@{app.based_on.version}")
    output.say(" · ".join(_small_print(app, content)), "dim")
    if app.description:
        output.say(f"{app.description}\n")
    if content.form.inputs:
        forms.show(content)
        output.say()
    media = dict.fromkeys(item.makes for item in content.form.outputs)
    if media:
        output.say(f"Makes: {', '.join(media)}")


def _small_print(app: App, content: CheckedApp) -> list[str]:
    facts = []
    if app.featured:
        facts.append("featured")
    if app.nsfw:
        facts.append("NSFW")
    if app.hide_workflow:
        facts.append("workflow hidden")
    if app.license:
        facts.append(app.license)
    if app.tags:
        facts.append(", ".join(app.tags))
    if app.tasks:
        facts.append(", ".join(app.tasks))
    if content.deps.vram_gb:
        facts.append(f"needs {content.deps.vram_gb:g} GB of VRAM")
    return facts


def _version_row(version: Version) -> tuple[object, ...]:
    state = ""
    if version.withdrawn:
        state = "withdrawn"
    elif version.yanked:
        state = "yanked"
    return version.version, output.date(version.created_at), version.sha256[:12], state, version.changelog


@click.command()
@click.argument("ref")
@click.option("--undo", is_flag=True, help="Take the star back.")
@options.registry
@options.as_json
@coroutines.asynchronous
async def star(ref: str, undo: bool, as_json: bool) -> None:
    """Star an app."""
    async with RegistryClient() as client:
        if undo:
            await client.unstar(ref, star_key())
            output.done(as_json, f"Unstarred {ref}.", starred=False)
        else:
            await client.star(ref, star_key())
            output.done(as_json, f"Starred {ref}.", starred=True)
