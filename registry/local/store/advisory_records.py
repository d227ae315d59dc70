"""Keeps what each app's own registry last said against it, and whether its user overrode that. It asks no registry."""

import hashlib
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ...bundle.errors import Conflict
from ...bundle.fields import excerpt
from ...bundle.jsonio import Json
from ...client.config import config_file, write_config
from ...protocol.advisories import Advisory
from . import consent, consent_records
from .folder import LocalApp


class Answer(BaseModel):
    asked_at: float = 0
    advisory: Advisory | None = None


def last_known(app: LocalApp) -> Advisory | None:
    """Return the advisory for an app's version, as its registry last gave it."""
    return read_answer(app).advisory


def is_blocked(app: LocalApp, advisory: Advisory | None) -> bool:
    """Say whether an advisory keeps its app from running."""
    return advisory is not None and advisory.harmful and not _override_file(app).exists()


def report(app: LocalApp) -> Json | None:
    """Return an app's last known advisory as front ends give it."""
    advisory = last_known(app)
    if advisory is None:
        return None
    return {**advisory.model_dump(), "sentence": advisory.sentence(app.name), "stops_runs": is_blocked(app, advisory)}


def override(app: LocalApp) -> None:
    """Let this version of a harmful app run."""
    consent.require_user_in_person()
    advisory = last_known(app)
    if advisory is None or not advisory.harmful:
        raise Conflict(f'"{excerpt(app.name)}" is not marked as harmful, so there is nothing to override')
    write_config(_override_file(app), b"")


def read_answer(app: LocalApp) -> Answer:
    try:
        return Answer.model_validate_json(answer_file(app).read_bytes())
    except (OSError, ValidationError):
        return Answer()


def answer_file(app: LocalApp) -> Path:
    subject = ascii([app.registry, app.id, app.version])
    return config_file("advisories") / f"{hashlib.sha256(subject.encode()).hexdigest()}.json"


def _override_file(app: LocalApp) -> Path:
    return answer_file(app).with_suffix(f".{consent_records.place_of(app.path)[:16]}.overridden")
