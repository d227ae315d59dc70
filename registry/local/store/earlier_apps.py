"""Takes over, once, the apps that the tab made before there were records of what was made here."""

from contextlib import suppress
from pathlib import Path

from ...bundle.errors import AppError
from ...bundle.graphs.workflow import all_nodes
from ...bundle.model import CheckedApp
from ...bundle.reach.findings import Reach
from ...client.config import config_file, write_config
from . import app_folders, consent, consent_records
from .folder import LocalApp, is_from_registry, read_checked, read_state


def adopt_earlier_apps(root: Path) -> None:
    """Record the tab's own apps in a ComfyUI's folder. Only the first call counts, so none that arrives later does."""
    done = config_file("consent") / f"{consent_records.place_of(root.resolve())}.adopted"
    if done.exists():
        return
    for app in app_folders.apps(root):
        with suppress(AppError):  # a damaged app does not run
            _adopt(app)
    write_config(done, b"")


def _adopt(app: LocalApp) -> None:
    state = read_state(app.path)
    # Only the tab writes these. It also gives the panel's apps a workflow to follow, but no pack record.
    if state.follows is None:
        is_made_by_tab = "saved_workflow" in state.model_fields_set  # release 0.1 wrote null for an unsaved one
    else:
        is_made_by_tab = state.packed is not None
    if is_from_registry(app) or not is_made_by_tab:
        return
    content = read_checked(app)
    classes = {node["class_type"] for node in content.prompt.values()}
    if state.follows:
        classes = {node.partition(":")[2] for node in state.follows.nodes}
    # The panel may have put another prompt there since.
    own = [finding for finding in content.reach if finding.class_type in classes and _is_authored(finding, content)]
    consent_records.add(app.path, consent.identities_of(own))


def _is_authored(finding: Reach, content: CheckedApp) -> bool:
    """Say whether a finding's value is the workflow's or an edited default, as far as the app can tell."""
    if content.workflow is None or finding.value is None:
        return True
    values = [item.default for item in content.form.inputs if f"{item.key}:default" in content.marks]
    for node in all_nodes(content.workflow):
        saved = node.get("widgets_values")
        if isinstance(saved, dict):
            values.extend(saved.values())
        elif isinstance(saved, list):
            values.extend(saved)
    return finding.value in values
