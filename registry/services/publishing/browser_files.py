"""Packs a browser's files and fills in updates, as the command line would without a ComfyUI. It runs in a worker."""

import io
from dataclasses import replace

from ...bundle import jsonio
from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt
from ...bundle.graphs.prompt import is_link
from ...bundle.model import CheckedApp, Form
from ...bundle.public import as_bundle
from ...bundle.reach.findings import creator_warnings
from ...bundle.validate import check_app, parse_bundle, shorten
from ...local.packing import updates
from ...local.packing.assemble import assemble
from ...local.packing.draft import Draft
from ...local.packing.sources import AppSources, is_output, read_uploads
from ...local.publishing import dependencies
from ...protocol.publish_options import PublishOptions
from ...protocol.publish_request import check_parts, request_parts
from ...storage.blobs.store import digest_of
from ..accounts.owners import key_in
from ..attachments.blobs import blob_of
from ..search.language import app_terms
from .releases import release_of
from .submissions import PackedFiles, Submission, WorkflowAlone

# An update that omits one of these gets it from the latest version as it is. The other parts have to be fitted.
_COPIED_PARTS = {"description", "pricing_json", "hosted_only", "translations"}


def pack(key_hash: str, options: PublishOptions, sizes: list[tuple[str, int]], joined: bytes) -> PackedFiles:
    """Make a submission of a browser's files. Without files, it is the latest version with the options applied.

    `joined` has the files of those names and sizes, and then for an update the app's latest bundle.
    """
    stream = io.BytesIO(joined)
    files = [(name, stream.read(size)) for name, size in sizes]
    latest_bundle = stream.read()
    if files:
        sources = _read_sources(files)
        latest = parse_bundle(latest_bundle) if latest_bundle else None
        draft = _draft_of_sources(sources, options, latest)
    else:
        latest = parse_bundle(latest_bundle)
        draft = _draft_of_latest(latest, options)

    app_terms.check_tasks(list(options.tasks or []))
    parts = request_parts(as_bundle(draft.app), options.creator_name, **options.listing())
    request = check_parts(parts, key_in(jsonio.dumps(parts).decode(), key_hash))
    submission = Submission(
        key_hash=key_hash,
        listing=request.listing,
        release=release_of(request.app),
        thumbnail=blob_of(draft.thumbnail) if draft.thumbnail else None,
        warnings=shorten(
            creator_warnings(request.app.reach, request.app.prompt) + draft.app.warnings + request.warnings
        ),
        lists_again=bool(files),
    )
    outputs = [name for name, data in files if is_output(data)]
    same_content_as = None
    if latest is not None and request.app.has_content_of(latest):
        same_content_as = digest_of(latest_bundle)
    return PackedFiles(submission, outputs, same_content_as)


def _read_sources(files: list[tuple[str, bytes]]) -> AppSources:
    sources = read_uploads(files)
    if sources.prompt is None:
        raise WorkflowAlone("a saved workflow alone needs a ComfyUI to become an app")
    return sources


def _draft_of_sources(sources: AppSources, options: PublishOptions, latest: CheckedApp | None) -> Draft:
    if latest is None:
        return assemble(sources, options, None)
    if options.hide_workflow is None and latest.manifest.hide_workflow:
        options = replace(options, hide_workflow=True)
    draft = assemble(sources, options, None)
    updated = dependencies.carry(updates.update(latest, draft), latest)
    return replace(updated, thumbnail=draft.thumbnail)  # the page asks whether it is to replace the app's


def _draft_of_latest(latest: CheckedApp, options: PublishOptions) -> Draft:
    """Give the latest version another name or description, which later updates keep as its author's own."""
    app = replace(latest, warnings=[])
    if options.name is not None and options.name != app.manifest.name:
        app = app.with_manifest(name=options.name).with_marks(app.marks | {"name"})
    if options.description is not None and options.description != app.manifest.description:
        app = app.with_manifest(description=options.description).with_marks(app.marks | {"description"})
    if options.hide_workflow is False and latest.workflow is None:
        raise InvalidApp("the registry does not have this app's workflow: to show it, choose a file that holds it")
    if options.hide_workflow:
        app = app.without_workflow()
    return Draft(app, thumbnail=None)


def keep_omitted(submission: Submission, size: int, joined: bytes) -> Submission:
    """Fill in what an update omits. `joined` has its bundle, of that size, and then the app's latest."""
    app = parse_bundle(joined[:size])
    warnings = list(submission.warnings)
    try:
        latest = parse_bundle(joined[size:])
    except InvalidApp:  # a version that is lost or unreadable must not keep its owner from replacing it
        warnings.append("The earlier version could not be read, so its description, form and needs were not kept.")
        return replace(submission, release=release_of(app), warnings=shorten(warnings))

    omitted = submission.omitted
    copied = {part: getattr(latest.manifest, part) for part in omitted & _COPIED_PARTS}
    draft = Draft(app.with_manifest(**copied), thumbnail=None)
    if "app_mode" in omitted:
        draft = draft.with_manifest(form=_form_that_fits(latest, app, warnings))
    if "deps" in omitted:
        merged_deps = updates.merge_deps(latest, draft)
        draft = dependencies.carry(draft.with_app(draft.app.with_deps(merged_deps)), latest)
    completed = check_app(draft.app.manifest.as_json(), app.prompt, app.workflow)
    if "hide_workflow" in omitted and latest.manifest.hide_workflow:
        completed = completed.without_workflow()
        warnings.append("The workflow stays hidden, as it was before. To show it, send hide_workflow as false.")
    return replace(submission, release=release_of(completed), warnings=shorten(warnings))


def _form_that_fits(latest: CheckedApp, app: CheckedApp, warnings: list[str]) -> Form:
    """Return the latest version's form, without what the new prompt lacks, and with its values as the defaults."""
    form = latest.manifest.form
    same_nodes = {
        node_id
        for node_id, node in app.prompt.items()
        if node_id in latest.prompt and node["class_type"] == latest.prompt[node_id]["class_type"]
    }
    inputs = []
    for item in form.inputs:
        values = app.prompt[item.node]["inputs"] if item.node in same_nodes else {}
        if item.widget not in values or is_link(values[item.widget]):
            warnings.append(f'The form input "{excerpt(item.label)}" was dropped: its input is gone from the prompt.')
        elif values[item.widget] == latest.value_of(item):
            inputs.append(item)
        else:
            inputs.append(item.model_copy(update={"default": values[item.widget]}))
    outputs = [item for item in form.outputs if item.node in same_nodes]
    return form.model_copy(update={"inputs": inputs, "outputs": outputs})
