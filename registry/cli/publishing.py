"""The commands `pack` and `publish`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

import click

from ..client import RegistryClient, identity
from ..local import ComfyUI
from ..local.packing.pack import make_draft, read_picture, save_folder
from ..local.publishing import publish
from ..local.publishing.originals import Original
from ..local.store.folder import read_json
from ..protocol.publish_options import PublishOptions
from . import coroutines, options, output
from .examples import pairs_option
from .progress_bars import progress_bar

_PACKING_OPTIONS = [
    click.argument(
        "sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
    ),
    click.option("--name", help="By default the manifest's, the workflow's title note, or the file's name."),
    click.option("--description", help="Markdown. By default the manifest's, or the workflow's description note."),
    click.option("--creator", "creator_name", help="Your display name. For a new app, by default the last you gave."),
    click.option("--id", "app_id", help="By default the manifest's, or one that follows from creator and name."),
    click.option(
        "--hide-workflow/--no-hide-workflow", default=None, help="Leave the UI graph out. The prompt can still be read."
    ),
    click.option("--reset-form", is_flag=True, help="Make the form anew of the source, without the edits made to it."),
    click.option("--thumbnail", type=options.FILE, help="A PNG, JPEG or WebP."),
    click.option("--object-info", type=options.FILE, help="ComfyUI's /object_info, saved as a file."),
    options.comfyui,
    options.as_json,
]


def _packing_options(command: Callable[..., None]) -> Callable[..., None]:
    for decorate in reversed(_PACKING_OPTIONS):
        command = decorate(command)
    return command


@click.command("pack")
@_packing_options
@click.option("--out", required=True, type=options.FOLDER, metavar="D", help="The folder to make.")
@coroutines.asynchronous
async def pack_folder(
    sources: tuple[Path, ...], out: Path, thumbnail: Path | None, object_info: Path | None, as_json: bool, **stated: Any
) -> None:
    """Make a bundle folder of a ComfyUI output, an API prompt, a workflow, or a prompt with its workflow.

    Into an earlier pack of the same app, it keeps what was edited there.
    """
    pack_options = PublishOptions(thumbnail=read_picture(thumbnail), **stated)
    saved_definitions = read_json(object_info) if object_info else None
    async with ComfyUI() as comfyui:
        draft, definitions = await make_draft(sources, pack_options, saved_definitions, comfyui)
    app = save_folder(draft, out, definitions, is_made_here=not draft.origin.manifest).app
    if pack_options.creator_name:  # a folder has no creator, so its publish takes the name that was last given
        identity.remember_creator_name(pack_options.creator_name)
    output.warn(app.warnings)
    labels = ", ".join(item.label for item in app.manifest.form.inputs) or "none"
    sentence = f'Packed "{app.manifest.name}" into {out}\nInputs: {labels}'
    output.done(as_json, sentence, id=app.manifest.id, name=app.manifest.name, path=str(out), warnings=app.warnings)


@click.command("publish")
@_packing_options
@click.option("--tag", "tags", multiple=True, help="Repeatable. They replace the earlier ones.")
@click.option("--no-tags", is_flag=True, help="Remove the earlier tags.")
@click.option("--task", "tasks", multiple=True, help="What it does, in place of what the registry derives. Repeatable.")
@click.option("--auto-tasks", is_flag=True, help="Leave its tasks to the registry again.")
@click.option("--vram", "vram_gb", type=click.FloatRange(0, 1000), metavar="GB", help="What it needs; 0 says nothing.")
@click.option("--license", help="Such as MIT or CC-BY-4.0.")
@click.option("--changelog", help="What is new in this version.")
@click.option("--nsfw/--no-nsfw", default=None, help="Whether it is for adults only.")
@click.option(
    "--with-samples/--no-samples", default=None, help="Also upload the input files that the form starts with."
)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME[=URL]",
    help="Give a model's link, or add a model that no input names as FOLDER/FILE. NAME= withdraws either. Repeatable.",
)
@click.option(
    "--example",
    "examples",
    type=options.FILE,
    multiple=True,
    help="Add a picture, video or audio that it made. Repeatable.",
)
@pairs_option
@options.registry
@coroutines.asynchronous
async def publish_app(
    sources: tuple[Path, ...],
    examples: tuple[Path, ...],
    pairs: tuple[tuple[Path, Path], ...],
    tags: tuple[str, ...],
    no_tags: bool,
    tasks: tuple[str, ...],
    auto_tasks: bool,
    models: tuple[str, ...],
    thumbnail: Path | None,
    object_info: Path | None,
    as_json: bool,
    **stated: Any,  # the options that are named as the fields of PublishOptions
) -> None:
    """Publish a bundle folder, or whatever pack takes.

    Publishing again under the same name updates the app, and keeps all that you do not give anew.
    """
    publish_options = PublishOptions(
        thumbnail=read_picture(thumbnail),
        tags=tags if tags or no_tags else None,
        tasks=tasks if tasks or auto_tasks else None,
        models=_parse_models(models),
        **stated,
    )
    saved_definitions = read_json(object_info) if object_info else None
    async with RegistryClient() as client, ComfyUI() as comfyui:
        with _late_progress_bar() as report:
            result = await publish.publish_files(
                client,
                sources,
                publish_options,
                examples=[*examples, *pairs],
                object_info=saved_definitions,
                comfyui=comfyui,
                progress=partial(report, "Uploading"),
                hashing=report,
                show_original=partial(_show_original, as_json),
            )
    output.warn([*result.warnings, *result.gaps])
    lines = [_describe(result)]
    page = publish.page_of(client, result)
    if page:
        lines.append(page)
    output.done(as_json, "\n".join(lines), **asdict(result))


@contextmanager
def _late_progress_bar() -> Iterator[Callable[[str, int, int | None], None]]:
    """Yield a progress bar that appears at its first report, since it would draw over a question before that."""
    with ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(progress_bar(of_bytes=True)))
        yield lambda stage, completed, total: bar()(stage, completed, total)


def _show_original(as_json: bool, original: Original, is_new: bool) -> None:
    output.say(original.describe(), stderr=True)
    if is_new and not as_json and output.can_ask():
        output.confirm("Publish it, with credit to that app?")


def _parse_models(arguments: tuple[str, ...]) -> dict[str, str | None]:
    """Return each `--model`'s link by name: None for NAME alone, and empty for NAME=, which withdraws it."""
    links: dict[str, str | None] = {}
    for argument in arguments:
        name, equals, link = argument.partition("=")
        links[name] = link if equals else None
    return links


def _describe(result: publish.Publication) -> str:
    title = f"{result.slug}@{result.version}"
    if result.changed and result.held:
        return f"Sent {title} for review"
    if result.changed:
        return f"Published {title}"
    if result.new_examples:
        return f"Changed the examples of {title}"
    return f"Not published again, since nothing has changed: {title}"
