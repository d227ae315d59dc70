"""Makes a draft of what the sources hold. What neither the user nor a manifest says comes from the graphs."""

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
from ...protocol.publish_options import PublishOptions
from ..store.defaults import settle_defaults
from . import edits, output_form
from .draft import Draft, Origin
from .form import make_form
from .ids import derived_id
from .manifest_keys import unknown_keys
from .queue_behaviours import with_behaviours
from .sources import AppSources, digest

_MARKS_BESIDE_THE_FORM = {"name", "description", "thumbnail", "deps"}


def assemble(sources: AppSources, options: PublishOptions, object_info: Json | None) -> Draft:
    warnings: list[str] = []
    origin = _origin(sources, options)
    workflow = sources.workflow
    prompt = _prompt(sources, object_info, warnings)
    object_info = object_info or {}
    manifest = dict(origin.manifest)
    marks: set[str] = set()

    embedded_form: Json = {}
    if not origin.has_own_form:
        if not options.reset_form:
            embedded_form = output_form.read(sources.form)
        require_output(prompt, object_info)
        prompt = with_behaviours(prompt, workflow, object_info, warnings, as_typed=sources.prompt is None)
        if embedded_form:
            manifest["appMode"] = embedded_form.get("appMode")
            manifest["edited"] = embedded_form.get("edited")
        else:
            manifest["appMode"] = make_form(prompt, workflow, object_info, warnings).as_json()
        prompt = renumber(prompt, new_ids(prompt, node_ids(workflow)))
    elif sources.is_editable:
        settled = settle_defaults(manifest, prompt, sources.packed.manifest if sources.packed else None)
        manifest, prompt, marks = settled.manifest, settled.prompt, settled.marks
        warnings += unknown_keys(origin.manifest)

    manifest = _with_names(manifest, origin, workflow)
    # It is checked with its workflow even if it is to hide that, since the models' folders and links are there.
    app = check_app({**manifest, "hideWorkflow": workflow is None}, prompt, workflow)
    if embedded_form:
        app = output_form.with_defaults(app)
    marks |= _marks(app, sources, origin, object_info, has_embedded_form=bool(embedded_form))
    app = without_private_files(app.with_marks(marks))
    if _is_to_hide(options, manifest, workflow, warnings):
        app = app.without_workflow()
    encode_bundle(app)  # which refuses one that is too large

    picture = options.thumbnail or sources.picture
    thumbnail = make_thumbnail(picture) if picture else None
    return Draft(replace(app, warnings=shorten(warnings + app.warnings)), thumbnail, origin)


def require_output(prompt: Json, object_info: Json) -> None:
    if not needed_nodes(prompt, object_info):
        raise InvalidApp("the workflow has no output, so ComfyUI would not run it: add a node such as Save Image")


def _origin(sources: AppSources, options: PublishOptions) -> Origin:
    manifest = sources.manifest or {}
    packed = sources.packed
    own_name = manifest.get("name") or notes.title(sources.workflow)
    still_has_its_files_name = bool(packed and packed.named_after_file and own_name == packed.manifest.get("name"))
    return Origin(
        options=options,
        files=packed.files if packed else sources.files,
        folder=sources.folder,
        manifest=manifest,
        picture=digest(sources.picture) if sources.picture else None,
        name=own_name or sources.file_title,
        named_after_file=not options.name and (not own_name or still_has_its_files_name),
        has_own_form="appMode" in manifest and not options.reset_form,
    )


def _prompt(sources: AppSources, object_info: Json | None, warnings: list[str]) -> Json:
    if sources.workflow is not None:
        check_workflow(sources.workflow, hidden=False)
    prompt = sources.prompt
    if prompt is None:
        if sources.workflow is None or object_info is None:
            raise InvalidApp("a workflow alone needs ComfyUI's node definitions (object_info) to become a prompt")
        prompt = convert(sources.workflow, object_info, warnings)
    return with_paths(check_prompt(prompt, warnings))


def _with_names(manifest: Json, origin: Origin, workflow: Json | None) -> Json:
    """Return the manifest with its name, description, translations and id."""
    options = origin.options
    named = {**manifest, "name": options.name or origin.name}
    named.setdefault("description", notes.description(workflow))
    if options.description is not None:
        named["description"] = options.description
    if options.translations is not None:
        named["translations"] = options.translations
    named["id"] = options.app_id or manifest.get("id")
    if not named["id"]:
        creator_name = options.creator_name or identity.creator_name()
        named["id"] = derived_id(identity.creator_key(), creator_name, named["name"])
    return named


def _marks(
    app: CheckedApp, sources: AppSources, origin: Origin, object_info: Json, has_embedded_form: bool
) -> set[str]:
    """Return the marks of all that the author set by hand: in the options, in a manifest, or on an embedded form."""
    options = origin.options
    given = {"name": options.name or None, "description": options.description, "thumbnail": options.thumbnail}
    marks = {name for name, value in given.items() if value is not None}
    if sources.manifest:
        marks |= edits.recorded_or_guessed(app, object_info)
    if sources.packed:
        marks |= edits.since(sources.packed.manifest, app.manifest)
        if origin.picture not in (None, sources.packed.picture):
            marks.add("thumbnail")
    if origin.has_own_form:
        return marks
    marks &= _MARKS_BESIDE_THE_FORM
    if has_embedded_form:
        marks |= edits.recorded_or_guessed(app, object_info) - _MARKS_BESIDE_THE_FORM
    return marks


def _is_to_hide(options: PublishOptions, manifest: Json, workflow: Json | None, warnings: list[str]) -> bool:
    hide = options.hide_workflow
    if hide is False and workflow is None:
        raise InvalidApp("there is no workflow to show: give it beside the prompt")
    if hide is None:
        hide = fields.flag(manifest.get("hideWorkflow"), "hideWorkflow")
    if workflow is None and not hide:
        warnings.append("There is no workflow beside the prompt, so the app is a hidden one.")
    return hide
