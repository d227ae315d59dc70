"""Marks the workflow of an installed app as that app's, wherever it leaves the store."""

from dataclasses import replace

from ...bundle.credit import with_credit
from ...bundle.model import CheckedApp
from .folder import LocalApp, is_from_registry, read_state


def credited(app: LocalApp, content: CheckedApp) -> CheckedApp:
    """Return the app's content with a credit to the app in its workflow, if it came from a registry."""
    if content.workflow is None or not is_from_registry(app):
        return content
    version = read_state(app.path).version or app.manifest.get("version") or 1
    return replace(content, workflow=with_credit(content.workflow, app.id, version))
