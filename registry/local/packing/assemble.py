"""From what the sources hold to a draft. What neither the user nor a manifest says comes from the graphs."""

from dataclasses import replace

from ...bundle import fields
from ...bundle.errors import InvalidApp
from ...bundle.graphs.node_names import with_paths
from ...bundle.graphs.prompt import check_prompt
from ...bundle.graphs.renumber import new_ids, renumber
from ...bundle.graphs.workflow import check_workflow, node_ids
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...bundle.private_files import without_private_files
from ...bundle.validate import check_app, encode_bundle, shorten
from ...client import identity
from ...comfyui.definitions import needed_nodes
from ...comfyui.workflows import notes
from ...comfyui.workflows.convert import convert
from ...media.thumbnail import make_thumbnail
from ..store.defaults import settle_defaults
from . import edits, output_form, queue_behaviours
from .draft import Draft, Origin, Told, hidden
from .form import make_form
from .ids import derived_id
from .manifest_keys import unknown_keys
from .sources import Sources, digest


def assemble(found: Sources, told: Told, object_info: Json | None) -> Draft:
    warnings: list[str] = []
    origin, workflow = _origin(found, told), found.workflow
    manifest, prompt, marks = dict(origin.manifest), _prompt(found, object_info, warnings), set[str]()
    ran_with = {} if origin.has_own_form or told.reset_form else output_form.read(found.form)
    if not origin.has_own_form:
        require_output(prompt, object_info or {})
        prompt = queue_behaviours.noted(prompt, workflow, object_info or {}, warnings, as_typed=found.prompt is None)
        if ran_with:
            manifest |= {key: ran_with.get(key) for key in ("appMode", "edited")}
        else:
            manifest["appMode"] = make_form(prompt, workflow, object_info or {}, warnings).as_json()
        prompt = renumber(prompt, new_ids(prompt, node_ids(workflow)))
    elif found.is_editable:
        before = found.packed.manifest if found.packed else None
        manifest, prompt, marks = settle_defaults(manifest, prompt, before)
        warnings += unknown_keys(origin.manifest)
    manifest["name"] = told.name or origin.name
    manifest.setdefault("description", notes.description(workflow))
    manifest |= {} if told.description is None else {"description": told.description}
    manifest |= {} if told.translations is None else {"translations": told.translations}
    manifest["id"] = told.app_id or manifest.get("id") or _new_id(told.creator_name, manifest["name"])
    # First with the workflow, even to hide it: that is where the models' folders and sources are.
    app = check_app({**manifest, "hideWorkflow": workflow is None}, prompt, workflow)
    if ran_with:
        app = output_form.with_defaults(app)
    marks |= _marks(app, found, origin, object_info or {}, has_output_form=bool(ran_with))
    app = replace(app, manifest=app.manifest.model_copy(update={"edited": sorted(marks)}))
    app = without_private_files(app)
    if _hides(told, manifest, workflow, warnings):
        app = hidden(app)
    encode_bundle(app)
    picture = told.thumbnail or found.picture
    return Draft(replace(app, warnings=shorten(warnings + app.warnings)), picture and make_thumbnail(picture), origin)


def require_output(prompt: Json, object_info: Json) -> None:
    if not needed_nodes(prompt, object_info):
        raise InvalidApp("the workflow has no output, so ComfyUI would not run it: add a node such as Save Image")


def _origin(found: Sources, told: Told) -> Origin:
    manifest, packed = found.manifest or {}, found.packed
    own_name = manifest.get("name") or notes.title(found.workflow)
    still_the_files = packed is not None and packed.named_after_file and own_name == packed.manifest.get("name")
    return Origin(
        told=told,
        files=packed.files if packed else found.files,
        folder=found.folder,
        manifest=manifest,
        picture=digest(found.picture) if found.picture else None,
        name=own_name or found.file_title,
        named_after_file=not told.name and (not own_name or still_the_files),
        has_own_form="appMode" in manifest and not told.reset_form,
    )


def _prompt(found: Sources, object_info: Json | None, warnings: list[str]) -> Json:
    if found.workflow is not None:
        check_workflow(found.workflow, hidden=False)
    if found.prompt is not None:
        return with_paths(check_prompt(found.prompt, warnings))
    if found.workflow is None or object_info is None:
        raise InvalidApp("a workflow alone needs ComfyUI's node definitions (object_info) to become a prompt")
    return with_paths(check_prompt(convert(found.workflow, object_info, warnings), warnings))


def _new_id(creator_name: str | None, app_name: str) -> str:
    return derived_id(identity.creator_key(), creator_name or identity.creator_name(), app_name)


def _marks(app: CheckedApp, found: Sources, origin: Origin, object_info: Json, has_output_form: bool) -> set[str]:
    told, packed = origin.told, found.packed
    said = {"name": told.name or None, "description": told.description, "thumbnail": told.thumbnail}
    marks = {name for name, value in said.items() if value is not None}
    if found.manifest:
        marks |= edits.recorded_or_guessed(app, object_info)
    if packed:
        marks |= {"thumbnail"} if origin.picture not in (None, packed.picture) else set()
        marks |= edits.since(packed.manifest, app.manifest)
    if origin.has_own_form:
        return marks
    beside_the_form = {"name", "description", "thumbnail", "deps"}
    of_the_form = edits.recorded_or_guessed(app, object_info) - beside_the_form if has_output_form else set()
    return (marks & beside_the_form) | of_the_form


def _hides(told: Told, manifest: Json, workflow: Json | None, warnings: list[str]) -> bool:
    wanted = told.hide_workflow
    if wanted is False and workflow is None:
        raise InvalidApp("there is no workflow to show: give it beside the prompt")
    wanted = fields.flag(manifest.get("hideWorkflow"), "hideWorkflow") if wanted is None else wanted
    if workflow is None and not wanted:
        warnings.append("There is no workflow beside the prompt, so the app is a hidden one.")
    return wanted
