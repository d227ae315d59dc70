"""One app's folder, in the layout that the comfyui-mcp panel reads and writes too."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...bundle import jsonio
from ...bundle.errors import InvalidApp, TooLarge
from ...bundle.form import node_of
from ...bundle.jsonio import Json, member, objects
from ...bundle.limits import MAX_BUNDLE_BYTES
from ...bundle.model import CheckedApp, Manifest
from ...bundle.public import Bundle, as_bundle
from ...bundle.validate import check_app
from ...client.allowlist import split_token
from ...disk import long_path
from . import lock
from .defaults import settle_defaults

MANIFEST, PROMPT, WORKFLOW, THUMBNAIL = "manifest.json", "prompt.json", "workflow.json", "thumbnail.png"
# The panel drops manifest keys that it does not know, so what only we need is in a file of our own.
STATE = "comfy-apps.json"
PREVIOUS = "comfy-apps-previous.json"  # the app as it was before it was last brought up to date
# Room for the indentation that a saved file has and its bundle does not.
MAX_FILE_BYTES = 4 * MAX_BUNDLE_BYTES
_BUNDLE_KEYS = {field.alias or name for name, field in Manifest.model_fields.items()}


@dataclass(frozen=True)
class LocalApp:
    """An app on disk. `registry`, `version` and `sha256` say what was installed, if it was by us."""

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
        slug = jsonio.member(self.manifest, "published").get("slug")
        return slug if isinstance(slug, str) else None

    def bundle(self) -> Bundle:
        """Read and check the app's files."""
        return as_bundle(read_checked(self))

    def thumbnail(self) -> bytes | None:
        return read_file(self.path / THUMBNAIL) if (self.path / THUMBNAIL).exists() else None


def stated_version(app: LocalApp) -> object:
    """An app that we did not install has only its manifest's word for it, which may be anything."""
    return app.version or app.manifest.get("version")


def read_checked(app: LocalApp) -> CheckedApp:
    graphs = read_graphs(app)
    workflow = None if app.manifest.get("hideWorkflow") else graphs.get("workflow")
    manifest, prompt = _with_edited_defaults(app, graphs["prompt"])
    return check_app({**manifest, "hideWorkflow": workflow is None}, prompt, workflow)


def _with_edited_defaults(app: LocalApp, prompt: Json) -> tuple[Json, Json]:
    """Only an app that records how its manifest was written can tell which of the two was edited."""
    if (written := written_manifest(app.path)) and written.get("appMode") != app.manifest.get("appMode"):
        with suppress(InvalidApp):  # then the prompt's value counts, with a warning
            return settle_defaults(app.manifest, prompt, written)[:2]
    return app.manifest, prompt


def written_manifest(folder: Path) -> Json:
    return member(member(read_state(folder), "packed"), "manifest")


def read_graphs(app: LocalApp) -> Json:
    """Its `prompt`, and its `workflow` if it has one, unchecked."""
    with lock.reading(app.path.parent) if lock.guards(app.path.parent) else nullcontext():
        workflow = {"workflow": read_json(app.path / WORKFLOW)} if (app.path / WORKFLOW).exists() else {}
        return {"prompt": read_json(app.path / PROMPT), **workflow}


def read_state(folder: Path) -> Json:
    with suppress(InvalidApp):  # an app is whole without it
        state = read_json(folder / STATE)
        # The release kept a registry's address as it was given, with any token in it.
        return state | ({"registry": split_token(url)[0]} if isinstance(url := state.get("registry"), str) else {})
    return {}


def read_app(folder: Path) -> LocalApp:
    manifest, state = read_json(folder / MANIFEST), read_state(folder)

    def known(name: str, kind: type) -> Any:
        return state.get(name) if isinstance(state.get(name), kind) else None

    return LocalApp(
        folder,
        manifest,
        registry=known("registry", str),
        version=known("version", int),
        sha256=known("sha256", str),
        disabled=bool(state.get("disabled")),
        pinned=bool(state.get("pinned")),
        saved_workflow=known("saved_workflow", str),
    )


def shown_manifest(app: LocalApp) -> Json:
    """Unchecked, so that a damaged app can still be listed, but with the defaults that a run would use."""
    form = member(app.manifest, "appMode")
    try:
        prompt = _with_edited_defaults(app, read_json(app.path / PROMPT))[1] if form.get("inputs") else None
    except InvalidApp:
        prompt = None
    if prompt is None:
        return app.manifest

    def shown(item: Json) -> Json:
        values, widget = member(member(prompt, node_of(item)), "inputs"), str(item.get("widget"))
        return {**item, "default": values[widget]} if "default" in item and widget in values else item

    return {**app.manifest, "appMode": {**form, "inputs": list(map(shown, objects(form["inputs"])))}}


def with_facts(app: LocalApp) -> Json:
    """The manifest as the panel's routes and the MCP tools show it."""
    files = {"has_workflow": WORKFLOW, "has_prompt": PROMPT, "has_thumbnail": THUMBNAIL}
    return {**shown_manifest(app), **{fact: (app.path / name).is_file() for fact, name in files.items()}}


def is_from_registry(app: LocalApp) -> bool:
    return jsonio.member(app.manifest, "source").get("type") == "registry"


def read_file(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with long_path(path).open("rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise InvalidApp(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > limit:
        raise TooLarge(f"{path} is larger than {limit >> 20} MiB")
    return raw


def read_json(path: Path) -> Json:
    return jsonio.loads_object(read_file(path), str(path))


def app_files(app: CheckedApp, extra: Json) -> dict[str, bytes | None]:
    """By file name, with None for one that must not exist. `extra` joins the manifest."""
    return {
        PROMPT: jsonio.dumps(app.prompt, "the prompt"),
        WORKFLOW: None if app.workflow is None else jsonio.dumps(app.workflow, "the workflow"),
        MANIFEST: manifest_file({**app.manifest.as_json(), **extra}),
    }


def manifest_file(manifest: Json) -> bytes:
    return jsonio.dumps(manifest, "the manifest", indent=1)


def state_file(state: Json) -> bytes:
    return jsonio.dumps({"format": 1, **state}, indent=1)


def beyond_the_bundle(manifest: Json) -> Json:
    """What only a folder's manifest has, such as `version`, `published` and `tags`."""
    return {key: value for key, value in manifest.items() if key not in _BUNDLE_KEYS}


def require_made_here(app: LocalApp) -> LocalApp:
    if is_from_registry(app):
        raise InvalidApp(f'"{app.name}" was installed from a registry: open its workflow to make an app of your own')
    return app
