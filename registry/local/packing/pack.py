"""Packs ComfyUI's files into a bundle, and saves that as a folder."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...bundle.errors import Conflict, InvalidApp
from ...bundle.fields import caseless
from ...bundle.jsonio import Json
from ...bundle.public import Bundle, as_bundle, checked
from ...comfyui.connection import ComfyUI, ComfyUIError
from ...disk import long_path
from ...protocol.publish_options import PublishOptions
from ..store import atomic_dir, consent, consent_records
from ..store.folder import MANIFEST, STATE, THUMBNAIL, app_files, local_keys_of, read_app, read_file, read_state
from ..store.state import AppState, PackRecord
from .assemble import assemble
from .draft import Draft, Origin
from .ids import are_related
from .sources import digest, read_sources
from .updates import update


@dataclass(frozen=True)
class Packed:
    bundle: Bundle
    thumbnail: bytes | None
    _origin: Origin = field(default_factory=Origin, compare=False, repr=False)

    def save(self, folder: Path | str) -> list[str]:
        """Write a bundle folder, or update an earlier pack of this same app, whose edits stay. Return warnings."""
        draft = Draft(checked(self.bundle), self.thumbnail, self._origin)
        is_made_here = consent_records.was_made_here(draft.app.prompt)
        return save_folder(draft, Path(folder), is_made_here=is_made_here).app.warnings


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
    options = PublishOptions(
        name=name,
        description=description,
        app_id=app_id,
        creator_name=creator_name,
        hide_workflow=hide_workflow or None,
        thumbnail=read_picture(thumbnail),
    )
    draft, _ = await make_draft(sources, options, object_info, comfyui)
    if draft.app.reach and not draft.origin.manifest:
        await asyncio.to_thread(consent_records.note_made_here, draft.app.prompt)
    return Packed(as_bundle(draft.app), draft.thumbnail, draft.origin)


def read_picture(path: Path | str | None) -> bytes | None:
    return read_file(Path(path)) if path else None


async def make_draft(
    paths: Sequence[Path | str], options: PublishOptions, object_info: Json | None, comfyui: ComfyUI | None
) -> tuple[Draft, Json | None]:
    """Return the draft of these files, and the node definitions that it was made with."""
    if not paths:
        raise InvalidApp("there is nothing to pack")
    sources = await asyncio.to_thread(read_sources, [long_path(Path(path)) for path in paths])
    needs_a_prompt = sources.prompt is None
    needs_a_form = options.reset_form or "appMode" not in (sources.manifest or {})
    if object_info is None and comfyui and (needs_a_prompt or needs_a_form):
        try:
            object_info = await comfyui.object_info()
        except ComfyUIError as error:
            if needs_a_prompt:
                raise ComfyUIError(
                    "a workflow alone needs ComfyUI's node definitions: start ComfyUI, give --object-info, or add "
                    f"the prompt from Export (API) ({error})"
                ) from None
    draft = await asyncio.to_thread(assemble, sources, options, object_info)
    return draft, object_info


def save_folder(draft: Draft, folder: Path, object_info: Json | None = None, *, is_made_here: bool) -> Draft:
    """Save a draft as a folder, or as an update of the same app there. Return what was saved.

    A draft of a finished bundle is not made here, since that may be anyone's.
    """
    folder = long_path(folder.resolve())
    local_keys = local_keys_of(draft.origin.manifest)
    if not folder.exists():
        atomic_dir.create_folder(folder, _files(draft, local_keys, AppState(), None))
        if is_made_here:
            consent.note_made_here(folder, draft.app)
        return draft

    state = read_state(folder)
    earlier_picture = None
    made = draft.app
    if any(folder.iterdir()):
        earlier = _earlier_pack(folder, draft, object_info)
        draft = update(earlier.app, draft, object_info, state.form_memory)
        if not consent.pending(read_app(folder), earlier.app):  # then the edits that are kept are the user's own
            made = draft.app
        earlier_picture = earlier.origin.picture
        local_keys = local_keys_of(earlier.origin.manifest) | local_keys
    atomic_dir.replace_files(folder, _files(draft, local_keys, state, earlier_picture))
    if is_made_here:
        consent.note_made_here(folder, made)
    return draft


def _earlier_pack(folder: Path, draft: Draft, object_info: Json | None) -> Draft:
    if (folder / MANIFEST).exists():
        earlier = assemble(read_sources([folder]), PublishOptions(), object_info)
        if _is_same_app(earlier, draft):
            return earlier
    raise Conflict(f"{folder} already holds something else: give a new folder")


def _is_same_app(earlier: Draft, draft: Draft) -> bool:
    old = earlier.app.manifest
    new = draft.app.manifest
    origin = draft.origin
    if draft.options.app_id or "id" in origin.manifest or not origin.files:
        return old.id == new.id
    has_same_name = old.id == new.id or caseless(old.name) == caseless(new.name)
    if has_same_name and not origin.named_after_file:
        return True
    # Many files are called "api.json", so a file's name or path is not enough.
    has_same_files = origin.files == earlier.origin.files
    return (has_same_name or has_same_files) and are_related(earlier.app.prompt, draft.app.prompt)


def _files(draft: Draft, local_keys: Json, state: AppState, earlier_picture: str | None) -> atomic_dir.Files:
    """`earlier_picture` is the digest of a thumbnail that is in the folder already."""
    origin = draft.origin
    record = PackRecord(
        manifest=draft.app.manifest.as_json(),
        picture=digest(draft.thumbnail) if draft.thumbnail else earlier_picture,
        files=origin.files,
        named_after_file=origin.named_after_file and draft.app.manifest.name == origin.name,
    )
    files = app_files(draft.app, local_keys)
    files[STATE] = state.changed_by(AppState(packed=record, form_memory=draft.memory)).as_file()
    if draft.thumbnail:
        files[THUMBNAIL] = draft.thumbnail
    return files
