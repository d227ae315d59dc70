"""Makes and changes apps in the store, from what a canvas or the panel sends."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass, replace

from ...bundle import fields
from ...bundle.errors import InvalidApp
from ...bundle.graphs.prompt import check_prompt
from ...bundle.graphs.renumber import new_ids
from ...bundle.graphs.workflow import check_workflow, node_ids
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp, Form, FormInput
from ...bundle.private_files import without_private_files
from ...bundle.validate import check_again, check_app, encode_bundle
from ...comfyui.workflows import notes
from ...media.thumbnail import make_thumbnail
from ...protocol.publish_options import PublishOptions
from ..store import app_folders, consent, lock
from ..store.app_store import AppStore
from ..store.defaults import settle_defaults
from ..store.folder import LocalApp, read_graphs
from ..store.state import AppState
from . import edits
from .assemble import assemble, require_output
from .fingerprints import followed_by
from .form import make_form, other_inputs
from .queue_behaviours import with_behaviours
from .sources import AppSources


@dataclass(frozen=True)
class Proposal:
    """A proposal is what an app of a canvas would be, with the `others` that could be put on its form."""

    name: str
    description: str
    form: Form
    others: list[FormInput]
    canvas_ids: dict[int, str]  # the id that the canvas shows for each of the form's
    warnings: list[str]


def propose(prompt: object, workflow: object, object_info: Json) -> Proposal:
    warnings: list[str] = []
    nodes = check_prompt(prompt, warnings)
    graph = check_workflow(workflow, hidden=False) or {}
    require_output(nodes, object_info)
    nodes = with_behaviours(nodes, graph, object_info, warnings)
    form = make_form(nodes, graph, object_info, warnings)
    others = other_inputs(nodes, graph, object_info, form)
    canvas_ids = {int(new): old for old, new in new_ids(nodes, node_ids(graph)).items()}
    return Proposal(notes.title(graph), notes.description(graph), form, others, canvas_ids, warnings)


def create(
    store: AppStore,
    sources: AppSources,
    options: PublishOptions,
    chosen: Collection[str],
    object_info: Json,
    state: AppState,
) -> tuple[LocalApp, list[str]]:
    """Store a new app with the `chosen` inputs, each as `<id on the canvas>.<widget>`. Return it and its warnings."""
    proposal = propose(sources.prompt, sources.workflow, object_info)
    options = replace(options, app_id=str(uuid.uuid4()))
    # What was left as proposed goes on following the workflow's notes.
    if options.name == proposal.name:
        options = replace(options, name=None)
    if options.description == proposal.description:
        options = replace(options, description=None)
    draft = assemble(sources, options, object_info)

    offered = [*proposal.form.inputs, *proposal.others]
    inputs = [item for item in offered if f"{proposal.canvas_ids[item.node_id]}.{item.widget}" in chosen]
    form = proposal.form.model_copy(update={"inputs": inputs})
    marks = draft.marks | edits.between_forms(proposal.form, form)
    app = without_private_files(check_again(draft.app.with_manifest(form=form).with_marks(marks)))
    with lock.writing(store.root):
        app_folders.require_free_name(store.root, app.manifest.name)
        consent.note_made_here(store.root / app.manifest.id, app)
        return app_folders.put(store.root, app, draft.thumbnail, state=state), draft.app.warnings


def add_parts(store: AppStore, manifest: Json, graphs: Json, picture: bytes | None) -> LocalApp:
    """Store an app as the panel sends it."""
    app = _check_parts(manifest, graphs)
    return app_folders.put(store.root, app, _thumbnail(picture), local=_local_keys(manifest))


def change_parts(store: AppStore, app_id: str, changes: Json, graphs: Json, picture: bytes | None) -> LocalApp:
    """Change an app as the panel does. The manifest keys and graphs that are not given stay."""
    if fields.app_id(changes.get("id", app_id)) != app_id:
        raise InvalidApp("an app's id cannot be changed")
    thumbnail = _thumbnail(picture)
    with lock.writing(store.root):
        stored = store.get(app_id)
        graphs = read_graphs(stored) | graphs
        settled = settle_defaults(stored.manifest | changes, graphs["prompt"], stored.manifest)
        graphs["prompt"] = settled.prompt
        app = _check_parts(settled.manifest, graphs)
        if app.manifest.edited is not None and changes:
            before = _check_parts(stored.manifest | {"hideWorkflow": app.manifest.hide_workflow}, graphs)
            app = app.with_marks(app.marks | edits.between(before.manifest, app.manifest))
        return app_folders.change(store.root, app_id, app, thumbnail, local=_local_keys(changes))


def hide(store: AppStore, app_id: str) -> None:
    """Delete the app's copy of its workflow."""
    with lock.writing(store.root):
        stored = store.get(app_id)
        # Both are read first, since without the workflow nobody could tell what came from it or which one it was.
        followed = followed_by(stored)
        app = edits.as_authored(stored, {})
        state = AppState(follows=followed) if followed else None
        app_folders.change(store.root, app_id, app.without_workflow(), state=state)


def _check_parts(manifest: Json, graphs: Json) -> CheckedApp:
    workflow = None if manifest.get("hideWorkflow") else graphs.get("workflow")
    app = check_app(manifest, graphs.get("prompt"), workflow)
    encode_bundle(app)  # which refuses one that is too large
    return app


def _thumbnail(picture: bytes | None) -> bytes | None:
    return None if picture is None else make_thumbnail(picture)


def _local_keys(manifest: Json) -> Json:
    return {key: manifest[key] for key in ("source", "published") if key in manifest}
