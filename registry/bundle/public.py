"""The Python API hands an app out in plain dicts, which programs may read, change and hand back."""

from dataclasses import dataclass, field, replace
from typing import Any

from .dependencies.deps import Deps
from .dependencies.from_graphs import read_needs
from .dependencies.requirements import Requirements
from .jsonio import Json
from .model import CheckedApp
from .validate import check_app, shorten


@dataclass(frozen=True)
class Bundle:
    """A bundle is an app's manifest, API prompt and, unless hidden, UI workflow. Make one with `make_bundle`."""

    manifest: Json
    prompt: Json
    workflow: Json | None
    warnings: list[str] = field(default_factory=list, compare=False)

    @property
    def requirements(self) -> Requirements:
        return read_needs(Deps(self.manifest["deps"]), self.prompt).as_json()


def make_bundle(manifest: Any, prompt: Any, workflow: Any = None) -> Bundle:
    """Check an app's parts and bring them into the form that installs, or raise `InvalidApp`."""
    return as_bundle(check_app(manifest, prompt, workflow))


def as_bundle(app: CheckedApp) -> Bundle:
    return Bundle(app.manifest.as_json(), app.prompt, app.workflow, list(app.warnings))


def checked(bundle: Bundle) -> CheckedApp:
    """Check a bundle again, since a program may have changed it."""
    app = check_app(bundle.manifest, bundle.prompt, bundle.workflow)
    return replace(app, warnings=shorten(bundle.warnings + app.warnings))
