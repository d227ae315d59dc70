"""Publishes a form's input files as samples. That happens only when the creator says so, since they may be private."""

import asyncio

from ...bundle.dependencies.deps import Sample
from ...bundle.errors import AppError
from ...bundle.fields import excerpt
from ...bundle.limits import MAX_SAMPLE_BYTES, MAX_SAMPLES
from ...bundle.model import CheckedApp
from ...bundle.sizes import in_mib
from ...client import App, RegistryClient
from ...client.dependencies import has_sample, upload_sample
from ...comfyui import files
from ...comfyui.connection import ComfyUI
from ...media.metadata import without_metadata
from ..packing.sources import digest


def on_form(app: CheckedApp) -> dict[str, str]:
    """Return the label of each input that starts with a file, by that file's name."""
    labels = {}
    for item in app.form.inputs:
        name = app.value_of(item)
        if item.takes in ("image", "video", "audio", "3d") and isinstance(name, str) and name:
            labels[name] = item.label
    return labels


async def gather(app: CheckedApp, comfyui: ComfyUI | None, warnings: list[str]) -> dict[Sample, bytes]:
    """Read the form's files from ComfyUI, without their metadata."""
    if comfyui is None:
        raise AppError("samples come from the ComfyUI that has them, and none was given")
    await comfyui.object_info(["LoadImage"])  # without a ComfyUI it is an error, and no warning for each file
    gathered: dict[Sample, bytes] = {}
    for name, label in on_form(app).items():
        try:
            original = await files.read(comfyui, files.as_input(name))
            raw = await asyncio.to_thread(without_metadata, original, "it")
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
