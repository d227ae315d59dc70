"""Publishes an app's input files as samples. That happens only when the creator says so, since they may be private."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path

from ...bundle.dependencies.deps import Sample
from ...bundle.errors import AppError
from ...bundle.fields import excerpt
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_SAMPLE_BYTES, MAX_SAMPLES
from ...bundle.model import CheckedApp
from ...bundle.sizes import in_mib
from ...client import App, RegistryClient
from ...client.dependencies import has_sample, upload_sample
from ...comfyui import files
from ...comfyui.connection import ComfyUI
from ...media.metadata import without_metadata
from ..packing.sources import digest
from ..setup import input_files
from ..store.folder import read_file


def on_form(app: CheckedApp) -> dict[str, str]:
    """Return the label of each input that starts with a file, by that file's name."""
    labels = {}
    for item in app.form.inputs:
        name = app.value_of(item)
        if item.takes in ("image", "video", "audio", "3d") and isinstance(name, str) and name:
            labels[name] = item.label
    return labels


def named_in(app: CheckedApp) -> list[str]:
    """Return every text that the app gives to an input, those of its form first. Some of them are files' names."""
    names = dict.fromkeys(on_form(app))
    for node in app.prompt.values():
        names.update(dict.fromkeys(value for value in node["inputs"].values() if isinstance(value, str)))
    return list(names)


async def gather(app: CheckedApp, comfyui: ComfyUI | None, warnings: list[str]) -> dict[Sample, bytes]:
    """Read the form's files from ComfyUI."""
    if comfyui is None:
        raise AppError("samples come from the ComfyUI that has them, and none was given")
    await comfyui.object_info(["LoadImage"])  # without a ComfyUI it is an error, and no warning for each file
    return await _gather(on_form(app), lambda name: files.read(comfyui, files.as_input(name)), warnings)


async def gather_from(folder: Path, app: CheckedApp, object_info: Json, warnings: list[str]) -> dict[Sample, bytes]:
    """Read from a folder every input file that the app needs, whether it is on the form or not."""
    labels = {file.value: file.label or file.value for file in input_files.of_app(app, object_info)}
    return await _gather(labels, lambda name: asyncio.to_thread(_read_from, folder, name), warnings)


def _read_from(folder: Path, name: str) -> bytes:
    """A collection's folder often lacks the subfolders of ComfyUI's. No name or link leads out of it."""
    file = files.as_input(name)
    for path in (folder / file.subfolder / file.filename, folder / file.filename):
        if os.path.isfile(path) and path.resolve().is_relative_to(folder.resolve()):  # noqa: PTH113 (takes any name)
            return read_file(path, files.MAX_UPLOAD_BYTES)
    raise AppError(f'{folder} has no file "{excerpt(name)}"')


async def _gather(
    labels: dict[str, str], read: Callable[[str], Awaitable[bytes]], warnings: list[str]
) -> dict[Sample, bytes]:
    """Return the named files without their metadata. One that cannot go along is a warning."""
    gathered: dict[Sample, bytes] = {}
    for name, label in labels.items():
        try:
            raw = await asyncio.to_thread(without_metadata, await read(name), "it")
            if len(raw) > MAX_SAMPLE_BYTES or len(gathered) == MAX_SAMPLES:
                raise AppError(f"an app has at most {MAX_SAMPLES} samples, of {in_mib(MAX_SAMPLE_BYTES)} each")
            gathered[Sample(name, digest(raw), len(raw))] = raw
        except AppError as error:
            warnings.append(f'The file of "{excerpt(label)}" does not go along: {error}.')
    return gathered


async def withdraw(client: RegistryClient, card: App, key: str) -> list[str]:
    """Take the samples of every version off the registry. Return a sentence about them, if there were any."""
    if not await client.public_samples(card.id, key):
        return []
    count = await client.withdraw_samples(card.id, key)
    return [f"The samples of every version are withdrawn: {count} in all."]


async def upload(client: RegistryClient, app_id: str, key: str, gathered: dict[Sample, bytes]) -> None:
    for sample, raw in gathered.items():
        try:
            if not await has_sample(client, app_id, sample):
                await upload_sample(client, app_id, raw, key)
        except AppError as error:
            raise AppError(
                f'the app is published, but not its sample "{excerpt(sample.value)}" ({error}): '
                "publish again with samples"
            ) from None
