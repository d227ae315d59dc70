from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from ..bundle import fields
from ..bundle.jsonio import Json
from ..bundle.limits import MAX_CREATOR_NAME, MAX_TAGS
from ..client import RegistryClient, identity
from ..local import ComfyUI, Packed, _publish, pack
from ..local._folder import MANIFEST, read_json
from . import options, output

_PACKING = [
    click.argument(
        "sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
    ),
    click.option("--name", help="By default the manifest's, the workflow's title note, or the file's name."),
    click.option("--description", help="Markdown. By default the manifest's, or the workflow's description note."),
    click.option("--creator", help="Your display name. By default the last that you published under, or anonymous."),
    click.option("--id", "app_id", help="By default the manifest's, or one that follows from creator and name."),
    click.option("--hide-workflow", is_flag=True, help="Leave the UI graph out. The prompt can still be read."),
    click.option("--thumbnail", type=options.FILE, help="A PNG, JPEG or WebP."),
    click.option("--object-info", type=options.FILE, help="ComfyUI's /object_info, saved as a file."),
    options.comfyui,
    options.as_json,
]


def _packing(command: Callable[..., None]) -> Callable[..., None]:
    for decorate in reversed(_PACKING):
        command = decorate(command)
    return command


async def _pack(sources: tuple[Path, ...], creator: str | None, object_info: Path | None, **given: Any) -> Packed:
    definitions = read_json(object_info) if object_info else None
    async with ComfyUI() as comfyui:
        return await pack(*sources, creator_name=creator, object_info=definitions, comfyui=comfyui, **given)


@click.command("pack")
@_packing
@click.option("--out", required=True, type=options.FOLDER, metavar="D", help="The folder to make.")
@options.asynchronous
async def pack_folder(out: Path, as_json: bool, **packing: Any) -> None:
    """Make a bundle folder of a ComfyUI image, an API prompt, a workflow, or a prompt with its workflow."""
    packed = await _pack(**packing)
    packed.save(out)
    manifest, warnings = packed.bundle.manifest, packed.bundle.warnings
    output.warn(warnings)
    labels = ", ".join(item["label"] for item in manifest["appMode"]["inputs"]) or "none"
    sentence = f'Packed "{manifest["name"]}" into {out}\nInputs: {labels}'
    output.done(as_json, sentence, id=manifest["id"], name=manifest["name"], path=str(out), warnings=warnings)


@click.command()
@_packing
@click.option("--tag", "tags", multiple=True, help="Repeatable. An update keeps its tags unless some are given.")
@click.option("--license", help="Such as MIT or CC-BY-4.0. An update keeps it unless given.")
@click.option("--changelog", help="What is new in this version.")
@click.option("--nsfw/--no-nsfw", default=None, help="Whether it is for adults only. An update keeps it unless given.")
@options.registry
@options.asynchronous
async def publish(
    tags: tuple[str, ...], license: str | None, changelog: str | None, nsfw: bool | None, as_json: bool, **packing: Any
) -> None:
    """Publish a bundle folder, or whatever pack takes. Publishing again under the same name updates the app."""
    named = fields.line(packing["creator"], "--creator", MAX_CREATOR_NAME)
    creator = packing["creator"] = named or identity.creator_name()
    packed, saved = await _pack(**packing), _saved_manifest(packing["sources"])
    async with RegistryClient() as client:
        with output.progress_bar(of_bytes=True) as report:
            published = await _publish.publish(
                client,
                packed.bundle,
                creator,
                nsfw=saved.get("nsfw") or None if nsfw is None else nsfw,
                thumbnail=packed.thumbnail,
                tags=tags or fields.sequence(saved.get("tags"), "the manifest's tags", MAX_TAGS) or None,
                license=saved.get("license") if license is None else license,
                changelog=changelog,
                version=saved.get("version"),
                progress=partial(report, "Uploading"),
            )
    output.warn(published.warnings)
    page = f"\n{client.url}/apps/{published.slug}" if published.sha256 else ""  # the Worker has no pages
    output.done(as_json, f"Published {published.slug}@{published.version}{page}", **published.model_dump())


def _saved_manifest(sources: tuple[Path, ...]) -> Json:
    """What a folder's manifest says beyond the bundle, such as its version."""
    return next((read_json(source / MANIFEST) for source in sources if (source / MANIFEST).is_file()), {})


COMMANDS = [publish, pack_folder]
