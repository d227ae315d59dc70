"""Makes and edits apps in the store, of what a canvas or the panel sends."""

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
from ...bundle.validate import check_app, encode_bundle
from ...comfyui.workflows import notes
from ...media.thumbnail import make_thumbnail
from ..store import app_folders, lock
from ..store.app_store import AppStore
from ..store.defaults import settle_defaults
from ..store.folder import LocalApp, read_graphs
from . import edits, queue_behaviours
from .assemble import assemble, require_output
from .draft import Told, hidden
from .fingerprints import followed_by
from .form import make_form, other_inputs
from .sources import Sources


@dataclass(frozen=True)
class Proposal:
    """What an app of a canvas would be, with the `others` that could be put on its form."""

    name: str
    description: str
    form: Form
    others: list[FormInput]
    canvas_ids: dict[int, str]  # the id that the canvas shows for each of the form's
    warnings: list[str]


def propose(prompt: object, workflow: object, object_info: Json) -> Proposal:
    warnings: list[str] = []
    nodes, graph = check_prompt(prompt, warnings), check_workflow(workflow, hidden=False) or {}
    require_output(nodes, object_info)
    nodes = queue_behaviours.noted(nodes, graph, object_info, warnings)
    form = make_form(nodes, graph, object_info, warnings)
    others = other_inputs(nodes, graph, object_info, form)
    canvas_ids = {int(new): old for old, new in new_ids(nodes, node_ids(graph)).items()}
    return Proposal(notes.title(graph), notes.description(graph), form, others, canvas_ids, warnings)


def create(
    store: AppStore,
    found: Sources,
    told: Told,
    chosen: Collection[str],
    object_info: Json,
    record: Json,
) -> tuple[LocalApp, list[str]]:
    """A new app with the `chosen` inputs, each as `<id on the canvas>.<widget>`, and its warnings."""
    proposal = propose(found.prompt, found.workflow, object_info)
    # What was left as proposed goes on following the workflow's notes.
    told = replace(told, name=None) if told.name == proposal.name else told
    told = replace(told, description=None) if told.description == proposal.description else told
    draft = assemble(found, replace(told, app_id=str(uuid.uuid4())), object_info)
    offered = [*proposal.form.inputs, *proposal.others]
    inputs = [item for item in offered if f"{proposal.canvas_ids[item.node_id]}.{item.widget}" in chosen]
    form = proposal.form.model_copy(update={"inputs": inputs})
    app = draft.with_manifest(form=form, edited=sorted(draft.marks | edits.between_forms(proposal.form, form))).app
    app = without_private_files(check_app(app.manifest.as_json(), app.prompt, app.workflow))
    with lock.writing(store.root):
        app_folders.require_free_name(store.root, app.manifest.name)
        return app_folders.put(store.root, app, draft.thumbnail, state=record), draft.app.warnings


def add_parts(store: AppStore, manifest: Json, graphs: Json, picture: bytes | None) -> LocalApp:
    """An app as the panel sends it."""
    return app_folders.put(store.root, _checked(manifest, graphs), _thumbnail(picture), local=_local_keys(manifest))


def change_parts(store: AppStore, app_id: str, changes: Json, graphs: Json, picture: bytes | None) -> LocalApp:
    """The manifest keys and graphs that are not given stay."""
    if fields.app_id(changes.get("id", app_id)) != app_id:
        raise InvalidApp("an app's id cannot be changed")
    thumbnail = _thumbnail(picture)
    with lock.writing(store.root):
        stored = store.get(app_id)
        graphs = read_graphs(stored) | graphs
        manifest, graphs["prompt"], _ = settle_defaults(stored.manifest | changes, graphs["prompt"], stored.manifest)
        app = _checked(manifest, graphs)
        if app.manifest.edited is not None and changes:
            before = _checked(stored.manifest | {"hideWorkflow": app.manifest.hide_workflow}, graphs).manifest
            marks = sorted({*app.manifest.edited, *edits.between(before, app.manifest)})
            app = replace(app, manifest=app.manifest.model_copy(update={"edited": marks}))
        return app_folders.change(store.root, app_id, app, thumbnail, local=_local_keys(changes))


def hide(store: AppStore, app_id: str) -> None:
    """Deletes the app's copy of its graph."""
    with lock.writing(store.root):
        # Without the workflow, it could no longer be told what came from there, nor which one it follows.
        stored = store.get(app_id)
        state = {"follows": trace.model_dump()} if (trace := followed_by(stored)) else None
        app_folders.change(store.root, app_id, hidden(edits.as_authored(stored, {})), state=state)


def _checked(manifest: Json, graphs: Json) -> CheckedApp:
    app = check_app(manifest, graphs.get("prompt"), None if manifest.get("hideWorkflow") else graphs.get("workflow"))
    encode_bundle(app)
    return app


def _thumbnail(picture: bytes | None) -> bytes | None:
    return None if picture is None else make_thumbnail(picture)


def _local_keys(manifest: Json) -> Json:
    return {key: manifest[key] for key in ("source", "published") if key in manifest}
