"""One app's folder, in the layout that the comfyui-mcp panel reads and writes too."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..bundle import jsonio
from ..bundle.errors import InvalidApp, TooLarge
from ..bundle.jsonio import Json
from ..bundle.limits import MAX_BUNDLE_BYTES
from ..bundle.public import Bundle, make_bundle

MANIFEST, PROMPT, WORKFLOW, THUMBNAIL = "manifest.json", "prompt.json", "workflow.json", "thumbnail.png"
# The panel drops manifest keys that it does not know, so what only we need is in a file of our own.
STATE = "comfy-apps.json"
# Room for the indentation that a saved file has and its bundle does not.
MAX_FILE_BYTES = 4 * MAX_BUNDLE_BYTES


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
        has_workflow = not self.manifest.get("hideWorkflow") and (self.path / WORKFLOW).exists()
        workflow = read_json(self.path / WORKFLOW) if has_workflow else None
        return make_bundle({**self.manifest, "hideWorkflow": not has_workflow}, read_json(self.path / PROMPT), workflow)

    def thumbnail(self) -> bytes | None:
        return read_file(self.path / THUMBNAIL) if (self.path / THUMBNAIL).exists() else None


def read_app(folder: Path) -> LocalApp:
    manifest = read_json(folder / MANIFEST)
    try:
        state = read_json(folder / STATE)
    except InvalidApp:  # an app is whole without it
        state = {}

    def known(name: str, kind: type) -> Any:
        return state.get(name) if isinstance(state.get(name), kind) else None

    return LocalApp(
        folder,
        manifest,
        registry=known("registry", str),
        version=known("version", int),
        sha256=known("sha256", str),
        disabled=bool(state.get("disabled")),
        saved_workflow=known("saved_workflow", str),
    )


def state_of(app: LocalApp) -> Json:
    return {name: getattr(app, name) for name in ("registry", "version", "sha256", "disabled", "saved_workflow")}


def with_facts(app: LocalApp) -> Json:
    """The manifest as the panel's routes and the MCP tools show it."""
    files = {"has_workflow": WORKFLOW, "has_prompt": PROMPT, "has_thumbnail": THUMBNAIL}
    return {**app.manifest, **{fact: (app.path / name).is_file() for fact, name in files.items()}}


def is_from_registry(app: LocalApp) -> bool:
    return jsonio.member(app.manifest, "source").get("type") == "registry"


def read_file(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise InvalidApp(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > limit:
        raise TooLarge(f"{path} is larger than {limit >> 20} MiB")
    return raw


def read_json(path: Path) -> Json:
    return jsonio.loads_object(read_file(path), str(path))


def bundle_files(bundle: Bundle, extra: Json) -> dict[str, bytes | None]:
    """By file name, with None for one that must not exist. `extra` joins the manifest."""
    return {
        PROMPT: jsonio.dumps(bundle.prompt, "the prompt"),
        WORKFLOW: None if bundle.workflow is None else jsonio.dumps(bundle.workflow, "the workflow"),
        MANIFEST: jsonio.dumps({**bundle.manifest, **extra}, "the manifest", indent=1),
    }


def write_files(folder: Path, files: dict[str, bytes | None]) -> None:
    for name, data in files.items():
        if data is None:
            (folder / name).unlink(missing_ok=True)
            continue
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
