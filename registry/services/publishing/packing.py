"""Packs a browser's files as the command line would without a ComfyUI. It runs in a helper process."""

import io

from ...bundle import jsonio
from ...bundle.public import as_bundle
from ...bundle.request import check_parts, request_parts
from ...bundle.validate import parse_bundle, shorten
from ...local.packing import updates
from ...local.packing.assemble import assemble
from ...local.packing.draft import Draft, Told
from ...local.packing.sources import Sources, is_output, read_uploads
from ...local.publishing import needs
from ..accounts.owners import key_in
from .releases import blob_of, release_of
from .submissions import Packed, Submission, Wishes, WorkflowAlone


def pack(key_hash: str, wishes: Wishes, sizes: list[tuple[str, int]], joined: bytes) -> Packed:
    """`joined` has the files of those names and sizes, and then for an update the latest bundle."""
    stream = io.BytesIO(joined)
    files = [(name, stream.read(size)) for name, size in sizes]
    if (found := read_uploads(files)).prompt is None:
        raise WorkflowAlone("a saved workflow alone needs a ComfyUI to become an app")
    draft = _draft(found, wishes, stream.read())
    listing = {"tags": wishes.tags, "license": wishes.license, "changelog": wishes.changelog, "nsfw": wishes.nsfw}
    parts = request_parts(as_bundle(draft.app), wishes.creator_name, **listing)
    request = check_parts(parts, key_in(jsonio.dumps(parts).decode(), key_hash))
    thumbnail = blob_of(draft.thumbnail) if draft.thumbnail else None
    warnings = shorten(draft.app.warnings + request.warnings)
    submission = Submission(key_hash, request.extras, release_of(request.app), thumbnail, warnings)
    return Packed(submission, [name for name, raw in files if is_output(raw)])


def _draft(found: Sources, wishes: Wishes, latest_bundle: bytes) -> Draft:
    earlier, hides = parse_bundle(latest_bundle) if latest_bundle else None, wishes.hide_workflow
    if hides is None and earlier and earlier.manifest.hide_workflow:
        hides = True
    draft = assemble(found, Told(wishes.name, wishes.description, wishes.app_id, hide_workflow=hides), None)
    return needs.carry(updates.update(earlier, draft), earlier) if earlier else draft
