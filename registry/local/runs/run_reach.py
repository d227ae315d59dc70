"""Checks the reach of a prompt as it will be queued, by whose doing each finding is: the app's or its caller's."""

from collections.abc import Collection
from dataclasses import dataclass, field

from ...bundle.errors import InvalidApp
from ...bundle.fields import is_number
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...bundle.reach.finder import find_reach
from ...bundle.reach.findings import Reach, added_reach, describe
from ...client.permission import require_user
from ..store import consent
from ..store.folder import LocalApp


@dataclass(frozen=True)
class RunReach:
    """A RunReach is what one run would do beyond ComfyUI's own folders."""

    of_app: list[Reach] = field(default_factory=list)
    of_values: list[Reach] = field(default_factory=list)  # what the caller's values add to that
    app_prompt: Json = field(default_factory=dict)  # before the caller's values


def find_run_reach(app: CheckedApp, queued: Json, given: Json, restored: Json) -> RunReach:
    """Return the reach of the prompt `queued`.

    `given` has the caller's values by key, and `restored` the app's own of an earlier run, which this one repeats.
    Seeds and dates differ in each run, so a finding is told as the app has it, which is what a user can allow once.
    """
    in_queued = find_reach(queued)
    if not in_queued:
        return RunReach()
    reaching_nodes = {finding.node for finding in in_queued}
    app_prompt = _with_values(app.prompt, restored, reaching_nodes)
    in_app = find_reach(app_prompt)
    with_given = find_reach(_with_values(app_prompt, given, reaching_nodes))

    queued_by_place = {_place(finding): finding for finding in in_queued}
    given_texts = {value for value in given.values() if isinstance(value, str)}
    of_app = [finding for finding in in_app if _stands(finding, queued_by_place.get(_place(finding)), given_texts)]
    # The rest arose as the prompt was finished, as when ComfyUI replaces a class.
    explained = {_place(finding) for finding in in_app + with_given}
    of_app += [finding for finding in in_queued if _place(finding) not in explained]

    return RunReach(of_app, added_reach(in_app, with_given), app_prompt)


def require_allowed(app: LocalApp, reach: RunReach, queued: Json) -> None:
    """Raise unless the user has allowed all that a run would do, or has typed it."""
    added = consent.not_allowed(app, reach.of_values)
    if added and consent.caller_is_agent.get():
        found = consent.summary([describe(finding, queued) for finding in added])
        raise InvalidApp(f"an agent's values may not reach beyond ComfyUI's own folders ({found}); nothing was queued")
    if added:
        require_user()
    pending = consent.not_allowed(app, reach.of_app)
    if pending and not consent.is_made_here(app, reach.app_prompt):
        raise consent.ConsentNeeded(app.name, pending, queued)


def check_ahead(app: LocalApp, content: CheckedApp, patched: Json) -> None:
    """Raise now for what would surely stop a later run, whose prompt has only some of its values yet."""
    standing = {(_place(finding), finding.value) for finding in find_reach(patched)}
    pending = [finding for finding in consent.pending(app, content) if (_place(finding), finding.value) in standing]
    if pending:
        raise consent.ConsentNeeded(app.name, pending, patched)


def _place(finding: Reach) -> tuple[str, str, str]:
    return finding.node, finding.input, finding.kind


def _stands(own: Reach, queued: Reach | None, given_texts: Collection[str]) -> bool:
    """Say whether one of the app's findings is still there, and not replaced by a value of the caller's."""
    if queued is None:
        return False
    if queued.value is None or own.value is None or queued.value not in given_texts:
        return True
    # A form sends its defaults back, and a browser changes their line ends.
    return "".join(queued.value.split()) == "".join(own.value.split())


def _with_values(prompt: Json, values: Json, reaching_nodes: Collection[str]) -> Json:
    """Return a copy of a prompt with these values in it. A number counts only on a node with reach, as a port does."""
    changed = {node_id: {**node, "inputs": dict(node["inputs"])} for node_id, node in prompt.items()}
    for key, value in values.items():
        node_id, _, widget = key.partition(".")
        if node_id in reaching_nodes or not is_number(value):
            changed[node_id]["inputs"][widget] = value
    return changed
