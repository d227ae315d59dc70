"""Packs a browser's files, and updates, as the command line would without a ComfyUI. It runs in a helper process."""

import io
from dataclasses import replace

from ...bundle import jsonio
from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt
from ...bundle.graphs.prompt import is_link
from ...bundle.model import CheckedApp, Form
from ...bundle.public import as_bundle
from ...bundle.validate import check_app, parse_bundle, shorten
from ...local.packing import updates
from ...local.packing.assemble import assemble
from ...local.packing.draft import Draft
from ...local.packing.sources import Sources, is_output, read_uploads
from ...local.publishing import dependencies
from ...protocol.publish_options import PublishOptions
from ...protocol.publish_request import check_parts, request_parts
from ..accounts.owners import key_in
from ..attachments.blobs import blob_of
from ..search.language import app_terms
from .releases import release_of
from .submissions import Packed, Submission, Wishes, WorkflowAlone


def pack(key_hash: str, wishes: Wishes, sizes: list[tuple[str, int]], joined: bytes) -> Packed:
    """`joined` has the files of those names and sizes, and then for an update the latest bundle."""
    stream = io.BytesIO(joined)
    files = [(name, stream.read(size)) for name, size in sizes]
    if files:
        draft = _draft(read_uploads(files), wishes, stream.read())
    else:
        draft = _edited(parse_bundle(stream.read()), wishes)
    app_terms.check_tasks(wishes.tasks or [])
    listing = {"tags": wishes.tags, "license": wishes.license, "changelog": wishes.changelog, "nsfw": wishes.nsfw}
    parts = request_parts(as_bundle(draft.app), wishes.creator_name, tasks=wishes.tasks, **listing)
    request = check_parts(parts, key_in(jsonio.dumps(parts).decode(), key_hash))
    thumbnail = blob_of(draft.thumbnail) if draft.thumbnail else None
    warnings = shorten(draft.app.warnings + request.warnings)
    submission = Submission(
        key_hash, request.listing, release_of(request.app), thumbnail, warnings, lists_again=bool(files)
    )
    return Packed(submission, [name for name, raw in files if is_output(raw)])


def _draft(found: Sources, wishes: Wishes, latest_bundle: bytes) -> Draft:
    if found.prompt is None:
        raise WorkflowAlone("a saved workflow alone needs a ComfyUI to become an app")
    earlier, hides = parse_bundle(latest_bundle) if latest_bundle else None, wishes.hide_workflow
    if hides is None and earlier and earlier.manifest.hide_workflow:
        hides = True
    draft = assemble(
        found,
        PublishOptions(name=wishes.name, description=wishes.description, app_id=wishes.app_id, hide_workflow=hides),
        None,
    )
    if earlier is None:
        return draft
    updated = dependencies.carry(updates.update(earlier, draft), earlier)
    return replace(updated, thumbnail=draft.thumbnail)  # the page asks whether it is to replace the app's


def _edited(latest: CheckedApp, wishes: Wishes) -> Draft:
    """The latest version with another name or description, which later updates keep as its author's own."""
    draft = Draft(replace(latest, warnings=[]), None)
    for part, text in (("name", wishes.name), ("description", wishes.description)):
        if text is not None and text != getattr(latest.manifest, part):
            draft = draft.with_manifest(**{part: text}, edited=sorted(draft.marks | {part}))
    if wishes.hide_workflow is False and latest.workflow is None:
        raise InvalidApp("the registry does not have this app's workflow: to show it, choose a file that holds it")
    if wishes.hide_workflow:
        return replace(draft, app=draft.app.without_workflow())
    return draft


def keep_omitted(submission: Submission, size: int, joined: bytes) -> Submission:
    """Fill in what an update omits. `joined` has its bundle, of that size, and then the app's latest."""
    app = parse_bundle(joined[:size])
    try:
        earlier = parse_bundle(joined[size:])
    except InvalidApp:  # a version that is lost or unreadable must not keep its owner from replacing it
        lost = "The earlier version could not be read, so its description, form and needs were not kept."
        return replace(submission, release=release_of(app), warnings=shorten([*submission.warnings, lost]))
    omitted = submission.omitted
    warnings = list(submission.warnings)
    plain = omitted & {"description", "pricing_json", "hosted_only", "translations"}
    draft = Draft(app, None).with_manifest(**{part: getattr(earlier.manifest, part) for part in plain})
    if "app_mode" in omitted:
        draft = draft.with_manifest(form=_form_that_fits(earlier, app, warnings))
    if "deps" in omitted:
        draft = dependencies.carry(draft.with_app(draft.app.with_deps(updates.merge_deps(earlier, draft))), earlier)
    kept = check_app(draft.app.manifest.as_json(), app.prompt, app.workflow)
    if "hide_workflow" in omitted and earlier.manifest.hide_workflow:
        kept = kept.without_workflow()
        warnings.append("The workflow stays hidden, as it was before. To show it, send hide_workflow as false.")
    return replace(submission, release=release_of(kept), warnings=shorten(warnings))


def _form_that_fits(earlier: CheckedApp, app: CheckedApp, warnings: list[str]) -> Form:
    """The earlier form, without what the new prompt lacks, and with that prompt's values as its defaults."""
    form = earlier.manifest.form
    same_nodes = {
        node_id
        for node_id, node in app.prompt.items()
        if node_id in earlier.prompt and node["class_type"] == earlier.prompt[node_id]["class_type"]
    }
    inputs = []
    for item in form.inputs:
        values = app.prompt[item.node]["inputs"] if item.node in same_nodes else {}
        if item.widget not in values or is_link(values[item.widget]):
            warnings.append(f'The form input "{excerpt(item.label)}" was dropped: its input is gone from the prompt.')
        elif values[item.widget] == earlier.value_of(item):
            inputs.append(item)
        else:
            inputs.append(item.model_copy(update={"default": values[item.widget]}))
    outputs = [item for item in form.outputs if item.node in same_nodes]
    return form.model_copy(update={"inputs": inputs, "outputs": outputs})
