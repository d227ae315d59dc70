"""Reads and encodes one app's folder, in the layout that the comfyui-mcp panel reads and writes too."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from ...bundle import jsonio
from ...bundle.errors import InvalidApp, TooLarge
from ...bundle.form import node_of
from ...bundle.jsonio import Json, member, objects
from ...bundle.limits import MAX_BUNDLE_BYTES
from ...bundle.model import CheckedApp, Manifest
from ...bundle.public import Bundle, as_bundle
from ...bundle.sizes import in_mib
from ...bundle.validate import check_app
from ...disk import long_path
from . import lock
from .defaults import settle_defaults
from .state import AppState

MANIFEST = "manifest.json"
PROMPT = "prompt.json"
WORKFLOW = "workflow.json"
THUMBNAIL = "thumbnail.png"
STATE = "comfy-apps.json"
PREVIOUS = "comfy-apps-previous.json"  # the app as it was before it was last brought up to date
# This leaves room for the indentation that a saved file has and its bundle does not.
MAX_FILE_BYTES = 4 * MAX_BUNDLE_BYTES
_BUNDLE_KEYS = {field.alias or name for name, field in Manifest.model_fields.items()}


@dataclass(frozen=True)
class LocalApp:
    """A local app is one on this machine's disk. `registry`, `version` and `sha256` say what we installed."""

    path: Path
    manifest: Json
    registry: str | None = None
    version: int | None = None
    sha256: str | None = None
    disabled: bool = False
    saved_workflow: str | None = None
    pinned: bool = False  # its version was chosen, so it is updated only when it is named

    @property
    def id(self) -> str:
        return str(self.manifest.get("id", self.path.name))

    @property
    def name(self) -> str:
        return str(self.manifest.get("name") or self.id)

    @property
    def slug(self) -> str | None:
        slug = member(self.manifest, "published").get("slug")
        return slug if isinstance(slug, str) else None

    def bundle(self) -> Bundle:
        """Read and check the app's files."""
        return as_bundle(read_checked(self))

    def thumbnail(self) -> bytes | None:
        file = self.path / THUMBNAIL
        return read_file(file) if file.exists() else None


def read_app(folder: Path) -> LocalApp:
    manifest = read_json(folder / MANIFEST)
    state = read_state(folder)
    return LocalApp(
        folder,
        manifest,
        registry=state.registry,
        version=state.version,
        sha256=state.sha256,
        disabled=state.disabled,
        pinned=state.pinned,
        saved_workflow=state.saved_workflow,
    )


def read_state(folder: Path) -> AppState:
    try:
        return AppState.model_validate(read_json(folder / STATE))
    except InvalidApp:  # an app is whole without it
        return AppState()


def written_manifest(folder: Path) -> Json:
    """Return the manifest as we last wrote it, or an empty one if that was not recorded."""
    packed = read_state(folder).packed
    return packed.manifest if packed else {}


def read_graphs(app: LocalApp) -> Json:
    """Return the app's `prompt`, and its `workflow` if it has one, unchecked."""
    root = app.path.parent
    with lock.reading(root) if lock.guards(root) else nullcontext():
        graphs = {"prompt": read_json(app.path / PROMPT)}
        if (app.path / WORKFLOW).exists():
            graphs["workflow"] = read_json(app.path / WORKFLOW)
    return graphs


def read_checked(app: LocalApp) -> CheckedApp:
    graphs = read_graphs(app)
    workflow = None if app.manifest.get("hideWorkflow") else graphs.get("workflow")
    manifest, prompt = _with_edited_defaults(app, graphs["prompt"])
    return check_app({**manifest, "hideWorkflow": workflow is None}, prompt, workflow)


def _with_edited_defaults(app: LocalApp, prompt: Json) -> tuple[Json, Json]:
    """Only an app that records how its manifest was written can tell which of the two was edited."""
    written = written_manifest(app.path)
    if not written or written.get("appMode") == app.manifest.get("appMode"):
        return app.manifest, prompt
    try:
        settled = settle_defaults(app.manifest, prompt, written)
    except InvalidApp:  # then the prompt's value counts, with a warning
        return app.manifest, prompt
    return settled.manifest, settled.prompt


def shown_manifest(app: LocalApp) -> Json:
    """Return the manifest with the defaults that a run would use. It is unchecked, so a damaged app can be listed."""
    form = member(app.manifest, "appMode")
    if not form.get("inputs"):
        return app.manifest
    try:
        _, prompt = _with_edited_defaults(app, read_json(app.path / PROMPT))
    except InvalidApp:
        return app.manifest
    inputs = []
    for entry in objects(form["inputs"]):
        values = member(member(prompt, node_of(entry)), "inputs")
        widget = str(entry.get("widget"))
        if "default" in entry and widget in values:
            entry = {**entry, "default": values[widget]}
        inputs.append(entry)
    return {**app.manifest, "appMode": {**form, "inputs": inputs}}


def with_facts(app: LocalApp) -> Json:
    """Return the manifest as the panel's routes and the MCP tools show it."""
    return {
        **shown_manifest(app),
        "has_workflow": (app.path / WORKFLOW).is_file(),
        "has_prompt": (app.path / PROMPT).is_file(),
        "has_thumbnail": (app.path / THUMBNAIL).is_file(),
    }


def stated_version(app: LocalApp) -> object:
    """An app that we did not install has only its manifest's word for its version, which may be anything."""
    return app.version or app.manifest.get("version")


def is_from_registry(app: LocalApp) -> bool:
    return member(app.manifest, "source").get("type") == "registry"


def require_made_here(app: LocalApp) -> LocalApp:
    if is_from_registry(app):
        raise InvalidApp(f'"{app.name}" was installed from a registry: open its workflow to make an app of your own')
    return app


def read_file(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with long_path(path).open("rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise InvalidApp(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > limit:
        raise TooLarge(f"{path} is larger than {in_mib(limit)}")
    return raw


def read_json(path: Path) -> Json:
    return jsonio.loads_object(read_file(path), str(path))


def app_files(app: CheckedApp, local_keys: Json) -> dict[str, bytes | None]:
    """Return the app's files by name, with None for one that must not exist. `local_keys` join the manifest."""
    workflow = None if app.workflow is None else jsonio.dumps(app.workflow, "the workflow")
    return {
        PROMPT: jsonio.dumps(app.prompt, "the prompt"),
        WORKFLOW: workflow,
        MANIFEST: manifest_file(app.manifest.as_json() | local_keys),
    }


def manifest_file(manifest: Json) -> bytes:
    return jsonio.dumps(manifest, "the manifest", indent=1)


def local_keys_of(manifest: Json) -> Json:
    """Return what only a folder's manifest has, such as `version`, `published` and `tags`."""
    return {key: value for key, value in manifest.items() if key not in _BUNDLE_KEYS}
