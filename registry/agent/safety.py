"""What an agent is told of an app's reach and advisory. Each key is there only if there is something to tell."""

from ..bundle.jsonio import Json
from ..bundle.model import CheckedApp
from ..local import LocalApp
from ..local.store import advisory_records, consent


def advisory_of(app: LocalApp) -> Json:
    report = advisory_records.report(app)
    if report is None:
        return {}
    return {"advisory": report}


def facts_of(app: LocalApp, content: CheckedApp) -> Json:
    """Return an app's advisory and reach, and whether its user has still to allow that."""
    facts = advisory_of(app)
    if content.reach:
        facts["reach"] = [finding.as_json() for finding in content.reach]
        facts["needs_consent"] = bool(consent.pending(app, content))
    return facts
