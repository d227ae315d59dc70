"""From ComfyUI's files to a bundle, and to a folder that holds it."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ...bundle.errors import Conflict, InvalidApp
from ...bundle.fields import caseless
from ...bundle.jsonio import Json
from ...bundle.public import Bundle, as_bundle, checked
from ...comfyui.connection import ComfyUI, ComfyUIError
from ...disk import long_path
from ..store import atomic_dir
from ..store.folder import MANIFEST, STATE, THUMBNAIL, app_files, beyond_the_bundle, read_file, read_state, state_file
from .assemble import assemble
from .draft import Draft, Origin, Told
from .form_updates import memory_in
from .ids import are_related
from .sources import AsPacked, digest, read_sources
from .updates import update


@dataclass(frozen=True)
class Packed:
    bundle: Bundle
    thumbnail: bytes | None
    _origin: Origin = field(default=Origin(), compare=False, repr=False)

    def save(self, folder: Path | str) -> list[str]:
        """Write a bundle folder, or update an earlier pack of this same app, whose edits stay. Returns warnings."""
        return save_folder(Draft(checked(self.bundle), self.thumbnail, self._origin), Path(folder)).app.warnings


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
    """Make an app of a file that ComfyUI made, a prompt, a workflow, both of those, or a bundle folder.

    `object_info`, or else `comfyui`, gives the form its choices and bounds; a workflow alone needs one of them.
    """
    told = Told(name, description, app_id, creator_name, hide_workflow or None, read_picture(thumbnail))
    draft, _ = await make_draft(sources, told, object_info, comfyui)
    return Packed(as_bundle(draft.app), draft.thumbnail, draft.origin)


def read_picture(path: Path | str | None) -> bytes | None:
    return read_file(Path(path)) if path else None


async def make_draft(
    sources: Sequence[Path | str], told: Told, object_info: Json | None, comfyui: ComfyUI | None
) -> tuple[Draft, Json | None]:
    """The draft, and the node definitions that it was made with."""
    if not sources:
        raise InvalidApp("there is nothing to pack")
    found = await asyncio.to_thread(read_sources, [long_path(Path(source)) for source in sources])
    needs_a_form = told.reset_form or "appMode" not in (found.manifest or {})
    if object_info is None and comfyui and (found.prompt is None or needs_a_form):
        try:
            object_info = await comfyui.object_info()
        except ComfyUIError as error:
            if found.prompt is None:
                raise ComfyUIError(
                    "a workflow alone needs ComfyUI's node definitions: start ComfyUI, give --object-info, or add "
                    f"the prompt from Export (API) ({error})"
                ) from None
    return await asyncio.to_thread(assemble, found, told, object_info), object_info


def save_folder(draft: Draft, folder: Path, object_info: Json | None = None) -> Draft:
    """Returns what was saved."""
    folder, extra = long_path(folder.resolve()), beyond_the_bundle(draft.origin.manifest)
    if not folder.exists():
        atomic_dir.create_folder(folder, _files(draft, extra, {}, None))
        return draft
    picture = None
    if any(folder.iterdir()):
        earlier = assemble(read_sources([folder]), Told(), object_info) if (folder / MANIFEST).exists() else None
        if earlier is None or not _is_same_app(earlier, draft):
            raise Conflict(f"{folder} already holds something else: give a new folder")
        draft = update(earlier.app, draft, object_info, memory_in(read_state(folder)))
        picture = earlier.origin.picture
        extra = beyond_the_bundle(earlier.origin.manifest) | extra
    atomic_dir.replace_files(folder, _files(draft, extra, read_state(folder), picture))
    return draft


def _is_same_app(earlier: Draft, draft: Draft) -> bool:
    old, new, origin = earlier.app.manifest, draft.app.manifest, draft.origin
    if origin.told.app_id or "id" in origin.manifest or not origin.files:
        return old.id == new.id
    named_alike = old.id == new.id or caseless(old.name) == caseless(new.name)
    if named_alike and not origin.named_after_file:
        return True
    return (named_alike or origin.files == earlier.origin.files) and are_related(earlier.app.prompt, draft.app.prompt)


def _files(draft: Draft, extra: Json, state: Json, picture: str | None) -> atomic_dir.Files:
    """`picture` is the digest of a thumbnail that is there already."""
    origin = draft.origin
    picture = digest(draft.thumbnail) if draft.thumbnail else picture
    named_after_file = origin.named_after_file and draft.app.manifest.name == origin.name
    packed = AsPacked(draft.app.manifest.as_json(), picture, origin.files, named_after_file)
    state = state | {"packed": asdict(packed), "form_memory": draft.memory.model_dump()}
    files = {**app_files(draft.app, extra), STATE: state_file(state)}
    return files | ({THUMBNAIL: draft.thumbnail} if draft.thumbnail else {})
