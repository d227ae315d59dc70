"""From ComfyUI's files to a bundle."""

import asyncio
import hashlib
import re
import uuid
from dataclasses import dataclass
from pathlib import Path

from ..bundle import fields
from ..bundle.errors import Conflict, InvalidApp
from ..bundle.jsonio import Json
from ..bundle.limits import MAX_NAME
from ..bundle.prompt import check_prompt
from ..bundle.public import Bundle, checked, make_bundle
from ..bundle.thumbnail import make_thumbnail
from ..bundle.validate import encode_bundle, shorten
from ..bundle.workflow import check_workflow
from ..client import identity
from . import _notes, _swap
from ._comfyui import ComfyUI, ComfyUIError
from ._convert import convert
from ._folder import MANIFEST, THUMBNAIL, bundle_files, read_file, read_json
from ._form_maker import make_form
from ._sources import Sources, read_sources

# Never to change: a derived id is how publishing again finds the same app.
_ID_NAMESPACE = uuid.UUID("6f1c1a52-3b0e-4d0b-9a53-0c6a7e5d8f21")


@dataclass(frozen=True)
class Packed:
    bundle: Bundle
    thumbnail: bytes | None

    def save(self, folder: Path | str) -> None:
        """Write a bundle folder, in place of an empty folder or an earlier pack of this same app."""
        folder, files = Path(folder).resolve(), bundle_files(self.bundle, {})
        if self.thumbnail:
            files[THUMBNAIL] = self.thumbnail
        if not folder.exists():
            return _swap.create_folder(folder, files)
        earlier = read_json(folder / MANIFEST).get("id") if (folder / MANIFEST).exists() else None
        if any(folder.iterdir()) and earlier != self.bundle.manifest["id"]:
            raise Conflict(f"{folder} already holds something else: give a new folder")
        return _swap.replace_files(folder, files)


async def pack(
    *sources: Path | str,
    name: str | None = None,
    description: str | None = None,
    app_id: str | None = None,
    creator_name: str | None = None,
    hide_workflow: bool = False,
    thumbnail: Path | str | None = None,
    object_info: Json | None = None,
    comfyui: ComfyUI | None = None,
) -> Packed:
    """Make an app of an image that ComfyUI made, a prompt, a workflow, both of those, or a bundle folder.

    `object_info`, or else `comfyui`, gives the form its choices and bounds; a workflow alone needs one of them.
    """
    if not sources:
        raise InvalidApp("there is nothing to pack")
    paths = [Path(source) for source in sources]
    found = await asyncio.to_thread(read_sources, paths)
    if thumbnail:
        found.picture = read_file(Path(thumbnail))
    given = {"id": app_id, "name": name, "description": description, "hideWorkflow": hide_workflow or None}
    found.manifest = (found.manifest or {}) | {key: value for key, value in given.items() if value is not None}
    if object_info is None and comfyui and (found.prompt is None or "appMode" not in found.manifest):
        try:
            object_info = await comfyui.object_info()
        except ComfyUIError as error:
            if found.prompt is None:
                raise ComfyUIError(
                    "a workflow alone needs ComfyUI's node definitions: start ComfyUI, give --object-info, or add "
                    f"the prompt from Export (API) ({error})"
                ) from None
    return await asyncio.to_thread(assemble, found, file_title(paths[0].resolve().name), object_info, creator_name)


def assemble(found: Sources, usual_name: str, object_info: Json | None, creator_name: str | None = None) -> Packed:
    """What the manifest does not say comes from the graphs."""
    warnings: list[str] = []
    manifest, workflow = dict(found.manifest or {}), found.workflow
    if workflow is not None:
        check_workflow(workflow, hidden=False)
    if found.prompt is None and (workflow is None or object_info is None):
        raise InvalidApp("a workflow alone needs ComfyUI's node definitions (object_info) to become a prompt")
    raw_prompt = convert(workflow or {}, object_info or {}, warnings) if found.prompt is None else found.prompt
    prompt = check_prompt(raw_prompt, warnings)
    manifest["name"] = manifest.get("name") or _notes.title(workflow) or usual_name
    manifest.setdefault("description", _notes.description(workflow))
    if "appMode" not in manifest:
        manifest["appMode"] = make_form(prompt, workflow, object_info or {}, warnings)
    if "id" not in manifest:
        manifest["id"] = derived_id(creator_name or identity.creator_name(), manifest["name"])
    if workflow is None and not manifest.get("hideWorkflow"):
        warnings.append("There is no workflow beside the prompt, so the app is a hidden one.")
    # First with the workflow, even to hide it: that is where the models' folders and sources are.
    bundle = make_bundle({**manifest, "hideWorkflow": workflow is None}, prompt, workflow)
    warnings = shorten(warnings + bundle.warnings)
    hidden = workflow is None or fields.flag(manifest.get("hideWorkflow"), "hideWorkflow")
    bundle = Bundle({**bundle.manifest, "hideWorkflow": hidden}, bundle.prompt, None if hidden else workflow, warnings)
    encode_bundle(checked(bundle))
    return Packed(bundle, None if found.picture is None else make_thumbnail(found.picture))


def derived_id(creator_name: str, app_name: str) -> str:
    """The key is part of it, since anyone can call themselves anything, and most are `anonymous`."""
    creator = hashlib.sha256(identity.creator_key().encode()).hexdigest()
    names = [fields.caseless(fields.line(text, "the name", MAX_NAME)) for text in (creator_name, app_name)]
    return str(uuid.uuid5(_ID_NAMESPACE, "\n".join([creator, *names])))


def file_title(file_name: str) -> str:
    return re.sub(r"(\.(app|api|prompt|workflow|json|png|webp|jpe?g))+$", "", file_name, flags=re.IGNORECASE) or "App"
