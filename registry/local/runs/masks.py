"""A run's masks are checked here, and joined with their pictures.

ComfyUI gets one file, whose transparency is the mask. The history keeps that file's name, and so the mask.
"""

import asyncio
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt
from ...bundle.graphs.masks import MaskInput, mask_inputs
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...client import RegistryError
from ...client.client import other_registry
from ...client.dependencies import fetch_sample
from ...comfyui import files
from ...comfyui.connection import ComfyUI
from ...comfyui.definitions import needed_nodes
from ...disk import safe_name
from ...media import masks as pixels
from ..setup import input_files
from ..setup.input_files import InputFile
from . import uploads
from .values import find_target, label_of

FileValue = Path | bytes | str  # a text names a file that ComfyUI has
Masks = Mapping[str, FileValue]  # by the label or the key of their picture's input


@dataclass(frozen=True)
class MaskedPicture:
    """A MaskedPicture is a picture with its mask in it, under a name that follows from the two."""

    name: str
    content: bytes | None  # None if there is nothing to upload


def inputs_of(prompt: Json, object_info: Json) -> dict[str, MaskInput]:
    """Return the inputs whose mask a prompt uses, by key."""
    return mask_inputs(prompt, needed_nodes(prompt, object_info))


def by_key(app: CheckedApp, masks: Masks, object_info: Json) -> dict[str, FileValue]:
    """Return the masks by `<nodeId>.<widget>`, and refuse one that would have no effect."""
    if not masks:
        return {}
    takers = inputs_of(app.prompt, object_info)
    found = {}
    for name, mask in masks.items():
        key = find_target(app, name, {}).key
        if key not in takers:
            known = ", ".join(label_of(app, taker) for taker in takers) or "none"
            raise InvalidApp(f'"{excerpt(name)}" takes no mask: the inputs that do are {excerpt(known, 300)}')
        if key in found:
            raise InvalidApp(f'"{excerpt(name)}" names an input whose mask is already given under another name')
        if not isinstance(mask, FileValue) or not mask:
            raise InvalidApp(f'the mask for "{excerpt(name)}" must be a file')
        if not isinstance(mask, str):
            uploads.check(mask, "image", name)
        found[key] = mask
    return found


@dataclass(frozen=True)
class Pictures:
    """Pictures reads an app's pictures and masks, wherever they are, and uploads nothing."""

    app: CheckedApp
    comfyui: ComfyUI
    registry: str | None  # which has the app's samples

    async def require_mask(self, taker: MaskInput, picture: FileValue | InputFile) -> None:
        """Refuse a picture that has no mask in it. A missing one is left to ComfyUI's refusal, which asks for it."""
        raw = await self.read(picture)
        if raw is None or await asyncio.to_thread(pixels.has_mask, raw, taker.channel, self._name_of(taker.key)):
            return
        alternative = "a picture with transparency" if taker.channel == "alpha" else "a picture that is not all black"
        label = excerpt(label_of(self.app, taker.key))
        raise InvalidApp(f'"{label}" needs a mask: give one in which white is what changes (--mask), or {alternative}')

    async def join(self, taker: MaskInput, picture: FileValue | InputFile, mask: FileValue) -> MaskedPicture:
        what = self._name_of(taker.key)
        raw_mask = await self.read(mask)
        if raw_mask is None:
            raise InvalidApp(f'the mask for {what} is "{excerpt(mask)}", and ComfyUI has no such file')
        raw_picture = None
        if not taker.is_mask_only:
            raw_picture = await self.read(picture)
            if raw_picture is None:
                raise InvalidApp(f"{what} has a mask and no picture: give it one")

        digest = hashlib.sha256(taker.channel.encode() + (raw_picture or b"") + raw_mask).hexdigest()
        stem = _stem_of(mask if taker.is_mask_only else picture)
        name = safe_name(f"{stem[:100]}-masked-{digest[:12]}.png")
        if await self._is_in_comfyui(name):  # as for all but the first run of a batch
            return MaskedPicture(name, None)
        content = await asyncio.to_thread(pixels.with_mask, raw_picture, raw_mask, taker.channel, what)
        uploads.check(content, None, label_of(self.app, taker.key))
        return MaskedPicture(name, content)

    async def read(self, file: FileValue | InputFile) -> bytes | None:
        """Return a file's content, or None if it is named as one of ComfyUI's and is not there."""
        if isinstance(file, bytes):
            return file
        if isinstance(file, Path):
            return await asyncio.to_thread(file.read_bytes)
        name = file if isinstance(file, str) else file.name_in_comfyui
        if await self._is_in_comfyui(name):
            return await files.read(self.comfyui, files.as_input(name))
        if isinstance(file, str) or not file.sample:
            return None
        try:
            async with other_registry(self.registry) as client:
                return await fetch_sample(client, self.app.manifest.id, file.sample)
        except RegistryError as error:
            raise sample_is_lacking(file, error) from None

    async def backdrop(self, key: str, value: str | None, object_info: Json) -> bytes:
        """Return an input's picture as a JPEG to paint on."""
        raw = await self._chosen_picture(key, value, object_info)
        return await asyncio.to_thread(pixels.backdrop, raw, self._name_of(key))

    async def own_mask(self, key: str, value: str | None, object_info: Json) -> bytes:
        """Return the mask that an input's picture brings, as a PNG to go on painting from."""
        taker = inputs_of(self.app.prompt, object_info).get(key)
        if taker is None:
            raise InvalidApp(f"{self._name_of(key)} takes no mask")
        raw = await self._chosen_picture(key, value, object_info)
        return await asyncio.to_thread(pixels.own_mask, raw, taker.channel, self._name_of(key))

    async def _chosen_picture(self, key: str, value: str | None, object_info: Json) -> bytes:
        """Return the picture that an input has in a form: the file that `value` names, or else the app's own."""
        target = find_target(self.app, key, object_info)
        own_files = {file.key: file for file in input_files.of_app(self.app, object_info)}
        picture = value or own_files.get(target.key)
        raw = await self.read(picture) if picture else None
        if raw is None:
            raise InvalidApp(f'choose a picture for "{excerpt(label_of(self.app, target.key))}" first')
        return raw

    async def _is_in_comfyui(self, name: str) -> bool:
        return bool(name) and not await files.is_gone(self.comfyui, files.as_input(name))

    def _name_of(self, key: str) -> str:
        return f'"{excerpt(label_of(self.app, key))}"'


def sample_is_lacking(file: InputFile, error: RegistryError) -> InvalidApp:
    return InvalidApp(f'give a file for "{file.label or file.key}": its sample could not be had ({error})')


def _stem_of(file: FileValue | InputFile) -> str:
    if isinstance(file, bytes):
        return "upload"
    if isinstance(file, Path):
        return file.stem
    name = file if isinstance(file, str) else file.value
    stem, _, _ = PurePosixPath(files.as_input(name).filename).stem.partition("-masked-")
    return stem
